package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

// scope is what an expression may refer to.
type scope struct {
	*loader
	names map[string]cty.Value // besides var and local
	// forEach is the expression that each comes from, where there is one.
	forEach hcl.Expression
	gate    *gate.Gate // the gate being read, as far as it has been
	owner   *owner
}

func (l *loader) newScope() scope { return scope{loader: l} }

// with returns the scope with more names in it.
func (s scope) with(names map[string]cty.Value) scope {
	merged := map[string]cty.Value{}
	maps.Copy(merged, s.names)
	maps.Copy(merged, names)
	s.names = merged
	return s
}

// eval returns the value of an expression. After a mistake it is unknown, so
// that one mistake is not reported again by all that depends on it.
func (s scope) eval(expr hcl.Expression) cty.Value {
	ctx, ok := s.context(expr)
	if !ok {
		return cty.DynamicVal
	}
	value, diags := expr.Value(ctx)
	if !s.report.add(diags) {
		return cty.DynamicVal
	}
	return value
}

// context checks every name in an expression, also in the branches that are
// not taken, and returns what evaluates it.
func (s scope) context(expr hcl.Expression) (*hcl.EvalContext, bool) {
	if at := expr.Range(); !s.budget.spend(float64(at.End.Byte-at.Start.Byte), at) {
		return nil, false
	}
	ok := s.checkSyntax(expr)
	locals := map[string]cty.Value{}
	for _, ref := range expr.Variables() {
		if !s.checkReference(ref) {
			ok = false
		} else if ref.RootName() == "local" {
			locals[step(ref, 1)] = s.local(step(ref, 1), ref.SourceRange())
		}
	}
	names := s.with(map[string]cty.Value{"var": s.varValues, "local": cty.ObjectVal(locals), "path": s.paths}).names
	return &hcl.EvalContext{Variables: names, Functions: s.functions}, ok
}

// step returns the name at a position of a reference, or "".
func step(ref hcl.Traversal, i int) string {
	if i < len(ref) {
		switch s := ref[i].(type) {
		case hcl.TraverseAttr:
			return s.Name
		case hcl.TraverseIndex:
			if s.Key.Type() == cty.String {
				return s.Key.AsString()
			}
		}
	}
	return ""
}

func (s scope) checkReference(ref hcl.Traversal) bool {
	root, at := ref.RootName(), ref.SourceRange()
	value, inScope := s.names[root]
	switch {
	case root == "var" && step(ref, 1) != "":
		return declared(s.loader, ref, "variable", s.variables)
	case root == "local" && step(ref, 1) != "":
		return declared(s.loader, ref, "local", s.locals)
	case root == "path" && step(ref, 1) != "":
		return s.checkSteps(ref, s.paths.Type())
	case inScope:
		return s.checkSteps(ref, value.Type())
	}
	d := s.report.errorf(at, "%s is not defined here", s.report.source(at))
	switch before := s.report.sources[at.Filename][:at.Start.Byte]; {
	case len(ref) == 1 && strings.HasSuffix(string(before[max(0, len(before)-2):]), "${"):
		d.hint("HCL reads ${…} itself: to pass it to the shell, write $${%s}", root)
	case root == "each":
		d.hint("each exists only in a block that has for_each")
	case root == "host":
		d.hint("a host is named only in the host attribute of a gate or a module")
	case slices.Contains([]string{"patch", "trace", "checks", "network", "fingerprint"}, root):
		d.hint("%s exists only in an assert block", root)
	case root == "var" || root == "local":
		d.hint("write %s.NAME", root)
	case len(ref) == 1:
		d.hint("if it is text, put it in quotes")
	default:
		d.hint("%s", choose(root, append([]string{"var", "local"}, slices.Sorted(maps.Keys(s.names))...)))
	}
	return false
}

func declared[T any](l *loader, ref hcl.Traversal, kind string, known map[string]T) bool {
	name := step(ref, 1)
	_, ok := known[name]
	if !ok {
		l.report.errorf(ref.SourceRange(), "there is no %s %q", kind, name).hint("%s", choose(name, slices.Sorted(maps.Keys(known))))
	}
	return ok
}

// checkSteps follows a reference through the objects that the language itself
// defines. The inside of each.value is the user's, and may be probed with try.
func (s scope) checkSteps(ref hcl.Traversal, t cty.Type) bool {
	path := ref.RootName()
	for i := 1; t.IsObjectType() && step(ref, i) != "" && path != "each.value"; i++ {
		name := step(ref, i)
		if !t.HasAttribute(name) {
			s.report.errorf(ref.SourceRange(), "%s has no %q", path, name).
				hint("%s", choose(name, slices.Sorted(maps.Keys(t.AttributeTypes()))))
			return false
		}
		path, t = path+"."+name, t.AttributeType(name)
	}
	return true
}

// checkSyntax finds unknown functions, and a shell's ${1}, which HCL would
// quietly read as the number.
func (s scope) checkSyntax(expr hcl.Expression) bool {
	before := s.report.errors
	visit(expr, func(node hclsyntax.Node) {
		switch n := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if _, ok := s.functions[n.Name]; !ok {
				s.report.errorf(n.NameRange, "there is no function %q", n.Name).hint("%s", choose(n.Name, slices.Sorted(maps.Keys(s.functions))))
			}
		case *hclsyntax.LiteralValueExpr:
			around := n.SrcRange
			around.Start.Byte, around.End.Byte = max(0, around.Start.Byte-2), around.End.Byte+1
			if n.Val.Type() == cty.Number && strings.HasPrefix(s.report.source(around), "${") && strings.HasSuffix(s.report.source(around), "}") {
				s.report.errorf(n.SrcRange, "%s would not reach the shell", s.report.source(around)).hint("%s", escapeHint("${"))
			}
		}
	})
	return s.report.errors == before
}

func visit(expr hcl.Expression, f func(hclsyntax.Node)) {
	if node, ok := expr.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(node, func(n hclsyntax.Node) hcl.Diagnostics { f(n); return nil })
	}
}

// local is an entry of a locals block, evaluated when first needed.
type local struct {
	expr    hcl.Expression
	value   cty.Value
	started bool
	done    bool
	missing []*diagnostic // about files, for whatever uses it to report
}

func (l *loader) declareLocals(blocks hcl.Blocks) {
	l.locals = map[string]*local{}
	for _, b := range blocks {
		attrs, diags := b.Body.JustAttributes()
		l.report.add(diags)
		for name, a := range attrs {
			if first, ok := l.locals[name]; ok {
				l.report.errorf(a.NameRange, "local %q is already declared on line %d", name, first.expr.Range().Start.Line)
				continue
			}
			l.locals[name] = &local{expr: a.Expr}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.locals)) {
		l.setAside(func() { l.local(name, hcl.Range{}) })
	}
}

func (l *loader) local(name string, from hcl.Range) cty.Value {
	switch entry := l.locals[name]; {
	case entry.done:
		l.report.restore(entry.missing)
		return entry.value
	case entry.started:
		l.report.errorf(from, "local.%s depends on itself", name)
		return cty.DynamicVal
	default:
		entry.started = true
		entry.missing = l.setAside(func() { entry.value = l.newScope().eval(entry.expr) })
		l.report.restore(entry.missing)
		entry.done = true
		return entry.value
	}
}
