package framework

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testreport"
)

// shimSources are files by their paths.
type shimSources map[string]string

func (s shimSources) Paths() []string { return slices.Sorted(maps.Keys(s)) }

func (s shimSources) Read(paths []string) ([]gate.File, error) {
	var files []gate.File
	for _, name := range paths {
		files = append(files, gate.File{Path: name, Mode: gate.ModeFile, Data: []byte(s[name])})
	}
	return files, nil
}

// shimProject is a project on disk that the real tool tests.
type shimProject struct {
	t         *testing.T
	framework Framework
	top       string
	files     shimSources
	env       []string
}

func newShimProject(t *testing.T, framework string, files shimSources, env ...string) *shimProject {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &shimProject{t: t, framework: frameworks[framework], top: top, files: shimSources{}, env: env}
	for name, text := range files {
		p.write(name, text)
	}
	return p
}

func (p *shimProject) write(name, text string) {
	p.files[name] = text
	testkit.Write(p.t, p.top, name, text)
}

type shimResult struct {
	testreport.Report
	outputs []gate.File
	log     string
	exit    int
	err     error
}

func (p *shimProject) run(script string, only ...testreport.Test) shimResult {
	p.t.Helper()
	run := Run{Script: script, Top: p.top, Dir: ".", Scratch: p.t.TempDir(), Only: only}
	prepared := p.framework.Prepare(run)
	out := filepath.Join(run.Scratch, OutputDir)
	err := os.Mkdir(out, 0o755)
	for _, file := range prepared.Files {
		err = errors.Join(err, os.Chmod(testkit.Write(p.t, run.Scratch, file.Path, string(file.Data)), fs.FileMode(file.Mode).Perm()))
	}
	cmd := exec.CommandContext(p.t.Context(), "bash", "-e", "-o", "pipefail", "-c", prepared.Script)
	cmd.Dir = p.top
	cmd.Env = append(os.Environ(), p.env...)
	log, _ := cmd.CombinedOutput()
	result := shimResult{log: string(log), exit: cmd.ProcessState.ExitCode()}
	entries, listErr := os.ReadDir(out)
	for _, entry := range entries {
		data, readErr := os.ReadFile(filepath.Join(out, entry.Name()))
		err = errors.Join(err, readErr)
		result.outputs = append(result.outputs, gate.File{Path: entry.Name(), Data: data})
	}
	if err := errors.Join(err, listErr); err != nil {
		p.t.Fatal(err)
	}
	result.Report, result.err = p.framework.Read(run, result.outputs, p.files)
	return result
}

// outcomes lists ids in order, with a sign before those that failed (-), were skipped (~) or did not load (!).
func outcomes(tests []testreport.Test) string {
	var words []string
	for _, test := range slices.SortedFunc(slices.Values(tests), func(a, b testreport.Test) int { return strings.Compare(a.ID(), b.ID()) }) {
		sign := ""
		switch {
		case test.LoadFailure:
			sign = "!"
		case test.Failed:
			sign = "-"
		case test.Skipped:
			sign = "~"
		}
		words = append(words, sign+test.ID())
	}
	return strings.Join(words, " ")
}

func (p *shimProject) expect(r shimResult, exit int, want string) {
	p.t.Helper()
	if got := outcomes(r.Tests); got != want || r.exit != exit || r.err != nil {
		p.t.Fatalf("got exit %d, error %v and\n%s\nwant exit %d and\n%s\nlog:\n%s", r.exit, r.err, got, exit, want, r.log)
	}
}

func (p *shimProject) find(r shimResult, name string) testreport.Test {
	p.t.Helper()
	at := slices.IndexFunc(r.Tests, func(t testreport.Test) bool { return t.Name == name })
	if at < 0 {
		p.t.Fatalf("no test %s in %s", name, outcomes(r.Tests))
	}
	return r.Tests[at]
}

// expectCanary plants a canary, runs it and takes it out again.
func (p *shimProject) expectCanary(script string, candidate testreport.Test, holds bool) shimResult {
	p.t.Helper()
	canary, err := p.framework.Plant([]testreport.Test{candidate}, p.files, "token")
	if err != nil {
		p.t.Fatal(err)
	}
	for _, file := range canary.Files {
		if strings.Contains(string(file.Data), canary.Mark) {
			p.t.Errorf("%s spells the mark", file.Path)
		}
		defer p.write(file.Path, p.files[file.Path])
		p.write(file.Path, string(file.Data))
	}
	r := p.run(script, canary.Only...)
	held := slices.ContainsFunc(r.Tests, func(t testreport.Test) bool { return t.Failed && strings.Contains(t.Message, canary.Mark) })
	if held != holds || r.err != nil || strings.Contains(outcomes(r.Tests), "!") {
		p.t.Fatalf("canary in %s held: %v, want %v; error %v; %s\n%s", candidate.Name, held, holds, r.err, outcomes(r.Tests), r.log)
	}
	return r
}

// expectCutOff cuts each output short in turn, and expects an error.
func (p *shimProject) expectCutOff(r shimResult) {
	p.t.Helper()
	for i, file := range r.outputs {
		for size := 0; size < len(file.Data) && filepath.Ext(file.Path) != ".call"; size += 7 {
			outputs := slices.Clone(r.outputs)
			outputs[i].Data = file.Data[:size]
			if _, err := p.framework.Read(Run{Top: p.top}, outputs, p.files); err == nil || !strings.Contains(err.Error(), "cut off") && !strings.Contains(err.Error(), "malformed") {
				p.t.Fatalf("%s cut to %d bytes: %v", file.Path, size, err)
			}
		}
	}
	if _, err := p.framework.Read(Run{}, nil, p.files); !errors.Is(err, fs.ErrNotExist) {
		p.t.Errorf("no outputs: %v", err)
	}
}

// fuzzShimReader checks that no output crashes a reader or makes a long message.
func fuzzShimReader(f *testing.F, framework string) {
	f.Fuzz(func(t *testing.T, call, log, end []byte) {
		outputs := []gate.File{{Path: "1.call", Data: call}, {Path: "1.1.log", Data: log}, {Path: "1.end", Data: end}}
		report, _ := frameworks[framework].Read(Run{Top: "/top"}, outputs, shimSources{"go.mod": "module m"})
		for _, test := range report.Tests {
			if len(test.Message) > 2300 {
				t.Errorf("a message of %d bytes", len(test.Message))
			}
		}
	})
}
