package hclconfig

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"gatekeeper/internal/gate"
)

// A gate that is not selected cannot stop the run for want of a file. So the
// errors about missing files are set aside while a part of the file is read,
// and are reported only if a selected gate needs that part.

// lacksFile reports whether an error, also one from inside a template, is that a file is missing.
func lacksFile(err error) bool {
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return !slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool { return !lacksFile(causeOf(d)) })
	}
	return errors.Is(err, fs.ErrNotExist)
}

// causeOf returns the error of the function whose call a diagnostic is about, or nil.
func causeOf(d *hcl.Diagnostic) error {
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok {
		return call.FunctionCallError()
	}
	return nil
}

// setAside runs read, and takes back the errors about missing files that it reports.
func (l *loader) setAside(read func()) (missing []*diagnostic) {
	r := &l.report
	start := len(r.found)
	read()
	if len(l.opts.Gates) == 0 && !l.opts.HostsOnly {
		return nil
	}
	kept := slices.DeleteFunc(r.found[start:], func(d *diagnostic) bool {
		if !d.missingFile {
			return false
		}
		if !slices.Contains(missing, d) {
			missing = append(missing, d)
		}
		r.errors--
		return true
	})
	r.found = r.found[:start+len(kept)]
	return missing
}

// restore reports errors that were set aside.
func (r *reporter) restore(missing []*diagnostic) {
	r.found = append(r.found, missing...)
	r.errors += len(missing)
}

// unlessUnwanted returns the gates that decode makes under a name. If they
// lack a file and none of them is selected, they are left out.
func (l *loader) unlessUnwanted(name string, decode func() []*gate.Gate) (gates []*gate.Gate) {
	hosts := len(l.hosts)
	missing := l.setAside(func() { gates = decode() })
	if len(missing) == 0 {
		return gates
	}
	wanted := len(gates) == 0 && l.maySelect(name+"."+anyKey)
	if wanted || slices.ContainsFunc(gates, func(g *gate.Gate) bool { return l.maySelect(g.Name) }) {
		l.report.restore(missing)
		return gates
	}
	l.hosts = l.hosts[:hosts]
	return nil
}

// maySelect takes a gate's name, in which a key may be unknown.
func (l *loader) maySelect(name string) bool {
	prefix, _, unknown := strings.Cut(name, anyKey)
	return slices.ContainsFunc(l.opts.Gates, func(pattern string) bool {
		return gate.Selects(pattern, name) || unknown && gate.MaySelectIn(pattern, prefix)
	})
}
