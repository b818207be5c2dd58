package main

import (
	"bytes"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/history"
	"gatekeeper/internal/text"
	"gatekeeper/internal/view"
)

func historyCommand() *cobra.Command {
	var gates []string
	var asJSON bool
	var page string
	cmd := &cobra.Command{
		Use:   "history [DIR...]",
		Short: "Sum up past runs, and find the tests that flip",
		Long: `Read the receipts at or below each DIR, and show each gate's verdicts, time and
cost, and the tests that both passed and failed with no change of input.

The default is the nearest .gatekeeper/runs at or above this folder. A receipt
that cannot be read is named and skipped. Nothing is verified.`,
		Example: `  gatekeeper history
  gatekeeper history --gate 'tickets.*' --html history.html
  gatekeeper history downloaded-evidence --json`,
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if cmd.Flags().Changed("html") && page == "" {
				return errors.New("--html is empty")
			}
			h, err := readHistory(dirs, gates)
			if err != nil {
				return err
			}
			if page != "" {
				var content bytes.Buffer
				if err := view.HistoryHTML(&content, h); err != nil {
					return err
				}
				if err := os.WriteFile(page, content.Bytes(), 0o666); err != nil {
					return err
				}
			}
			if asJSON {
				err = view.HistoryJSON(stdout, h)
			} else {
				view.History(stdout, h, viewOptions(false))
			}
			return errors.Join(err, stdout.Wait(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&gates, "gate", nil, "only the gates that this `NAME` or pattern selects (repeatable)")
	flags.BoolVar(&asJSON, "json", false, "print every run as JSON")
	flags.StringVar(&page, "html", "", "also write a page that needs no network to `FILE`")
	return cmd
}

func readHistory(dirs, gates []string) (_ *history.History, err error) {
	if len(dirs) == 0 {
		dirs = []string{""}
	}
	for i := range dirs {
		if dirs[i], err = evidence.Runs(dirs[i]); err != nil {
			return nil, err
		}
	}
	h := history.Read(dirs, gates)
	for _, s := range h.Skipped {
		view.Sayf(stderr, "warning: skipped %s: %s", s.Evidence, s.Why)
	}
	switch {
	case len(h.Gates) > 0:
		return h, nil
	case len(gates) > 0:
		return nil, gate.Reasonf(gate.BadConfig, "found no receipt of gate %s in %s", strings.Join(gates, " or "), text.List(dirs)).
			WithHint("without --gate, history lists the gates that it finds")
	}
	return nil, gate.Reasonf(gate.BadConfig, "found no receipt that can be read in %s", text.List(dirs)).WithHint("name a folder that holds evidence, at any depth")
}
