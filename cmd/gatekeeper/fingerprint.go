package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/fingerprint"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/view"
)

func fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fingerprint [ROLE]",
		Short: "Print this machine's fingerprint, or compare two",
		Long: `Print this machine's fingerprint: its system, tool versions, the hashes of this
folder's lock files, and the names (never the values) of its variables.

ROLE labels it, and is "local" by default.`,
		Example: `  gatekeeper fingerprint > fingerprint.local.txt`,
		Args:    operands(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			script := exec.CommandContext(cmd.Context(), "bash", "-c", fingerprint.Script(append(args, "local")[0]))
			out, err := script.Output()
			if err != nil {
				return fmt.Errorf("cannot take a fingerprint with bash: %w", err)
			}
			return printResult(cmd.Context(), text.Lines(string(out)))
		},
	}
	cmd.AddCommand(compareCommand())
	return cmd
}

func compareCommand() *cobra.Command {
	var require []string
	cmd := &cobra.Command{
		Use:   "compare LOCAL AGENT",
		Short: "Compare two fingerprints",
		Long: `Compare two fingerprint files. The exit code is 1 when they differ on a required
key, 2 when one cannot be read, and else 0.`,
		Example: `  gatekeeper fingerprint compare fingerprint.local.txt evidence/health/fingerprint.proof.txt
  gatekeeper fingerprint compare a.txt b.txt --require arch,go,lock_go.sum`,
		Args: operands(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys := strings.Fields(strings.Join(require, " "))
			if !cmd.Flags().Changed("require") {
				keys = nil
			} else if len(keys) == 0 {
				return gate.Reasonf(gate.BadConfig, "--require names no key").WithHint("leave it out for the default keys")
			}
			local, err := readFingerprint(args[0])
			if err != nil {
				return err
			}
			agent, err := readFingerprint(args[1])
			if err != nil {
				return err
			}
			if view.Fingerprints(stdout, local, agent, keys) {
				return exitCode(receipt.ExitFail)
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&require, "require", nil, "the `KEYS` that must agree (default arch,python,node,uname and each lock file's)")
	return cmd
}

func readFingerprint(path string) (f fingerprint.Fingerprint, err error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, fingerprint.MaxSize+1))
	}
	if err == nil {
		f, err = fingerprint.Parse(data)
	}
	if err != nil {
		return nil, gate.Reasonf(gate.BadConfig, "cannot read the fingerprint %s: %v", path, err).
			WithHint("make one with: gatekeeper fingerprint > FILE")
	}
	return f, nil
}
