package hclconfig

import (
	"gatekeeper/internal/widen"
)

// variableText is a variable block, with its parts as HCL.
type variableText struct {
	description, typ, fallback string
	conditions, messages       []string
}

var variableTable = table[variableText]{
	manual("description", "string", func(v *variableText) []string { return unlessZero(v.description) }, widen.Never(),
		"What it is for"),
	manual("type", "type", func(v *variableText) []string { return unlessZero(v.typ) }, widen.OnChange(),
		"As in Terraform, such as `list(string)`").byDefault("`any`"),
	manual("default", "any", func(v *variableText) []string { return unlessZero(v.fallback) }, widen.Never().Described("a setting that it reaches widens"),
		"A constant"),
}

var validationTable = table[variableText]{
	manual("condition", "bool", func(v *variableText) []string { return v.conditions }, widen.OnLostItem().Described("it is changed or removed"),
		"It must be true of the value").required(),
	manual("error_message", "string", func(v *variableText) []string { return v.messages }, widen.Never(),
		"What is shown if it is not"),
}

// describe returns the variable for audit. All its validation blocks count as one.
func (v *variable) describe(e *explainer, hidden bool) *owner {
	text := &variableText{description: v.description, typ: "any", fallback: restoreSpelling(v.fallback)}
	if hidden && text.fallback != "" {
		text.fallback = digest(text.fallback)
	}
	if a, ok := v.block.content.Attributes["type"]; ok { // as written, for the defaults of optional attributes
		text.typ = e.formula(v.block.scope, a.Expr).text
	}
	for _, b := range v.validations {
		text.conditions = append(text.conditions, e.formula(b.scope, b.content.Attributes["condition"].Expr).text)
		text.messages = append(text.messages, unlessZero(b.str("error_message", anyText))...)
	}
	s := v.block.scope
	s.owner = &owner{name: v.name}
	top := s.emptyBlock(variableSchema, "")
	variableTable.decode(top, text)
	validationTable.decode(s.emptyBlock(variableSchema.child("validation"), "validation"), text)
	return s.owner
}
