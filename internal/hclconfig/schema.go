package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"gatekeeper/internal/gate"
)

// schema is what a block may hold. The decoder accepts nothing else.
type schema struct {
	name       string
	labels     []string
	attributes string // space-separated; a trailing * marks one that is required
	blocks     []schema
}

func fileSchema() schema {
	return schema{blocks: []schema{
		variableSchema(),
		{name: "locals"},
		{name: "host", labels: []string{"provider", "name"}},
		gateSchema(),
	}}
}

func variableSchema() schema {
	return schema{"variable", []string{"name"}, "type default description", []schema{
		{name: "validation", attributes: "condition* error_message"},
	}}
}

func hostSchemas() map[string]schema {
	const every = "packages boot_timeout max_lifetime shared "
	return map[string]schema{
		gate.Local:        {attributes: every + "tools"},
		gate.SSH:          {attributes: every + "address* port user identity_file known_hosts_file host_key jump"},
		gate.Docker:       {attributes: every + "image* prepare"},
		gate.Hetzner:      {attributes: every + "server_type* image* location prepare ssh_from labels"},
		gate.DigitalOcean: {attributes: every + "size* image* region* prepare ssh_from tags"},
	}
}

func gateSchema() schema {
	named := []string{"name"}
	return schema{"gate", named, "host task task_file for_each", []schema{
		{name: "source", attributes: "repo sha dir exclude keep commit_patch"},
		{name: "env", attributes: "allow set"},
		{name: "limits", attributes: "wall_clock* steps tokens command_timeout"},
		{name: "network", attributes: "setup agent check"},
		{name: "setup", labels: named, attributes: "run* timeout secrets"},
		{name: "agent", attributes: "run preset version args secrets"},
		{name: "patch", attributes: "file ref"},
		{name: "model", attributes: "api* name base_url key_env second_opinion"},
		{name: "check", labels: named, attributes: "run* timeout secrets red_before red_with junit when_changed repeat frozen"},
		{name: "tests", labels: named, attributes: "framework* run timeout secrets red_before red_with junit when_changed repeat frozen " +
			"paths may_change hidden hidden_patch must_pass must_fail ignore_old_failures"},
		{name: "policy", attributes: "allowed_paths forbidden_paths require_change require_trace identity_files " +
			"banned_commands allow_servers allow_sandbox_paths ignore_paths"},
		{name: "fingerprint", attributes: "baseline* require env_template"},
		{name: "assert", labels: named, attributes: "condition* error_message"},
	}}
}

// Attributes returns every attribute of the language, such as
// "gate.check.run" and "host.ssh.address".
func Attributes() []string {
	paths := slices.Concat(variableSchema().paths("variable"), gateSchema().paths("gate"))
	for _, provider := range slices.Sorted(maps.Keys(hostSchemas())) {
		paths = append(paths, hostSchemas()[provider].paths("host."+provider)...)
	}
	return paths
}

func (s schema) paths(prefix string) []string {
	var paths []string
	for _, a := range s.body().Attributes {
		paths = append(paths, prefix+"."+a.Name)
	}
	for _, b := range s.blocks {
		paths = append(paths, b.paths(prefix+"."+b.name)...)
	}
	return paths
}

func (s schema) body() *hcl.BodySchema {
	body := &hcl.BodySchema{}
	for field := range strings.FieldsSeq(s.attributes) {
		body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: strings.TrimSuffix(field, "*")})
	}
	for _, b := range s.blocks {
		body.Blocks = append(body.Blocks, hcl.BlockHeaderSchema{Type: b.name, LabelNames: b.labels})
	}
	return body
}

func (s schema) required() []string {
	var names []string
	for field := range strings.FieldsSeq(s.attributes) {
		if name, ok := strings.CutSuffix(field, "*"); ok {
			names = append(names, name)
		}
	}
	return names
}

func (s schema) child(name string) schema {
	return s.blocks[slices.IndexFunc(s.blocks, func(b schema) bool { return b.name == name })]
}
