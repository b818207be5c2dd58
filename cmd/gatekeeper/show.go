package main

import (
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/view"
)

func evidenceCommands() []*cobra.Command {
	return []*cobra.Command{showCommand(), verifyCommand(), replayCommand(), publishCommand(), attestCommand(), historyCommand(), fingerprintCommand()}
}

// operands checks how many arguments a command got, and shows its form if wrong.
func operands(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return gate.Reasonf(gate.BadConfig, "wrong number of arguments: %d", len(args)).WithHint("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func showCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show [EVIDENCE]",
		Short: "Print a run's summary again",
		Long: `Print a run's summary again.

EVIDENCE is a run's folder or one gate's. The folder of a gate file stands for
its latest run, and the default is the nearest such folder at or above this one.
It checks nothing: for evidence that others wrote, use verify.`,
		Example: `  gatekeeper show
  gatekeeper show evidence/health`,
		Args: operands(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := evidence.Locate(strings.Join(args, ""))
			if err != nil {
				return err
			}
			records, err := evidence.Open(dir)
			if err != nil {
				return err
			}
			if asJSON {
				return view.ShownJSON(stdout, records)
			}
			view.Shown(stdout, stderr, records, viewOptions(false))
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the receipts as JSON")
	return cmd
}
