package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"gatekeeper/internal/gate"
)

// version is set by the release build.
var version = "0.1.0"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gatekeeper",
		Short: "Prove that a change works on a machine that is not yours",
		Example: `  gatekeeper init     # write a gate.hcl for this project
  gatekeeper apply    # run it`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return gate.Reasonf(gate.BadConfig, "%v", err).WithHint("run: %s --help", cmd.CommandPath())
	})
	root.AddCommand(slices.Concat(configCommands(), evidenceCommands(), cleanupCommands())...)
	root.AddCommand(planCommand(), applyCommand(), shellCommand(), versionCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(gatekeeper completion bash)"
		// Cobra would answer an unknown shell with its help, and exit 0.
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
	}
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  gatekeeper version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "gatekeeper %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
		},
	}
}
