package hclconfig_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

// FuzzGateFile demands that any file either loads or gets diagnostics, and
// that one that loads can be audited and does not differ from itself.
func FuzzGateFile(f *testing.F) {
	whole, err := os.ReadFile("../audit/testdata/whole.hcl")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(whole))
	for _, body := range []string{
		`for_each = toset(["a", var.v])`,
		`network { setup = concat(local.l, [for h in local.l : "${h}.${var.v}" if h != ""]) }`,
		"setup \"s\" {\nrun = <<-EOT\n  %{for x in local.l}${format(\"%5s\", x)}%{endfor} e\u0301 ${var.u}\nEOT\n}",
		"patch { ref = \"x\" }\ntests \"t\" {\nframework = \"go\"\nhidden_patch = \"+++ ${var.v}\"\nmust_pass = local.l[*]\n}",
		`assert "a" { condition = !(patch.lines_added + 1 < 2) || checks["c"].passed ? true : try(fingerprint.a == "", false) }`,
		`env { set = jsondecode(replace("{\"A\": 1}", "/A/", upper(var.v))) }`,
	} {
		f.Add("variable \"v\" { default = \"a\" }\nvariable \"u\" {}\nlocals { l = [\"b\"] }\n" + inGate(body))
	}
	path := filepath.Join(f.TempDir(), "gate.hcl")
	f.Fuzz(func(t *testing.T, src string) {
		testkit.Write(t, filepath.Dir(path), "gate.hcl", src)
		file, err := hclconfig.Load(path, hclconfig.Options{Inspect: true})
		if _, ok := errors.AsType[hclconfig.Diagnostics](err); ok {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		report := audit.New(file)
		if changes := audit.Changes(report, report); len(changes) > 0 || report.Text() == "" {
			t.Fatalf("it differs from itself: %+v", changes)
		}
		for _, g := range file.Gates {
			for _, a := range g.Asserts {
				if ok, _, err := a.Eval(&gate.Facts{}); ok && err != nil {
					t.Fatalf("assertion %q holds, with the error %v", a.Name, err)
				}
			}
		}
	})
}
