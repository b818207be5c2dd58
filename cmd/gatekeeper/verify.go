package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/verify"
	"gatekeeper/internal/view"
)

type verifyFlags struct {
	key, verdict, sha string
	result, repo      string
	config, host      string
	vars              varFlags
	gates, proofs     []string
	json, anyChange   bool
}

func verifyCommand() *cobra.Command {
	f := verifyFlags{vars: varFlags{noEnvironment: true}}
	cmd := &cobra.Command{
		Use:   "verify EVIDENCE",
		Short: "Check evidence against its receipt and signature",
		Long: `Check evidence against its receipt and signature.

EVIDENCE is a run's folder or one gate's. The exit code is 0 when every file
matches, none is unlisted, the verdict follows from the receipt and each flag's
demand holds; 1 when not; and 2 when the evidence cannot be read.`,
		Example: `  gatekeeper verify evidence --key allowed_signers --gate health --expect pass --sha "$(git rev-parse HEAD)"
  gatekeeper verify evidence --key allowed_signers --config gate.hcl --result HEAD --proof canary`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			want, err := f.demands(cmd, args[0])
			if err != nil {
				return err
			}
			report, err := verify.Folder(args[0], want)
			if err != nil {
				return err
			}
			if !f.json {
				view.Verified(stdout, report, viewOptions(false))
			} else if err := view.VerifiedJSON(stdout, report); err != nil {
				return err
			}
			if !report.OK() {
				return exitCode(receipt.ExitFail)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "require a signature by a key in this public key or allowed_signers `FILE`")
	flags.StringVar(&f.verdict, "expect", "", "require this `VERDICT`: pass (with teardown confirmed), fail or blocked")
	flags.StringVar(&f.sha, "sha", "", "require that the run was on commit `SHA`")
	flags.StringArrayVar(&f.gates, "gate", nil, "require the evidence of the gate with this `NAME` (repeatable)")
	flags.StringVar(&f.result, "result", "", "require that the tree of `REV` is the one that was proved")
	flags.StringVar(&f.repo, "repo", ".", "the `PATH` of the repository that has --result")
	flags.StringArrayVar(&f.proofs, "proof", nil, "require the proof `NAME`: exit_code, tests, canary or hidden (repeatable)")
	flags.StringVar(&f.config, "config", "", "require that the recorded gate is what the gate file at `PATH` resolves to")
	flags.StringVar(&f.host, "host", "", "require this host of --config in place of the gate's own, as `PROVIDER.NAME` or local")
	flags.BoolVar(&f.json, "json", false, "print the findings as JSON")
	flags.BoolVar(&f.anyChange, "any-change", false, "with --config, accept a change that apply got from --ref or --patch")
	f.vars.register(cmd)
	f.vars.registerConfigRef(cmd)
	return cmd
}

// demands reads the flags. A flag that an unset variable left empty is an
// error, and so is one that would have no effect: neither may pass for a check.
func (f *verifyFlags) demands(cmd *cobra.Command, dir string) (want verify.Demands, err error) {
	given := cmd.Flags().Changed
	for _, pair := range [][2]string{{"repo", "result"}, {"var", "config"}, {"var-file", "config"}, {"host", "config"}, {"config-ref", "config"}, {"any-change", "config"}} {
		if given(pair[0]) && !given(pair[1]) {
			return want, fmt.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	for _, name := range []string{"result", "repo", "config", "host"} {
		if given(name) && cmd.Flag(name).Value.String() == "" {
			return want, fmt.Errorf("--%s is empty", name)
		}
	}
	want = verify.Demands{SHA: strings.ToLower(f.sha), Gates: f.gates}
	if given("sha") && (len(f.sha) < 7 || strings.Trim(want.SHA, "0123456789abcdef") != "") {
		return want, gate.Reasonf(gate.BadConfig, "--sha %q is not a commit id of at least 7 digits", f.sha).
			WithHint(`for a branch or tag, give --sha "$(git rev-parse REF)"`)
	}
	if given("expect") {
		want.Verdict = new(gate.Verdict)
		if err := want.Verdict.UnmarshalText([]byte(strings.ToLower(f.verdict))); err != nil {
			return want, fmt.Errorf("--expect: %w", err)
		}
	}
	for _, name := range f.proofs {
		if !slices.Contains(receipt.Proofs(), receipt.Proof(name)) {
			return want, fmt.Errorf("--proof: %q is not a proof: use one of %v", name, receipt.Proofs())
		}
		want.Proof = append(want.Proof, receipt.Proof(name))
	}
	if given("key") {
		if want.Trust, err = evidence.LoadTrust(f.key); err != nil {
			return want, err
		}
	}
	if given("result") {
		if want.Tree, err = verify.Tree(cmd.Context(), f.repo, f.result); err != nil {
			return want, err
		}
	}
	if given("config") {
		want.Config, err = f.loadConfig(cmd, dir)
	}
	return want, err
}

func (f *verifyFlags) loadConfig(cmd *cobra.Command, dir string) (*verify.Config, error) {
	recorded, err := verify.GateNames(dir)
	if err != nil {
		return nil, err
	}
	f.vars.gates = slices.Concat(recorded, f.gates)
	file, err := f.vars.load(cmd, []string{f.config})
	if err != nil {
		return nil, err
	}
	gates, err := file.Select(nil, f.host)
	if err != nil {
		return nil, err
	}
	root, _ := git.Root(gates[0].Config.Folder())
	return &verify.Config{Gates: gates, Root: root, AnyChange: f.anyChange || f.result != ""}, nil
}
