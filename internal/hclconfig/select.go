package hclconfig

import (
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// Select returns copies of the gates that --gate names, or of all, in the
// file's order. They run on the host that --host names, if it names one, and
// every host has its lifetime.
func (f *File) Select(names []string, host string) ([]*gate.Gate, error) {
	for _, name := range names {
		if !slices.ContainsFunc(f.Gates, func(g *gate.Gate) bool { return gate.Selects(name, g.Name) }) {
			return nil, gate.Reasonf(gate.BadConfig, "%s has no gate %q", f.Path, name).WithHint("%s", choose(name, f.gateNames()))
		}
	}
	var gates []*gate.Gate
	for _, g := range f.Gates {
		if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return gate.Selects(name, g.Name) }) {
			selected := *g
			gates = append(gates, &selected)
		}
	}
	if len(gates) == 0 {
		return nil, gate.Reasonf(gate.BadConfig, "%s has no gate to run", f.Path).WithHint("every for_each in it is empty")
	}
	if host != "" {
		h, err := f.host(host)
		if err != nil {
			return nil, err
		}
		for _, g := range gates {
			g.Host = h
		}
	}
	fillLifetimes(gates)
	return gates, nil
}

func (f *File) gateNames() []string {
	var names []string
	for _, g := range f.Gates {
		parts := strings.Split(g.Name, ".")
		for i := range parts {
			names = append(names, strings.Join(parts[:i+1], "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *File) host(ref string) (gate.Host, error) {
	var refs []string
	for _, h := range append([]gate.Host{gate.LocalHost()}, f.Hosts...) {
		if h.Ref() == strings.TrimPrefix(ref, "host.") {
			return h, nil
		}
		refs = append(refs, h.Ref())
	}
	return gate.Host{}, gate.Reasonf(gate.BadConfig, "%s has no host %q", f.Path, ref).WithHint("%s", choose(ref, refs))
}

func fillLifetimes(gates []*gate.Gate) {
	shared := map[string]gate.Duration{}
	for _, g := range gates {
		shared[g.Host.Ref()] = min(shared[g.Host.Ref()]+g.Limits.WallClock, maxDuration)
	}
	for _, g := range gates {
		work := g.Limits.WallClock
		if g.Host.Shared {
			work = shared[g.Host.Ref()]
		}
		if g.Host.MaxLifetime == 0 {
			g.Host.MaxLifetime = g.Host.BootTimeout + work + gate.LifetimeMargin
		}
	}
}
