//go:build linux

package runner

import (
	"bytes"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testkit"
)

func TestReportsAreThoseThatTheCommandWrote(t *testing.T) {
	t.Parallel()
	r := newHost(t, "").open("tester", "app[1]", testkit.Files{"app[1]/pom.xml": "ours", "app[1]/r/fixture.xml": "ours"})
	for _, c := range []struct{ before, report, script, want, problem string }{
		{"echo old >a.xml", "a.xml", "[ ! -e a.xml ]", "", ""},
		{"", "../a.xml", "echo 1 >../a.xml", "../a.xml=1", ""},
		{"echo old >r/old.xml", "**/*.xml", "[ ! -e r/old.xml ]; cat pom.xml r/fixture.xml; mkdir r/s; echo 1 >a.xml; echo 2 >r/s/b.xml", "a.xml=1 r/s/b.xml=2", ""},
		{"", "r/*.xml", "echo 1 >r/fixture.xml; mkdir r/s; echo 2 >r/s/b.xml", "r/fixture.xml=1", ""},
		{"echo kept >a1.xml; echo old >'a[1].xml'", "a[1].xml", "cat a1.xml", "", ""},
		{"", "a[1].xml", "echo 1 >a1.xml; echo 2 >'a[1].xml'", "a[1].xml=2", ""},
		{"", "**/*.xml", "mkfifo a.xml; ln -s pom.xml b.xml; ln -s . loop; ln -s / root; mkdir c.xml", "", ""},
		{"", "a.xml", "mkfifo a.xml", "", "not a regular file"},
		{"", "a.xml", "ln -s /etc/passwd a.xml", "", "escapes"},
		{"", "*.xml", "echo >a.xml; chmod 0 a.xml", "", "permission denied"},
		{"", "*.xml", "truncate -s 17M a.xml b.xml", "", "limit of 32 MiB"},
		{"", "**/*.xml", "mkdir -p $(printf 'd/%.0s' {1..1100})", "", "limit of 1000 nested"},
		{"mv ../.git ../git", "**/*.xml", "mv ../git ../.git; cat pom.xml", "", ""},
	} {
		r.sh("rm -rf d; git clean -fdq ..; git checkout -q .; " + c.before)
		exit, _ := r.run(wire.Exec{Report: c.report, Script: c.script})
		if listOutputs(exit) != c.want || !strings.Contains(exit.OutputProblem, c.problem) || (c.problem == "") != (exit.OutputProblem == "") {
			t.Errorf("%+v: got %.100q and the problem %q", c, listOutputs(exit), exit.OutputProblem)
		}
	}
}

func TestScratchIsFreshAndItsOutFolderComesBack(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"a": ""})
	scratch := &wire.Scratch{Files: []gate.File{{Path: "bin/tool", Mode: gate.ModeExecutable, Data: []byte("#!/bin/sh\necho ran")}}}
	inScratch := func(script string) wire.Exit {
		exit, _ := r.run(wire.Exec{Scratch: scratch, Script: "cd " + wire.ScratchDir + `; [ "$(echo * out/*)" = "bin out out/*" ]; [ -O . ]; ` + script})
		return exit
	}
	exit := inScratch("mkdir out/d; bin/tool >out/d/a; touch out/empty left; mkfifo out/pipe; ln -s /etc out/link; chmod 500 .")
	if got := listOutputs(exit); got != "d/a=ran empty=" || exit.OutputProblem != "" {
		t.Errorf("got %q and the problem %q", got, exit.OutputProblem)
	}
	if left := r.sh("ls -A " + wire.ScratchDir); left != "" {
		t.Errorf("a later command finds %q", left)
	}
	if exit = inScratch("rmdir out; ln -s bin out"); len(exit.Outputs) > 0 {
		t.Errorf("a link was followed: %s", listOutputs(exit))
	}
	if exit = inScratch("echo >out/a; truncate -s 128M out/b"); len(exit.Outputs) > 0 || !strings.Contains(exit.OutputProblem, "128 MiB") {
		t.Errorf("got %d files and the problem %q", len(exit.Outputs), exit.OutputProblem)
	}
	exit = inScratch("seq 300000 | tee out/a >out/b")
	if want := []byte(r.sh("seq 300000")); len(exit.Outputs) != 2 || !bytes.Equal(exit.Outputs[0].Data, want) || !bytes.Equal(exit.Outputs[1].Data, want) {
		t.Errorf("files of several parts did not come back: %d files, %q", len(exit.Outputs), exit.OutputProblem)
	}
}

func TestTheControllerDoesNotTrustTheSizesOfParts(t *testing.T) {
	for _, part := range []wire.FilePart{{Path: "a", Size: 1 << 40}, {Path: "a", Size: -1}, {Path: "a", Data: []byte("x")}, {Data: []byte("x")}} {
		var files outputs
		files.add(part)
		if exit := files.complete(wire.Exit{}); exit.OutputProblem == "" || exit.Outputs != nil {
			t.Errorf("%+v: got %+v", part, exit)
		}
	}
}
