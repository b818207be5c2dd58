package view

import (
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// artifactWords says where the artifacts are, with the latest step's first. It is empty if there are none.
func artifactWords(r *receipt.Result) string {
	var folders []string
	for _, step := range slices.Backward(r.Steps) {
		if step.Artifacts != "" {
			folders = append(folders, step.Artifacts)
		}
	}
	if len(folders) == 0 {
		return ""
	}
	return text.List(folders) + ", in the evidence"
}

// plannedSettings describes what a command has for itself alone. It is empty for most.
func plannedSettings(c gate.Command) string {
	var parts []string
	if c.Dir != "" {
		parts = append(parts, "in "+c.Dir)
	}
	if len(c.Env) > 0 {
		parts = append(parts, "env "+orNone(slices.Sorted(maps.Keys(c.Env))))
	}
	if len(c.Artifacts) > 0 {
		parts = append(parts, "keeps "+orNone(c.Artifacts))
	}
	return strings.Join(parts, "; ")
}
