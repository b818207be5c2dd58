package main

import (
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
)

// addSearchFlags gives gc a flag for each provider that it searches only when
// asked, and the flags that say where. The function that it returns lists the
// places to search, once the flags are parsed.
func addSearchFlags(cmd *cobra.Command) (places func() ([]gate.Host, error)) {
	all := catalog.All()
	hosts := make([]gate.Host, len(all))
	asked := make([]bool, len(all))
	for i, d := range all {
		hosts[i].Provider = d.Name
		if d.SearchFlag != "" {
			cmd.Flags().BoolVar(&asked[i], d.Name, false, d.SearchFlag)
			cmd.MarkFlagsMutuallyExclusive("cache", d.Name)
		}
		for _, a := range d.SearchBy {
			help := "with --" + d.Name + ", the `NAME` of the " + a.Name + " (default " + a.Default + ")"
			cmd.Flags().StringVar(a.Value.(catalog.String).Field(&hosts[i]), a.Name, "", help)
		}
	}
	return func() (places []gate.Host, _ error) {
		for i, d := range all {
			for _, a := range d.SearchBy {
				if !cmd.Flags().Changed(a.Name) {
					continue
				}
				if !asked[i] {
					return nil, gate.Reasonf(gate.BadConfig, "--%s needs --%s", a.Name, d.Name)
				}
				value := a.Value.(catalog.String)
				if err := value.Valid(*value.Field(&hosts[i])); err != nil {
					return nil, gate.Reasonf(gate.BadConfig, "--%s: %v", a.Name, err)
				}
			}
			if asked[i] || d.SearchedByDefault() {
				places = append(places, hosts[i])
			}
		}
		return places, nil
	}
}

// nowhereToLook is gc's error when it has found no credentials and was given no flag.
func nowhereToLook() error {
	var variables, flags []string
	for _, d := range catalog.All() {
		if d.SearchFlag != "" {
			flags = append(flags, "--"+d.Name)
		} else if len(d.Credentials) > 0 {
			variables = append(variables, d.Credentials[0])
		}
	}
	return gate.Reasonf(gate.BadConfig, "nowhere to look: no cloud's token is set").
		WithHint("set %s, or pass %s", strings.Join(variables, " or "), strings.Join(flags, " or "))
}
