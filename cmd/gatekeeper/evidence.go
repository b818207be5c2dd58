package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/view"
)

func evidenceCommands() []*cobra.Command {
	return []*cobra.Command{showCommand(), verifyCommand(), replayCommand(), fingerprintCommand()}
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
	return &cobra.Command{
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
			dir, err := evidenceToShow(args)
			if err != nil {
				return err
			}
			records, err := evidence.Open(dir)
			if err != nil {
				return err
			}
			var runs []view.Run
			var older []string
			newest := evidence.Newest(records)
			for _, rec := range records {
				if rec.Result.Run != newest.Run {
					older = append(older, rec.Result.Gate)
					continue
				}
				runs = append(runs, view.Run{Result: rec.Result, Dir: rec.Dir, FS: rec.FS})
			}
			if len(older) > 0 {
				sayf(stderr, "note: left out, as being from an earlier run: %s", text.List(older))
			}
			view.Summary(cmd.OutOrStdout(), runs, viewOptions(false))
			return nil
		},
	}
}

func evidenceToShow(args []string) (string, error) {
	if len(args) == 1 {
		return cmp.Or(evidence.Latest(args[0]), args[0]), nil
	}
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if latest := evidence.Latest(dir); latest != "" {
			return latest, nil
		}
		if _, notRoot := os.Lstat(filepath.Join(dir, ".git")); notRoot == nil || dir == filepath.Dir(dir) {
			err = gate.Reasonf(gate.BadConfig, "there is no run to show here").
				WithHint("run gatekeeper apply, or name a folder: gatekeeper show EVIDENCE")
		}
	}
	return "", err
}

// expectations are what verify demands beyond a folder that matches its receipt.
type expectations struct {
	trust   *evidence.Trust
	verdict *gate.Verdict
	sha     string
	gates   []string
}

func verifyCommand() *cobra.Command {
	var key, verdict, sha string
	var gates []string
	cmd := &cobra.Command{
		Use:   "verify EVIDENCE",
		Short: "Check evidence against its receipt and signature",
		Long: `Check evidence against its receipt and signature.

EVIDENCE is a run's folder or one gate's. The exit code is 0 when every file
matches, none is unlisted and each flag's demand holds; 1 when not; and 2 when
the evidence cannot be read.`,
		Example: `  gatekeeper verify evidence --key allowed_signers --gate health --expect pass --sha "$(git rev-parse HEAD)"`,
		Args:    operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			// A flag that an unset variable left empty is an error, not a check left out.
			want, given := expectations{sha: strings.ToLower(sha), gates: gates}, cmd.Flags().Changed
			if given("sha") && (len(sha) < 7 || strings.Trim(want.sha, "0123456789abcdef") != "") {
				return gate.Reasonf(gate.BadConfig, "--sha %q is not a commit id of at least 7 digits", sha).
					WithHint(`for a branch or tag, give --sha "$(git rev-parse REF)"`)
			}
			if given("expect") {
				want.verdict = new(gate.Verdict)
				if err := want.verdict.UnmarshalText([]byte(strings.ToLower(verdict))); err != nil {
					return fmt.Errorf("--expect: %w", err)
				}
			}
			if given("key") {
				if want.trust, err = evidence.LoadTrust(key); err != nil {
					return err
				}
			}
			records, err := evidence.Open(args[0])
			if err != nil {
				return err
			}
			found, ok := verify(args[0], records, want)
			view.Verified(cmd.OutOrStdout(), found, viewOptions(false))
			if !ok {
				return exitCode(receipt.ExitFail)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "require a signature by a key in this public key or allowed_signers `FILE`")
	cmd.Flags().StringVar(&verdict, "expect", "", "require this `VERDICT`: pass (with teardown confirmed), fail or blocked")
	cmd.Flags().StringVar(&sha, "sha", "", "require that the run was on commit `SHA`")
	cmd.Flags().StringArrayVar(&gates, "gate", nil, "require the evidence of the gate with this `NAME` (repeatable)")
	return cmd
}

func verify(dir string, records []*evidence.Record, want expectations) (found []view.Verification, ok bool) {
	ok = true
	for _, rec := range records {
		author, problems := rec.Verify(want.trust)
		problems = append(problems, want.unmet(rec.Result)...)
		found = append(found, view.Verification{Result: rec.Result, Dir: rec.Dir, Author: author, Problems: problems})
		ok = ok && len(problems) == 0
	}
	whole := view.Verification{Dir: dir, Problems: evidence.VerifyRun(dir, records)}
	if evidence.IsRun(dir, records) {
		whole.Notes = append(whole.Notes, "no receipt covers the run's own junit.xml and index.html; each gate's reports are covered")
	} else if r := records[0].Result; len(r.RunGates) > 1 {
		whole.Notes = append(whole.Notes, fmt.Sprintf("this is only gate %s, of a run that had %s", r.Gate, text.List(r.RunGates)))
	}
	if absent := want.absent(records); len(absent) > 0 {
		whole.Problems = append(whole.Problems, "it holds no evidence of gate "+text.List(absent))
	}
	if want.trust == nil {
		whole.Notes = append(whole.Notes, "nothing was proved about the author: anyone can write a receipt. To check its signature, add --key FILE")
	}
	return append(found, whole), ok && len(whole.Problems) == 0
}

// absent returns the gates that are wanted and not there. The name of a
// for_each stands for all that it made in the run.
func (want expectations) absent(records []*evidence.Record) (absent []string) {
	for _, name := range want.gates {
		names := slices.DeleteFunc(slices.Clone(records[0].Result.RunGates), func(g string) bool { return !strings.HasPrefix(g, name+".") })
		if len(names) == 0 {
			names = []string{name}
		}
		absent = append(absent, slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(records, func(rec *evidence.Record) bool { return rec.Result.Gate == name })
		})...)
	}
	return absent
}

func (want expectations) unmet(r *receipt.Result) (problems []string) {
	switch {
	case want.verdict == nil:
	case r.Verdict != *want.verdict:
		problems = append(problems, fmt.Sprintf("the verdict is %s, not %s", r.Verdict, *want.verdict))
	case r.ReplayOf != "":
		problems = append(problems, "this is a replay of run "+r.ReplayOf+", which judged no rule")
	case r.Verdict == gate.Pass && !r.Teardown.Confirmed:
		problems = append(problems, "the verdict is pass, but teardown was not confirmed")
	}
	if !strings.HasPrefix(r.Inputs.SHA, want.sha) {
		problems = append(problems, fmt.Sprintf("the run was on commit %s, not %s", cmp.Or(r.Inputs.SHA, "none"), want.sha))
	}
	return problems
}
