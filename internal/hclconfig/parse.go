package hclconfig

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

const byteOrderMark = "\ufeff"

// plain is a file's text without what its editor added.
func plain(raw []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(raw, []byte(byteOrderMark)), []byte("\r\n"), []byte("\n"))
}

// register makes a file's text available to diagnostics, and reports whether
// it is text.
func (r *reporter) register(name string, raw []byte) ([]byte, bool) {
	if !utf8.Valid(raw) || bytes.IndexByte(raw, 0) >= 0 {
		r.errorf(hcl.Range{}, "%s is not UTF-8 text", name).hint("save it as UTF-8")
		return nil, false
	}
	if r.sources == nil {
		r.sources = map[string][]byte{}
	}
	r.sources[name] = []byte(protectSpelling(string(plain(raw))))
	return r.sources[name], true
}

// parse returns the body of an HCL file, or nil if it has a syntax error.
func (r *reporter) parse(name string, raw []byte) *hclsyntax.Body {
	src, ok := r.register(name, raw)
	if !ok || !r.add(checkSyntaxLimits(hclsyntax.LexConfig, src, name)) {
		return nil
	}
	if bytes.Contains(src, []byte("\r")) && !bytes.Contains(bytes.TrimSpace(src), []byte("\n")) { // a first comment would take in all the rest
		r.errorf(hcl.Range{}, "the lines of %s end in bare carriage returns", name).hint("save the file with LF or CRLF line ends")
		return nil
	}
	file, diags := hclsyntax.ParseConfig(src, name, hcl.InitialPos)
	for i, d := range diags[:min(len(diags), maxDiagnostics)] {
		if d.Summary == "Invalid character" {
			nameInvisible(src, d)
		}
		if d.Summary == "Invalid escape sequence" {
			d.Detail = `HCL reads a backslash in quotes itself: write \\ to pass one to the command, or use a <<EOT heredoc`
		}
		opener, inTemplate := templateOpener(src, d)
		if inTemplate {
			d.Detail = escapeHint(string(opener.Bytes))
			if opener.Range.Start.Line != d.Subject.Start.Line {
				d.Context, d.Subject = nil, &opener.Range
			}
		}
		if inTemplate || d.Summary == "Invalid multi-line string" {
			diags = diags[:i+1] // the parser has lost its place in the string
			break
		}
	}
	if !r.add(diags) {
		return nil
	}
	return file.Body.(*hclsyntax.Body)
}

// nameInvisible says which character it is that cannot be seen in the source.
func nameInvisible(src []byte, d *hcl.Diagnostic) {
	switch c, _ := utf8.DecodeRune(src[d.Subject.Start.Byte:]); {
	case c == '\r':
		d.Detail = "a line ends in a bare carriage return: save the file with LF or CRLF line ends"
	case unicode.IsSpace(c) || !unicode.IsGraphic(c):
		d.Detail = fmt.Sprintf("it is the invisible character %U: delete it, or put a plain space there", c)
	}
}

// templateOpener returns the "${" or "%{" that is open where a syntax error
// is, if one is.
func templateOpener(src []byte, d *hcl.Diagnostic) (hclsyntax.Token, bool) {
	if d.Subject == nil {
		return hclsyntax.Token{}, false
	}
	tokens, _ := hclsyntax.LexConfig(src[:min(len(src), max(d.Subject.Start.Byte+1, d.Subject.End.Byte-1))], d.Subject.Filename, hcl.InitialPos)
	var open hclsyntax.Tokens
	for _, t := range tokens {
		switch {
		case t.Type == hclsyntax.TokenTemplateInterp && bytes.HasPrefix(src[t.Range.End.Byte:], []byte("#")):
			return t, true // a shell's ${#VAR}, whose end HCL took for a comment
		case t.Type == hclsyntax.TokenTemplateInterp, t.Type == hclsyntax.TokenTemplateControl:
			open = append(open, t)
		case t.Type == hclsyntax.TokenTemplateSeqEnd && len(open) > 0 && t.Range.End.Byte <= d.Subject.Start.Byte:
			open = open[:len(open)-1]
		}
	}
	if len(open) == 0 {
		return hclsyntax.Token{}, false
	}
	return open[0], true
}

func escapeHint(opener string) string {
	if strings.HasPrefix(opener, "%") {
		return "HCL reads %{…} itself: to pass it to the command, write %%{…}, as $${VAR} passes ${VAR}"
	}
	return "HCL reads ${…} itself: to pass it to the shell, write $${VAR}"
}

// Format returns the text of an HCL file before and after it is put in the
// standard layout. The two are equal if it has that layout. A byte order mark
// and CRLF line ends are kept.
func Format(path string) (before, after []byte, err error) {
	if before, err = readLimited(path); err != nil {
		return nil, nil, cannotRead(path, err)
	}
	var r reporter
	if r.parse(path, before) == nil {
		return nil, nil, r.diagnostics()
	}
	if after = hclwrite.Format(plain(before)); bytes.Equal(after, plain(before)) {
		return before, before, nil
	}
	if bytes.Contains(before, []byte("\r\n")) {
		after = bytes.ReplaceAll(after, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(before, []byte(byteOrderMark)) {
		after = append([]byte(byteOrderMark), after...)
	}
	return before, after, nil
}
