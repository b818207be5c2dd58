package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/revision"
	"gatekeeper/internal/text"
	"gatekeeper/internal/view"
)

func configCommands() []*cobra.Command {
	return []*cobra.Command{initCommand(), validateCommand(), fmtCommand(), auditCommand()}
}

// varFlags are the flags of every command that reads a gate file.
type varFlags struct {
	vars, files   []string
	configRef     string
	gates         []string // the patterns that will be selected
	hostsOnly     bool     // no gate will be
	inspect       bool     // the file will not run, so a variable may lack a value
	noEnvironment bool     // GATEKEEPER_VAR_* are not read
}

func (v *varFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&v.vars, "var", nil, "set a variable, as `name=value` (repeatable)")
	cmd.Flags().StringArrayVar(&v.files, "var-file", nil, "set variables from an HCL or JSON `FILE` (repeatable)")
}

func (v *varFlags) registerConfigRef(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.configRef, "config-ref", "", "read the gate file, and all that it reads, from the commit `REF` and not from the work tree")
}

func (v *varFlags) options() hclconfig.Options {
	opts := hclconfig.Options{Vars: v.vars, VarFiles: v.files, Inspect: v.inspect, Gates: v.gates, HostsOnly: v.hostsOnly}
	if !v.noEnvironment {
		opts.Environ = os.Environ()
	}
	return opts
}

// read reads the gate file that args names, and prints nothing.
func (v *varFlags) read(cmd *cobra.Command, args []string) (*hclconfig.File, error) {
	// An empty --config-ref, from a CI variable that is not set, must not read the work tree.
	if cmd.Flags().Changed("config-ref") {
		return revision.Load(pathArgument(args), v.configRef, v.options())
	}
	return hclconfig.Load(pathArgument(args), v.options())
}

// load reads the gate file that args names, and prints its warnings and mistakes.
func (v *varFlags) load(cmd *cobra.Command, args []string) (*hclconfig.File, error) {
	file, err := v.read(cmd, args)
	printWarnings(cmd, file)
	return file, printDiagnostics(cmd, err)
}

func printWarnings(cmd *cobra.Command, file *hclconfig.File) {
	if file != nil && len(file.Warnings) > 0 {
		view.Diagnostics(cmd.ErrOrStderr(), file.Warnings)
		fmt.Fprintln(cmd.ErrOrStderr())
	}
}

// blockedBy is the result of a command whose JSON has already told of err.
func blockedBy(err error) error {
	if err != nil {
		return exitCode(receipt.ExitBlocked)
	}
	return nil
}

func pathArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

// printDiagnostics prints an error that is a file's mistakes. It passes any other on.
func printDiagnostics(cmd *cobra.Command, err error) error {
	if diagnostics, ok := errors.AsType[hclconfig.Diagnostics](err); ok {
		view.Diagnostics(cmd.ErrOrStderr(), diagnostics)
		return exitCode(receipt.ExitBlocked)
	}
	return err
}

func validateCommand() *cobra.Command {
	vars := varFlags{inspect: true}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate [PATH]",
		Short: "Check a gate file, with no credentials or network",
		Long: `Check a gate file and report every mistake in it.

A variable needs no value here. What depends on one is checked when it has one.`,
		Example: `  gatekeeper validate
  gatekeeper validate ci/nightly.hcl --var sha=main`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON {
				file, err := vars.read(cmd, args)
				return cmp.Or(view.ValidatedJSON(cmd.OutOrStdout(), file, err), blockedBy(err))
			}
			file, err := vars.load(cmd, args)
			if err != nil {
				return err
			}
			noun := "gates"
			if len(file.Gates) == 1 {
				noun = "gate"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %d %s\n", text.Line(filepath.Base(file.Path)), len(file.Gates), noun)
			return nil
		},
	}
	vars.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func fmtCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt [PATH]",
		Short: "Put a gate file in the standard layout",
		Long:  "Put a gate file and its modules in the standard layout, and print the name of each file that changes.",
		Example: `  gatekeeper fmt
  gatekeeper fmt --check    # in CI`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := hclconfig.Files(pathArgument(args))
			if err != nil {
				return err
			}
			return formatFiles(cmd, paths, check)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit 1 if a file would change")
	return cmd
}

// formatFiles changes no file unless all of them parse.
func formatFiles(cmd *cobra.Command, paths []string, check bool) error {
	formatted := map[string][]byte{}
	for _, path := range paths {
		before, after, err := hclconfig.Format(path)
		if err != nil {
			return printDiagnostics(cmd, err)
		}
		if !bytes.Equal(before, after) {
			formatted[path] = after
		}
	}
	for _, path := range slices.Sorted(maps.Keys(formatted)) {
		fmt.Fprintln(cmd.OutOrStdout(), text.Line(path))
		if check {
			continue
		}
		if err := replaceFile(path, formatted[path]); err != nil {
			return fmt.Errorf("cannot rewrite %s: %w", path, err)
		}
	}
	if check && len(formatted) > 0 {
		return exitCode(receipt.ExitFail)
	}
	return nil
}

// replaceFile gives a file new content, whole or not at all. Its mode and any
// link to it stay.
func replaceFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".gatekeeper-fmt-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(info.Mode().Perm()), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
