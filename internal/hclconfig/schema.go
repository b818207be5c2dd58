package hclconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// schema is what a block may hold. The decoder accepts nothing else.
type schema struct {
	name       string
	labels     []string
	attributes []*Attribute
	blocks     []schema
	// implied is set for a block whose defaults apply when it is left out.
	implied bool
}

var named = []string{"name"}

var fileSchema = schema{blocks: []schema{
	variableSchema,
	{name: "locals"},
	{name: "host", labels: []string{"provider", "name"}},
	gateSchema,
	{name: "module", labels: named},
}}

var variableSchema = schema{name: "variable", labels: named, attributes: variableTable.attributes(), blocks: []schema{
	{name: "validation", attributes: validationTable.attributes(), implied: true},
}}

// gateSchema has the blocks in the order in which audit lists them.
var gateSchema = schema{name: "gate", labels: named, attributes: gateTable.attributes(), blocks: []schema{
	{name: "source", attributes: sourceTable.attributes(), implied: true},
	{name: "env", attributes: envTable.attributes(), implied: true},
	{name: "limits", attributes: limitsTable.attributes(), implied: true},
	{name: "network", attributes: networkTable.attributes(), implied: true},
	{name: "setup", labels: named, attributes: setupTable.attributes(), blocks: []schema{
		{name: "cache", attributes: cacheTable.attributes()},
	}},
	{name: "model", attributes: modelTable.attributes(), blocks: []schema{
		{name: "price", attributes: priceTable.attributes()},
	}},
	{name: "agent", attributes: agentTable.attributes()},
	{name: "patch", attributes: patchTable.attributes()},
	{name: "check", labels: named, attributes: checkTable.attributes()},
	{name: "tests", labels: named, attributes: testsTable.attributes()},
	{name: "policy", attributes: policyTable.attributes(), implied: true},
	{name: "fingerprint", attributes: fingerprintTable.attributes()},
	{name: "assert", labels: named, attributes: assertTable.attributes()},
}}

// Entry is an attribute in one of the blocks that take it.
type Entry struct {
	Block string // such as "gate.check" or "host.ssh"
	*Attribute
}

// Reference returns every attribute of the language.
func Reference() []Entry {
	entries := slices.Concat(variableSchema.entries("variable"), gateSchema.entries("gate"))
	for _, provider := range slices.Sorted(maps.Keys(hostTables)) {
		entries = append(entries, schema{attributes: hostTables[provider].attributes()}.entries("host."+provider)...)
	}
	return entries
}

func (s schema) entries(path string) []Entry {
	var entries []Entry
	for _, a := range s.attributes {
		entries = append(entries, Entry{path, a})
	}
	for _, b := range s.blocks {
		entries = append(entries, b.entries(path+"."+b.name)...)
	}
	return entries
}

func (s schema) body() *hcl.BodySchema {
	body := &hcl.BodySchema{}
	for _, a := range s.attributes {
		body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: a.Name})
	}
	for _, b := range s.blocks {
		body.Blocks = append(body.Blocks, hcl.BlockHeaderSchema{Type: b.name, LabelNames: b.labels})
	}
	return body
}

func (s schema) child(name string) schema {
	return s.blocks[slices.IndexFunc(s.blocks, func(b schema) bool { return b.name == name })]
}
