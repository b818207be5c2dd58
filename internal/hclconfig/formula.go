package hclconfig

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

type formula struct {
	text      string
	variables []string
}

// explainer writes formulas. It goes by the text and not by one evaluation, so
// that a variable counts also in a branch that its present value does not take.
type explainer struct {
	// withValues makes a formula hold the values of the variables that have
	// one, for when they might not show in the result.
	withValues bool
	// within is a module whose variables are left as they are, and not traced to their arguments.
	within     *loader
	shared     map[place]formula // of locals, arguments and for_each
	references map[place]formula
}

// place is an expression in one call of its module.
type place struct {
	in *loader
	at hcl.Range
}

func newExplainer(withValues bool) *explainer {
	return &explainer{withValues: withValues, shared: map[place]formula{}, references: map[place]formula{}}
}

func explainerWithin(l *loader) *explainer {
	e := newExplainer(false)
	e.within = l
	return e
}

func (e *explainer) formula(s scope, expr hcl.Expression) formula {
	at := expr.Range()
	// The newline ends a heredoc.
	src := s.report.source(at) + "\n"
	tokens, _ := hclsyntax.LexExpression([]byte(src), at.Filename, at.Start)
	refs := map[int]hcl.Traversal{}
	for _, ref := range expr.Variables() {
		refs[ref.SourceRange().Start.Byte] = ref
	}
	var out formula
	var words hclsyntax.Tokens
	end := 0
	for _, t := range tokens {
		if t.Range.Start.Byte < end || !s.budget.spend(valueCost, at) {
			continue
		}
		if ref, ok := refs[t.Range.Start.Byte]; ok {
			inner := e.reference(s, ref)
			out.variables = append(out.variables, inner.variables...)
			t.Bytes, end = []byte(inner.text), ref.SourceRange().End.Byte
			s.budget.spend(float64(len(t.Bytes)), at)
		}
		words = append(words, t)
	}
	out.text = joinTokens(words) + filesDigest(s, expr)
	slices.Sort(out.variables)
	out.variables = slices.Compact(out.variables)
	return out
}

// joinTokens lays tokens out in one way, whatever their spacing, comments and
// trailing commas were.
func joinTokens(tokens hclsyntax.Tokens) string {
	var b strings.Builder
	var last hclsyntax.TokenType
	tokens = slices.DeleteFunc(tokens, func(t hclsyntax.Token) bool {
		return t.Type == hclsyntax.TokenComment || t.Type == hclsyntax.TokenNewline || t.Type == hclsyntax.TokenEOF
	})
	tightAfter := []hclsyntax.TokenType{0, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc, hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit,
		hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenDot, hclsyntax.TokenBang}
	tightBefore := []hclsyntax.TokenType{hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenComma, hclsyntax.TokenDot}
	for i, t := range tokens {
		if t.Type == hclsyntax.TokenComma && i+1 < len(tokens) && (tokens[i+1].Type == hclsyntax.TokenCBrack || tokens[i+1].Type == hclsyntax.TokenCParen) {
			continue
		}
		call := t.Type == hclsyntax.TokenOParen && last == hclsyntax.TokenIdent
		if !call && !slices.Contains(tightAfter, last) && !slices.Contains(tightBefore, t.Type) {
			b.WriteByte(' ')
		}
		b.Write(t.Bytes)
		last = t.Type
	}
	return b.String()
}

func (e *explainer) reference(s scope, ref hcl.Traversal) formula {
	here := place{s.loader, ref.SourceRange()}
	out, known := e.references[here]
	if known {
		return out
	}
	out.text = s.report.source(ref.SourceRange())
	rest := ""
	if len(ref) > 2 {
		rest = s.report.source(ref[2:].SourceRange())
	}
	switch name := step(ref, 1); ref.RootName() {
	case "var":
		if s.call != nil && s.loader != e.within {
			inner := e.argument(s.loader, name)
			out = formula{inner.text + rest, inner.variables}
			break
		}
		out.variables = []string{name}
		if value := s.variables[name].value; e.withValues && value.IsKnown() {
			out.text += " /* " + s.literal(value) + " */"
		}
		return out
	case "local":
		inner := e.sharedFormula(s.loader, s.newScope(), s.locals[name].expr)
		out = formula{inner.text + rest, inner.variables}
	case "each":
		inner := e.sharedFormula(s.loader, s.newScope(), s.forEach)
		out = formula{out.text + " /* of " + inner.text + " */", inner.variables}
	case "host": // which hosts there are may depend on a variable
		for _, h := range s.hostBlocks {
			if h.forEach != nil && h.provider == name && h.name == step(ref, 2) {
				out.variables = e.sharedFormula(s.loader, s.newScope(), h.forEach).variables
			}
		}
		return out
	case "path":
	default:
		return out
	}
	if len(out.variables) == 0 {
		ctx, _ := s.context(&hclsyntax.ScopeTraversalExpr{Traversal: ref})
		if value, diags := ref.TraverseAbs(ctx); !diags.HasErrors() && s.budget.spentAt == nil && value.IsWhollyKnown() {
			out.text = short(s.literal(value))
		}
	}
	if ref.RootName() == "local" { // it is the same in every gate of a for_each
		e.references[here] = out
	}
	return out
}

// argument returns the formula of a module's variable.
func (e *explainer) argument(module *loader, name string) formula {
	a, written := module.call.content.Attributes[name]
	if !written {
		return formula{text: "var." + name}
	}
	f := e.sharedFormula(module, module.call.scope, a.Expr)
	if fallback := module.variables[name].fallback; fallback != "" { // the argument may turn out to be null
		f.text += " /* or " + short(fallback) + " */"
	}
	return f
}

// sharedFormula is for an expression that is the same throughout one call of a module.
func (e *explainer) sharedFormula(in *loader, s scope, expr hcl.Expression) formula {
	key := place{in, expr.Range()}
	f, ok := e.shared[key]
	if !ok {
		f = e.formula(s, expr)
		f.text = short(f.text)
		switch hcl.UnwrapExpression(expr).(type) {
		case *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr, *hclsyntax.ConditionalExpr, *hclsyntax.SplatExpr:
			f.text = "(" + f.text + ")"
		}
		e.shared[key] = f
	}
	return f
}

// short keeps locals that are made of locals from doubling at every level.
func short(text string) string {
	if len(text) <= 4096 {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

// filesDigest stands for what an expression reads, if it reads anything.
func filesDigest(s scope, expr hcl.Expression) string {
	var calls []*hclsyntax.FunctionCallExpr
	visit(expr, func(node hclsyntax.Node) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && readsFiles(call.Name) {
			calls = append(calls, call)
		}
	})
	if len(calls) == 0 {
		return ""
	}
	digest := sha256.New()
	s.files.witness = digest
	defer func() { s.files.witness = nil }()
	ctx, _ := s.context(expr)
	_, _ = expr.Value(ctx)
	for _, call := range calls {
		s.readAhead(call, ctx)
	}
	return fmt.Sprintf(" /* files %x */", digest.Sum(nil)[:16])
}

// split takes a list apart, through brackets, concat and locals.
func (e *explainer) split(s scope, expr hcl.Expression, origin *Origin, seen map[string]bool) {
	f := e.formula(s, expr)
	if len(f.variables) == 0 {
		origin.Fixed = append(origin.Fixed, stringsOf(s.eval(expr))...)
		return
	}
	var inner []hclsyntax.Expression
	switch x := hcl.UnwrapExpression(expr).(type) {
	case *hclsyntax.TupleConsExpr:
		inner = x.Exprs
	case *hclsyntax.FunctionCallExpr:
		if x.Name == "concat" && !x.ExpandFinal {
			inner = x.Args
		}
	case *hclsyntax.ScopeTraversalExpr:
		if name := step(x.Traversal, 1); len(x.Traversal) == 2 && x.Traversal.RootName() == "local" {
			if !seen[name] {
				seen[name] = true
				e.split(s.newScope(), s.locals[name].expr, origin, seen)
			}
			return
		}
	}
	if inner == nil {
		origin.Parts = append(origin.Parts, f.text)
	}
	for _, item := range inner {
		e.split(s, item, origin, seen)
	}
}

func stringsOf(v cty.Value) []string {
	var out []string
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		out = append(out, restoreSpelling(v.AsString()))
	case v.CanIterateElements():
		for _, item := range v.AsValueSlice() {
			out = append(out, stringsOf(item)...)
		}
	}
	return out
}

// literal writes a value as HCL, on one line.
func (s scope) literal(v cty.Value) string {
	if !s.budget.spend(s.budget.size(v), hcl.Range{}) || !v.IsWhollyKnown() {
		return ""
	}
	tokens, _ := hclsyntax.LexExpression(hclwrite.TokensForValue(v).Bytes(), "", hcl.InitialPos)
	return joinTokens(tokens)
}
