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

// jsModules returns a node_modules folder that holds the runners. "make test-js"
// names one with other versions and more tools.
func jsModules(t *testing.T) string {
	t.Helper()
	if dir := os.Getenv("GATEKEEPER_NODE_MODULES"); dir != "" {
		return dir
	}
	return testkit.NodeModules(t)
}

// jsFiles is a checkout.
type jsFiles testkit.Files

func (f jsFiles) Paths() []string { return slices.Sorted(maps.Keys(f)) }

func (f jsFiles) Read(paths []string) (files []gate.File, _ error) {
	for _, p := range paths {
		files = append(files, gate.File{Path: p, Mode: gate.ModeFile, Data: []byte(f[p])})
	}
	return files, nil
}

func (f jsFiles) with(path, text string) jsFiles {
	changed := maps.Clone(f)
	changed[path] = text
	return changed
}

type jsOutcome struct {
	testreport.Report
	err    error
	log    string
	failed bool // the command's exit code
}

// jsRun runs a command in a new checkout, with the real runner.
func jsRun(t *testing.T, framework, script string, files jsFiles, only ...testreport.Test) jsOutcome {
	t.Helper()
	modules := jsModules(t)
	root := t.TempDir()
	run := Run{Script: script, Top: filepath.Join(root, "a café"), Scratch: filepath.Join(root, "the scratch"), Only: only}
	for name, text := range files {
		testkit.Write(t, run.Top, name, text)
	}
	err := errors.Join(os.MkdirAll(filepath.Join(run.Scratch, OutputDir), 0o755), os.Symlink(modules, filepath.Join(root, "node_modules")))
	prepared := frameworks[framework].Prepare(run)
	for _, file := range prepared.Files {
		testkit.Write(t, run.Scratch, file.Path, string(file.Data))
		err = errors.Join(err, os.Chmod(filepath.Join(run.Scratch, file.Path), fs.FileMode(file.Mode).Perm()))
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", prepared.Script)
	cmd.Dir = run.Top
	cmd.Env = []string{"HOME=" + root, "TMPDIR=" + root, "npm_config_update_notifier=false", "PATH=" + filepath.Join(modules, ".bin") + ":" + os.Getenv("PATH")}
	log, exit := cmd.CombinedOutput()
	names, _ := filepath.Glob(filepath.Join(run.Scratch, OutputDir, "*"))
	var outputs []gate.File
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, gate.File{Path: filepath.Base(name), Data: data})
	}
	report, err := frameworks[framework].Read(run, outputs, files)
	return jsOutcome{report, err, string(log), exit != nil}
}

// want compares the report with lines such as "passed a.test.js.one".
func (o jsOutcome) want(t *testing.T, lines ...string) {
	t.Helper()
	var got []string
	for _, test := range o.Tests {
		switch {
		case test.LoadFailure:
			got = append(got, "unloaded "+test.ID())
		case test.Failed:
			got = append(got, "failed "+test.ID())
		case test.Skipped:
			got = append(got, "skipped "+test.ID())
		default:
			got = append(got, "passed "+test.ID())
		}
	}
	slices.Sort(got)
	slices.Sort(lines)
	if o.err != nil || !slices.Equal(got, lines) {
		t.Errorf("error: %v\ngot:\n%s\nwant:\n%s\nlog:\n%s", o.err, strings.Join(got, "\n"), strings.Join(lines, "\n"), o.log)
	}
}

func (o jsOutcome) marked(c Canary) bool {
	return slices.ContainsFunc(o.Tests, func(t testreport.Test) bool { return t.Failed && strings.Contains(t.Message, c.Mark) })
}

// jsPlant returns the checkout with a canary in or beside one test.
func jsPlant(t *testing.T, framework string, files jsFiles, file, name string) (jsFiles, Canary) {
	t.Helper()
	c, err := frameworks[framework].Plant([]testreport.Test{jsTest(file, name)}, files, "token")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range c.Files {
		if strings.Contains(string(f.Data), c.Mark) {
			t.Errorf("%s spells out the mark", f.Path)
		}
		files = files.with(f.Path, string(f.Data))
	}
	return files, c
}
