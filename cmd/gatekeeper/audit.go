package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

func auditCommand() *cobra.Command {
	vars := varFlags{inspect: true}
	var base string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit [PATH]",
		Short: "Show all that each gate may reach and run, or what a change widens",
		Long: `Show every allowlist, secret, limit and command of each gate. What a variable
sets is marked open. Nothing in the file is run, and no credentials are needed.

With --base, show what changed since that git ref, and exit 1 if anything is not
provably as narrow as it was.`,
		Example: `  gatekeeper audit
  gatekeeper audit --base origin/main`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := vars.load(cmd, args)
			if err != nil {
				return err
			}
			report := audit.New(file)
			// An empty --base, from a CI variable that is not set, must not pass.
			if cmd.Flags().Changed("base") {
				note, err := report.CompareWith(base, vars.options())
				if err != nil {
					return err
				}
				if note != "" {
					fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s\n\n", text.Lines(note))
				}
			}
			out := report.Text()
			if asJSON {
				if out, err = report.JSON(); err != nil {
					return err
				}
			}
			if err := printResult(cmd.Context(), out); err != nil {
				return err
			}
			if report.Base != nil && report.Base.Widened {
				return exitCode(receipt.ExitFail)
			}
			return nil
		},
	}
	vars.register(cmd)
	cmd.Flags().StringVar(&base, "base", "", "compare with the gate file at this git `REF`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
