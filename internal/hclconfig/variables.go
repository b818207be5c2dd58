package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"gatekeeper/internal/gate"
)

const envPrefix = "GATEKEEPER_VAR_"

// variable is a variable block, and the value that it has been given so far.
type variable struct {
	name        string
	block       *block
	validations []*block
	description string
	fallback    string // the default, as HCL
	typ         cty.Type
	textType    cty.Type // what text is read as: typ, or else the default's type
	defaults    *typeexpr.Defaults
	value       cty.Value
	source      string         // what gave it the value; empty if nothing has
	argument    *hcl.Attribute // of the module block, if that did
}

func (l *loader) declareVariables(defs hcl.Blocks) {
	l.variables = map[string]*variable{}
	for _, def := range l.unique(defs) {
		l.variables[def.Labels[0]] = l.declareVariable(def)
	}
	if l.call != nil {
		l.takeArguments()
	} else {
		l.takeOperatorsValues()
	}
	values := map[string]cty.Value{}
	for name, v := range l.variables {
		values[name] = v.value
	}
	l.varValues = cty.ObjectVal(values)
}

// takeOperatorsValues gives the root file's variables their values.
func (l *loader) takeOperatorsValues() {
	for _, entry := range l.opts.Environ {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, envPrefix); ok && l.variables[name] != nil {
			l.variables[name].assignText(text, gate.FromEnvironment, key)
		}
	}
	for _, path := range l.opts.VarFiles {
		l.readVarFile(path)
	}
	for _, flag := range l.opts.Vars {
		if name, text, ok := strings.Cut(flag, "="); !ok {
			l.report.errorf(hcl.Range{}, "--var %s has no value", flag).hint("write --var name=value")
		} else if v := l.target(name, "--var", hcl.Range{}); v != nil {
			v.assignText(text, gate.FromFlag, "--var "+name)
		}
	}
	for name, v := range l.variables {
		if v.source == "" && !l.opts.Inspect {
			l.report.errorf(v.block.header, "variable %q has no value", name).hint("give it a default, or pass --var %s=…", name)
		}
	}
}

func (l *loader) declareVariable(def *hcl.Block) *variable {
	b := l.newScope().open(def, variableSchema)
	v := &variable{name: def.Labels[0], block: b, typ: cty.DynamicPseudoType}
	if a, ok := b.content.Attributes["type"]; ok {
		if typ, defaults, diags := typeexpr.TypeConstraintWithDefaults(a.Expr); l.report.add(diags) {
			v.typ, v.defaults = typ, defaults
		}
	}
	v.value = cty.UnknownVal(v.typ.WithoutOptionalAttributesDeep())
	if a, ok := b.content.Attributes["description"]; ok {
		v.description, _ = b.text(l.constant(a.Expr), a.Expr.Range(), "description", anyText)
	}
	if a, ok := b.content.Attributes["default"]; ok {
		v.assign(l.constant(a.Expr), gate.FromDefault, "the default", a.Expr.Range())
		v.fallback = b.literal(v.value)
	}
	if v.textType = v.typ; v.typ == cty.DynamicPseudoType && !v.value.IsNull() {
		v.textType = v.value.Type()
	}
	for _, def := range b.blocks("validation") {
		v.validations = append(v.validations, b.enter(def))
	}
	return v
}

// constant evaluates an expression that may refer to nothing.
func (l *loader) constant(expr hcl.Expression) cty.Value {
	value, diags := expr.Value(nil)
	for _, d := range diags {
		if d.Summary == "Variables not allowed" {
			d.Detail = "a variable's value is a constant: put text in quotes, and write a shell's ${VAR} as $${VAR}"
		}
	}
	if !l.report.add(diags) {
		return cty.DynamicVal
	}
	return value
}

// target returns the variable that a value is meant for. A value for none is
// a mistake: a misspelt name would otherwise test the default.
func (l *loader) target(name, from string, at hcl.Range) *variable {
	v := l.variables[name]
	if v == nil && !l.opts.IgnoreUndeclared {
		l.report.errorf(at, "%s sets %q, but the gate file has no such variable", from, name).
			hint("%s", choose(name, slices.Sorted(maps.Keys(l.variables))))
	}
	return v
}

// openVarFile returns a var file's content, and its absolute path if it has one.
func (l *loader) openVarFile(path string) (raw []byte, real string, err error) {
	if rev := l.opts.Revision; rev != nil {
		inTree, owned, err := rev.Owns(path)
		if err != nil {
			return nil, "", err
		}
		if owned {
			return rev.Read(inTree)
		}
	}
	raw, err = readLimited(path)
	if real, linkErr := realPath(path); linkErr == nil {
		return raw, real, err
	}
	return raw, path, err // such as a pipe
}

func (l *loader) readVarFile(path string) {
	raw, real, err := l.openVarFile(path)
	if err != nil {
		l.report.errorf(hcl.Range{}, "--var-file: %v", cannotRead(path, err))
		return
	}
	l.files.note(real)
	l.files.record(real, raw)
	var body hcl.Body
	if !strings.HasPrefix(strings.TrimSpace(string(plain(raw))), "{") {
		body = l.parse(path, raw)
	} else if jsonDepth(string(raw)) > maxNesting {
		l.report.errorf(hcl.Range{}, "the brackets of %s are nested more than %d deep", path, maxNesting)
	} else if src, ok := l.report.register(path, raw); ok {
		if file, diags := hcljson.Parse(src, path); l.report.add(diags) {
			body = file.Body
		}
	}
	if body == nil {
		return
	}
	attrs, diags := body.JustAttributes()
	l.report.add(diags)
	for name, a := range attrs {
		if v := l.target(name, "--var-file", a.NameRange); v != nil {
			v.assign(l.constant(a.Expr), gate.FromFile, "this value", a.Expr.Range())
		}
	}
}

// assignText takes a value from the command line or the environment: as it is
// for a simple type, and as HCL for a list, map or object.
func (v *variable) assignText(text, source, from string) {
	text = protectSpelling(text)
	value := cty.StringVal(text)
	if v.textType.IsPrimitiveType() {
		var err error
		if value, err = convert.Convert(value, v.textType); err != nil {
			v.block.report.errorf(v.block.header, "%s does not fit variable %q: %v", from, v.name, err)
			value = cty.DynamicVal
		}
	} else if v.textType != cty.DynamicPseudoType {
		expr, diags := hclsyntax.ParseExpression([]byte(text), from, hcl.InitialPos)
		if !diags.HasErrors() {
			value, diags = v.block.budget.meter(expr).Value(nil)
		}
		if diags.HasErrors() {
			v.block.report.errorf(v.block.header, "%s is not a %s", from, kindOf(v)).
				hint(`write it as in HCL, such as '["a", "b"]' or '{ a = "b" }'`)
			value = cty.DynamicVal
		}
	}
	v.assign(value, source, from, v.block.header)
}

// kindOf names what a variable holds.
func kindOf(v *variable) string {
	if v.typ == cty.DynamicPseudoType {
		return kind(cty.UnknownVal(v.textType))
	}
	return typeexpr.TypeString(v.typ)
}

func (v *variable) assign(value cty.Value, source, from string, at hcl.Range) {
	if v.defaults != nil && !value.IsNull() {
		value = v.defaults.Apply(value)
	}
	value, err := convert.Convert(value, v.typ)
	if err != nil {
		v.block.report.errorf(at, "%s does not fit variable %q: %v", from, v.name, err)
		value = cty.DynamicVal
	}
	if !v.block.budget.spend(v.block.budget.size(value), at) {
		value = cty.DynamicVal
	}
	v.value = value
	v.source = source
}

// recordedVariables returns each variable that has a value, as the receipt holds it.
func (l *loader) recordedVariables() map[string]gate.Variable {
	recorded := map[string]gate.Variable{}
	for name, v := range l.variables {
		if !v.value.IsWhollyKnown() {
			continue
		}
		encoded, err := stdlib.JSONEncode(v.value)
		if err != nil {
			l.report.errorf(v.block.header, "the value of variable %q cannot be recorded: %v", name, err)
			continue
		}
		recorded[name] = gate.Variable{Value: []byte(restoreSpelling(encoded.AsString())), Source: v.source}
	}
	return recorded
}

// validateVariables runs the validation blocks, which may use locals.
func (l *loader) validateVariables() {
	for _, v := range l.variables {
		for _, b := range v.validations {
			message := b.str("error_message", anyText)
			if _, written := b.content.Attributes["condition"]; written && !b.has("condition") {
				b.errorf("condition", "condition must be true or false, not null")
			} else if !b.boolean("condition", true) {
				l.refuse(v, b.at("condition")).hint("%s", message)
			}
		}
	}
}

// refuse reports a value that fails a validation. For an argument the mistake is the caller's.
func (l *loader) refuse(v *variable, condition hcl.Range) *diagnostic {
	if v.argument != nil {
		return l.report.errorf(v.argument.Expr.Range(), "module %q does not allow this value for %q", strings.TrimSuffix(l.prefix, "."), v.name)
	}
	return l.report.errorf(condition, "variable %q has a value that it does not allow", v.name)
}
