// Package catalog holds what each provider says about itself: its attributes,
// its isolation, whether its hosts are disposable, and its credentials. The
// rest of gatekeeper asks these questions, and never asks for a provider by name.
//
// Each provider has one file here. The descriptions are kept apart from the
// providers' code so that reading a gate file needs no cloud's SDK.
package catalog

import (
	"maps"
	"slices"

	"gatekeeper/internal/gate"
)

// Description is what is known of a provider without opening it.
type Description struct {
	Name      string
	Isolation gate.Isolation
	// Disposable hosts are made for the run and destroyed after it. Their
	// provider implements provider.Disposable.
	Disposable bool
	// ThisMachine is set when the host is the machine that gatekeeper runs on.
	ThisMachine bool
	// ImageEnv is set when rooms get the variables that the host's image sets.
	ImageEnv bool
	// Attributes are those of its host block, besides the ones that every host has.
	Attributes []*Attribute
	// Credentials names the operator's variables that hold them. They never reach a room.
	Credentials []string
	// SearchFlag is the help of gc's flag of the provider's name, without which
	// gc does not look there. If it is empty, gc looks whenever there are credentials.
	SearchFlag string
	// SearchBy are the attributes that say where a host lives. Each is a [String],
	// and gc has a flag of its name.
	SearchBy []*Attribute
	// Settings returns what plan should show of a host, besides its facts. It may be nil.
	Settings func(gate.Host) []string
	// CommandLine returns what the operator would type to run a command on a
	// host that is not disposable.
	CommandLine func(host gate.Host, command string) string
}

var descriptions = map[string]Description{}

func add(d Description) { descriptions[d.Name] = d }

// All returns every description, by name.
func All() []Description {
	var all []Description
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		all = append(all, descriptions[name])
	}
	return all
}

// Named returns a provider's description. It is zero if there is no such provider.
func Named(name string) Description { return descriptions[name] }

// Of returns the description of a host's provider.
func Of(host gate.Host) Description { return Named(host.Provider) }

// SearchedByDefault reports whether gc and destroy look here without being asked to.
func (d Description) SearchedByDefault() bool { return d.Disposable && d.SearchFlag == "" }

// Credentials names the variables that hold any provider's credentials.
func Credentials() []string {
	var names []string
	for _, d := range All() {
		names = append(names, d.Credentials...)
	}
	return names
}

// NeverPassed reports whether a variable of the operator's may never reach a
// room or a model endpoint.
func NeverPassed(name string) bool {
	return name == "SSH_AUTH_SOCK" || slices.Contains(Credentials(), name)
}
