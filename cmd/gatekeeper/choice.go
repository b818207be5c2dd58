package main

import (
	"github.com/spf13/cobra"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
)

// gateFlags choose the gates of a file, where they run, and the change that they prove.
type gateFlags struct {
	varFlags
	change changeFlags
	host   string
}

func (f *gateFlags) register(cmd *cobra.Command) {
	f.varFlags.register(cmd)
	f.registerConfigRef(cmd)
	f.change.register(cmd)
	cmd.Flags().StringArrayVar(&f.gates, "gate", nil, "only the gates with this `NAME`, in which * stands for any text (repeatable)")
	cmd.Flags().StringVar(&f.host, "host", "", "use another declared host, as `PROVIDER.NAME`, or local for this machine as it is")
}

// read returns the gate file that args names and its chosen gates, and prints nothing.
func (f *gateFlags) read(cmd *cobra.Command, args []string) (*hclconfig.File, []*gate.Gate, error) {
	change, err := f.change.given(cmd)
	if err != nil {
		return nil, nil, err
	}
	file, err := f.varFlags.read(cmd, args)
	if err != nil {
		return nil, nil, err
	}
	gates, err := file.Select(f.gates, f.host)
	if change != nil {
		for i, g := range gates {
			gates[i] = g.WithChange(*change)
		}
	}
	return file, gates, err
}

// load is like read, and prints the file's warnings and mistakes.
func (f *gateFlags) load(cmd *cobra.Command, args []string) (*hclconfig.File, []*gate.Gate, error) {
	file, gates, err := f.read(cmd, args)
	printWarnings(cmd, file)
	return file, gates, printDiagnostics(cmd, err)
}
