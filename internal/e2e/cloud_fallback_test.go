//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
)

func TestAMistypedFallbackIsAWarning(t *testing.T) {
	t.Parallel()
	api := cloud.Start(t, "hetzner", cloud.Options{})
	p := newProject(t, testkit.Files{"gate.hcl": strings.Replace(api.HostBlock("h"), `"fsn1"`, `"fns1"`, 1) + coldGate("", "true")})
	p.Env = append(p.Env, api.Env()...)
	p.run("plan").exits(0).says(`will not try the location "fns1"`)
	if warnings := p.apply().ends().Warnings; !slices.ContainsFunc(warnings, func(w gate.Reason) bool { return w.Code == gate.UnusedFallback }) {
		t.Errorf("the warnings are %+v", warnings)
	}
}
