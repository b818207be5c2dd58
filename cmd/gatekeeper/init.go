package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/scaffold"
	"gatekeeper/internal/text"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write a gate.hcl for the project here",
		Long:    "Write a gate.hcl that builds and tests the project's last commit in a clean room.\nAn existing one is never overwritten.",
		Example: "  gatekeeper init && gatekeeper apply",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := pathArgument(args)
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return gate.Reasonf(gate.BadConfig, "%s is not a folder", dir).WithHint("name the folder of the project")
			}
			path := filepath.Join(dir, hclconfig.DefaultName)
			draft := scaffold.New(cmd.Context(), dir, runtime.GOOS)
			if err := createFile(path, draft.Text); errors.Is(err, fs.ErrExist) {
				return gate.Reasonf(gate.BadConfig, "%s already exists", path).WithHint("edit it, or move it away to start again")
			} else if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "wrote %s for %s\n", text.Line(path), draft.Project)
			for _, note := range draft.Notes {
				fmt.Fprintln(out, "note:", text.Line(note))
			}
			if dir == "." {
				fmt.Fprintln(out, "next: gatekeeper apply")
			} else {
				fmt.Fprintf(out, "next: gatekeeper apply, in %s\n", text.Line(dir))
			}
			return nil
		},
	}
}

// createFile writes a file that does not exist yet, whole or not at all.
func createFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
