package hclconfig

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// These are far above what people write, and far below what would exhaust the
// parser's stack or memory.
const (
	maxNesting   = 200
	maxOperators = 2000 // in one expression
	maxTokens    = 500_000
)

// lexer is one of HCL's: for a file, an expression or a template.
type lexer func(src []byte, name string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkSyntaxLimits says why a text is too much to parse, if it is.
func checkSyntaxLimits(lex lexer, src []byte, name string) hcl.Diagnostics {
	// A token takes a hundred bytes of memory, so a large text is tried in growing parts.
	const step = 1 << 20
	for end := step; len(src) > maxNesting && end < len(src)+step; end += step {
		tokens, _ := lex(src[:min(end, len(src))], name, hcl.InitialPos)
		if at, problem := overLimit(tokens); problem != "" {
			return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: problem, Subject: &at}}
		}
	}
	return nil
}

func overLimit(tokens hclsyntax.Tokens) (at hcl.Range, problem string) {
	// A level counts the operators between a pair of brackets: those of the
	// item being read, and the most that any item had.
	type level struct{ current, most int }
	levels := []level{{}}
	for i, t := range tokens {
		top := &levels[len(levels)-1]
		switch t.Type {
		case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl: // a[0][0]… and %{if}%{if}… nest, too
			top.current++
			levels = append(levels, level{})
		case hclsyntax.TokenOBrace, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			levels = append(levels, level{})
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if len(levels) > 1 {
				levels = levels[:len(levels)-1]
				outer := &levels[len(levels)-1]
				outer.current = max(outer.current, top.most, top.current)
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			top.most = max(top.most, top.current)
			top.current = 0
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenQuestion, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			top.current++
		}
		operators := 0
		for _, l := range levels {
			operators += l.current
		}
		switch {
		case len(levels) > maxNesting+1:
			return t.Range, fmt.Sprintf("brackets are nested more than %d deep", maxNesting)
		case operators > maxOperators:
			return t.Range, fmt.Sprintf("an expression has more than %d operators", maxOperators)
		case i > maxTokens:
			return t.Range, fmt.Sprintf("the file has more than %d words and symbols", maxTokens)
		case t.Type == hclsyntax.TokenNumberLit && len(t.Bytes) > maxExponent:
			return t.Range, fmt.Sprintf("a number has more than %d digits", maxExponent)
		}
	}
	return hcl.Range{}, ""
}
