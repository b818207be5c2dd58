package hclconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"gatekeeper/internal/gate"
)

// deferred is an expression that waits for the facts of a run.
type deferred struct {
	expr   hcl.Expression
	ctx    *hcl.EvalContext
	budget *budget
}

// deferred type-checks an attribute against facts that are not yet known.
func (b *block) deferred(name string, want cty.Type) *deferred {
	a, ok := b.content.Attributes[name]
	if !ok {
		return nil
	}
	ctx, ok := b.context(a.Expr)
	if !ok {
		return nil
	}
	// Files are read now, also where the facts decide whether they are needed.
	visit(a.Expr, func(node hclsyntax.Node) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && readsFiles(call.Name) {
			b.readAhead(call, ctx)
		}
		if op, ok := node.(*hclsyntax.BinaryOpExpr); ok && (op.Op == hclsyntax.OpEqual || op.Op == hclsyntax.OpNotEqual) {
			op.Op = equality(op.Op == hclsyntax.OpEqual)
		}
	})
	value, diags := a.Expr.Value(ctx)
	if b.report.add(diags) {
		_, err := convert.Convert(value, want)
		switch {
		case value.IsNull():
			b.errorf(name, "%s must be a %s, not null", name, want.FriendlyName())
		case err != nil, want == cty.Bool && value.Type() == cty.String:
			b.errorf(name, "%s must be a %s, not a %s", name, want.FriendlyName(), kind(value))
		}
	}
	return &deferred{a.Expr, ctx, b.budget}
}

// equality is == or != for an assertion. HCL's own holds that values of two
// types always differ, and a list of facts is not of the type of [], so
// "network.denied != []" would hold whatever happened.
func equality(want bool) *hclsyntax.Operation {
	operand := function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true}
	return &hclsyntax.Operation{Type: cty.Bool, Impl: function.New(&function.Spec{
		Params: []function.Parameter{operand, operand},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			a, b := args[0], args[1]
			if !a.IsNull() && !b.IsNull() && a.Type() != cty.DynamicPseudoType && b.Type() != cty.DynamicPseudoType {
				common, _ := convert.Unify([]cty.Type{a.Type(), b.Type()})
				var errA, errB error
				if common != cty.NilType {
					a, errA = convert.Convert(a, common)
					b, errB = convert.Convert(b, common)
				}
				if common == cty.NilType || errA != nil || errB != nil {
					return cty.NilVal, fmt.Errorf("a %s and a %s are never equal", kind(args[0]), kind(args[1]))
				}
			}
			return a.Equals(b).Equals(cty.BoolVal(want)), nil
		},
	})}
}

// readAhead leaves its mistakes to the evaluation of the whole expression.
func (s scope) readAhead(call *hclsyntax.FunctionCallExpr, ctx *hcl.EvalContext) {
	_, _ = call.Value(ctx)
	if call.Name != "templatefile" || len(call.Args) == 0 {
		return
	}
	// The call above did nothing if the template's variables hold facts.
	if name, _ := call.Args[0].Value(ctx); name.IsKnown() && !name.IsNull() && name.Type() == cty.String {
		if _, err := s.files.text(restoreSpelling(name.AsString())); err != nil {
			s.report.errorf(call.Args[0].Range(), "%v", err)
		}
	}
}

func (d *deferred) value(facts *gate.Facts, checks []gate.Check, want cty.Type) (cty.Value, error) {
	ctx := d.ctx.NewChild()
	var err error
	if ctx.Variables, err = factValues(facts, checks, d.expr.Variables()); err != nil {
		return cty.NilVal, err
	}
	var value cty.Value
	var diags hcl.Diagnostics
	if !d.budget.forAssertion(cty.ObjectVal(ctx.Variables), func() { value, diags = d.expr.Value(ctx) }) {
		return cty.NilVal, errTooMuchWork
	}
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	if value, err = convert.Convert(value, want); err != nil {
		return cty.NilVal, err
	}
	if value.IsNull() || !value.IsKnown() {
		return cty.NilVal, errors.New("it has no value")
	}
	return value, nil
}

type assertion struct {
	checks    []gate.Check
	written   string
	condition *deferred
	message   *deferred // nil if there is none
}

func (a assertion) eval(facts *gate.Facts) (bool, string, error) {
	holds, err := a.condition.value(facts, a.checks, cty.Bool)
	if err != nil {
		return false, "", fmt.Errorf("cannot evaluate the condition: %w", err)
	}
	if holds.True() {
		return true, "", nil
	}
	fallback := "this does not hold: " + a.written
	if a.message == nil {
		return false, fallback, nil
	}
	message, err := a.message.value(facts, a.checks, cty.String)
	if err != nil {
		return false, fmt.Sprintf("%s (cannot evaluate error_message: %v)", fallback, err), nil
	}
	return false, strings.TrimSpace(message.AsString()), nil
}

// factValues turns facts into what an assertion refers to. The patch's text
// and a check's output can be large, and are read only if refs can reach them.
func factValues(f *gate.Facts, checks []gate.Check, refs []hcl.Traversal) (map[string]cty.Value, error) {
	var diff []byte
	if f.Patch.Open != nil && reaches(refs, "patch", "text") {
		r, err := f.Patch.Open()
		if err == nil {
			defer r.Close()
			diff, err = io.ReadAll(r)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the patch: %w", err)
		}
	}
	results := map[string]cty.Value{}
	for _, c := range checks {
		result, err := checkValue(f, c, reaches(refs, "checks", c.Name, "output"))
		if err != nil {
			return nil, err
		}
		results[c.Name] = result
	}
	fingerprint := cty.MapValEmpty(cty.String)
	if len(f.Fingerprint) > 0 {
		entries := map[string]cty.Value{}
		for key, value := range f.Fingerprint {
			entries[key] = textValue(value)
		}
		fingerprint = cty.MapVal(entries)
	}
	return map[string]cty.Value{
		"patch": cty.ObjectVal(map[string]cty.Value{
			"paths":         listValue(f.Patch.Paths),
			"lines_added":   cty.NumberIntVal(int64(f.Patch.LinesAdded)),
			"lines_deleted": cty.NumberIntVal(int64(f.Patch.LinesDeleted)),
			"text":          textValue(string(diff)),
		}),
		"trace": cty.ObjectVal(map[string]cty.Value{
			"steps":    cty.NumberIntVal(int64(f.Trace.Steps)),
			"tokens":   cty.NumberIntVal(int64(f.Trace.Tokens)),
			"commands": listValue(f.Trace.Commands),
		}),
		"checks":      cty.ObjectVal(results),
		"network":     cty.ObjectVal(map[string]cty.Value{"allowed": listValue(f.Allowed), "denied": listValue(f.Denied)}),
		"fingerprint": fingerprint,
	}, nil
}

func checkValue(f *gate.Facts, check gate.Check, withOutput bool) (cty.Value, error) {
	name := check.Name
	var result gate.CheckFacts
	if i := slices.IndexFunc(f.Checks, func(c gate.CheckFacts) bool { return c.Name == name }); i >= 0 {
		result = f.Checks[i]
	}
	if !result.Ran {
		result.ExitCode = -1 // "exit_code == 0" must not hold for a check that never ran
	}
	var output []byte
	if withOutput && result.Log != "" {
		var err error
		if output, err = fs.ReadFile(f.Evidence, result.Log); err != nil {
			return cty.NilVal, fmt.Errorf("cannot read the output of check %q: %w", name, err)
		}
		if len(output) >= gate.MaxLog { // "it printed no warning" must not hold of the tail alone
			return cty.NilVal, fmt.Errorf("the output of check %q was cut at %d MiB", name, gate.MaxLog>>20)
		}
	}
	values := map[string]cty.Value{
		"passed":    cty.BoolVal(result.Passed),
		"exit_code": cty.NumberIntVal(int64(result.ExitCode)),
		"seconds":   cty.NumberFloatVal(result.Seconds),
		"output":    textValue(string(output)),
	}
	// A plain check has no such lists. Empty ones would make "nothing was removed" always hold.
	if check.Tests != nil {
		values["tests"] = cty.ObjectVal(map[string]cty.Value{
			"fixed":   listValue(result.Tests.Fixed),
			"broken":  listValue(result.Tests.Broken),
			"added":   listValue(result.Tests.Added),
			"removed": listValue(result.Tests.Removed),
		})
	}
	return cty.ObjectVal(values), nil
}

// reaches reports whether a reference names the path, or something that holds it.
func reaches(refs []hcl.Traversal, root string, path ...string) bool {
	return slices.ContainsFunc(refs, func(ref hcl.Traversal) bool {
		for i, name := range path {
			if written := step(ref, i+1); written != "" && written != name {
				return false
			}
		}
		return ref.RootName() == root
	})
}

func textValue(s string) cty.Value { return cty.StringVal(strings.ToValidUTF8(s, "\ufffd")) }

func listValue(items []string) cty.Value {
	if len(items) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	values := make([]cty.Value, len(items))
	for i, item := range items {
		values[i] = textValue(item)
	}
	return cty.ListVal(values)
}
