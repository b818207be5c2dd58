//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

const shellGate = `
gate "g" {
  limits { wall_clock = "5m" }
  check "c" {
    run     = "true"
    secrets = ["TOKEN"]
  }
}`

// givesAShell is part of the conformance suite.
func (h target) givesAShell(t *testing.T) {
	p := h.project(t, shellGate, nil)
	p.Env = append(p.Env, "TOKEN=quiet-secret")
	term := p.inTerminal("shell").shows("proof:")

	// The left arrow, Ctrl-A and the up arrow.
	term.press("echo $((6*))\x1b[D\x1b[D7\r").shows("42\r\n").shows("proof:")
	term.press("$((40+3))\x01echo \r").shows("43\r\n").shows("proof:")
	term.press("\x1b[A\r").shows("43\r\n").shows("proof:")
	// A letter with which a secret starts is echoed at once, and the secret is still masked.
	term.press("q").shows("q").press("\x15echo \"<$TOKEN>\"\r").shows("<***>")

	// The terminal is the only one in the room's /dev/pts, and on another device than the operator's.
	ours, err := term.device.Stat()
	term.must(err)
	term.press(fmt.Sprintf("[ -O /dev/stdin ] && [ $(stat -Lc %%d /dev/stdin) != %d ] && echo $TERM /dev/pts/*\r", ours.Sys().(*syscall.Stat_t).Dev))
	term.shows("xterm /dev/pts/0 /dev/pts/ptmx\r\n")

	term.press("stty size\r").shows("24 80\r\n")
	term.resize(31, 113)
	term.press("until [ \"$(stty size)\" = '31 113' ]; do sleep 0.05; done; echo resized $((1+1))\r").shows("resized 2")

	term.press("bash -c 'echo now $((1+1)); exec sleep 600'\r").shows("now 2").press("\x03").shows("proof:")
	term.press("echo code $?\r").shows("code 130")

	term.press("sleep 600 & exit 7\r").exits(7)
	term.isRestored()
	if left := h.Left(p); len(left) > 0 || exists(filepath.Join(p.Dir, ".gatekeeper")) {
		t.Errorf("evidence was written, or this is left: %q", left)
	}

	term = p.inTerminal("shell").shows("proof:").press("setsid sleep 600 & echo now $((1+1))\r").shows("now 2")
	if len(h.Left(p)) == 0 {
		t.Fatal("the open room cannot be seen, so its removal would prove nothing")
	}
	term.signal(syscall.SIGKILL).wait()
	eventually(t, time.Minute, "the killed shell's host to be clean", func() bool { return len(h.Left(p)) == 0 })
}

func shellProject(t *testing.T) *project {
	p := localTarget.project(t, shellGate, nil)
	p.Env = append(p.Env, "TOKEN=quiet-secret")
	return p
}

func TestShellRunsACommand(t *testing.T) {
	t.Parallel()
	t.Run("without a terminal", func(t *testing.T) {
		p := shellProject(t)
		input := strings.Repeat("\x00\x03\x04\r\n\xff", 500_000)
		cmd := p.command("shell", "--", "bash", "-c", `test ! -t 0 && cat; echo "$1 $TOKEN" >&2; exit 9`, "-", "it's $HOME")
		cmd.Stdin = strings.NewReader(input)
		r := p.launch(cmd).wait()
		if r.Exit != 9 || r.Stdout.String() != input || !strings.Contains(r.Stderr.String(), "it's $HOME ***\n") {
			t.Errorf("exit %d, %d of %d bytes came back, and the standard error is:\n%s", r.Exit, len(r.Stdout.String()), len(input), r.Stderr.String())
		}
		p.run("shell", "--", "no-such-program").exits(127)

		cmd = p.command("shell")
		cmd.Stdin = strings.NewReader("echo $((6*7))\nexit 5\n")
		p.launch(cmd).exits(5).says("42\n")
	})
	t.Run("with a terminal", func(t *testing.T) {
		term := shellProject(t).inTerminal("shell", "--", "bash", "-c", `test -t 0 && read -p "name? " && seq 20000 && echo "hello $REPLY"; exit 4`)
		term.shows("name? ").press("Zoë\x7fe\r").shows("20000\r\nhello Zoe\r\n").exits(4)
		term.isRestored()
	})
	t.Run("the first SIGINT is the command's", func(t *testing.T) {
		p := shellProject(t)
		r := p.start("shell", "--", "bash", "-c", `trap 'echo caught' INT; echo ready; for n in 1 2; do sleep 600 & wait || true; done`)
		r.await("ready").signal(syscall.SIGINT).await("caught").signal(syscall.SIGINT).exits(2).says("interrupted")
	})
}

func TestShellThatIsCutShort(t *testing.T) {
	t.Parallel()
	isClean := func(p *project) {
		if left := p.scratchFolders(); len(left) > 0 {
			p.t.Errorf("left behind: %q", left)
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			p := shellProject(t)
			term := p.inTerminal("shell").shows("proof:")
			if term.currentModes() == term.modes {
				t.Error("the terminal is not in raw mode")
			}
			term.signal(signal).exits(2).says("interrupted")
			term.isRestored()
			isClean(p)
		})
	}
	t.Run("nobody reads", func(t *testing.T) {
		p := shellProject(t)
		from, to, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer from.Close()
		defer to.Close()
		cmd := p.command("shell", "--", "yes")
		cmd.Stdout = to
		r := p.launch(cmd)
		if _, err := from.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		r.signal(syscall.SIGTERM).exits(2)
		isClean(p)
	})
	t.Run("wall clock", func(t *testing.T) {
		p := localTarget.project(t, strings.Replace(shellGate, "5m", "2s", 1), nil)
		p.Env = append(p.Env, "TOKEN=quiet-secret")
		p.run("shell", "--", "sleep", "600").exits(2).says("the wall clock of 2s ran out")
		isClean(p)
	})
}

func TestShellOpensEachRoomAsTheGateWould(t *testing.T) {
	t.Parallel()
	p := localTarget.project(t, `
gate "g" {
  task = "the task"
  limits { wall_clock = "5m" }
  policy { allowed_paths = ["src"] }
  model { api = "anthropic" }
  setup "broken" { run = "echo no such package; exit 3" }
  setup "later" { run = "echo LATER=ran >>$GATE_ENV" }
  agent {
    preset  = "claude-code"
    secrets = ["AGENTS"]
  }
  tests "t" {
    framework = "junit"
    run       = "true"
    junit     = "report.xml"
    paths     = ["hidden.sh"]
    hidden    = ["hidden.sh"]
    secrets   = ["CHECKS"]
  }
}
gate "other" {
  limits { wall_clock = "5m" }
  check "c" { run = "true" }
}`, testkit.Files{"hidden.sh": "true\n"})
	const look = `echo "$PWD $LATER <${AGENTS:+agent}${CHECKS:+checks}> $(ls hidden.sh 2>/dev/null) $(cat "${TASK_PATH:-/dev/null}")."`
	p.run("shell", "--", "true").exits(2).says("choose with --gate among", "other")
	p.run("shell", "--gate", "g", "--", "true").exits(2).says("not set, or empty: CHECKS")
	p.Env = append(p.Env, "AGENTS=first-secret", "CHECKS=second-secret")
	p.run("shell", "--gate", "g", "--", "bash", "-c", look).exits(0).says("/proof/src ran <checks> hidden.sh .", "Failed: setup broken", "no such package")
	p.run("shell", "--gate", "g", "--room", "work", "--", "bash", "-c", look).exits(0).says("/work/src ran <agent>  the task.")
	p.run("shell", "--gate", "g", "--room", "base").exits(2).says("work or proof")
	p.run("shell", "--gate", "g", "--allow", "X").exits(2).says("only with evidence")
	p.run("shell", "make", "test").exits(2).says("put -- before a command")
}

func TestAFailureSummaryLeadsToItsRoom(t *testing.T) {
	t.Parallel()
	const look = `echo "$PWD $(cat answer) <${TOKEN:+token}> $(own-tool 2>/dev/null)."`
	for _, c := range []struct {
		name, agent, red string
		reason           gate.Code
		want             string
	}{
		{"check", "echo wrong >answer", "false", gate.CheckFailed, "/proof/src wrong <token> here."},
		{"agent", "echo half >answer; exit 1", "false", gate.AgentFailed, "/work/src half <> here."},
		{"red run", "true", "true", gate.NotRed, "/work/src old <> here."},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, testkit.Files{"answer": "old\n", "gate.hcl": fmt.Sprintf(`
variable "tool" {}
host "local" "mine" { tools = [var.tool] }
gate "g" {
  task = "answer"
  limits { wall_clock = "5m" }
  policy { allowed_paths = ["answer"] }
  agent {
    run = %s
  }
  check "c" {
    run        = %q
    red_before = true
    secrets    = ["TOKEN"]
  }
}`, heredoc(traced+"\n"+c.agent), c.red)})
			bin := t.TempDir()
			if err := os.WriteFile(filepath.Join(bin, "own-tool"), []byte("#!/bin/sh\necho here\n"), 0o755); err != nil {
				t.Fatal(err)
			}
			p.Env = append(p.Env, "TOKEN=quiet-secret", "PATH="+bin+":"+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"))
			project := p.Dir
			p.Dir = p.Home // From outside the repository, the command must name that too.
			r := p.apply(project, "--var", "tool=own-tool")
			r.ends(c.reason)
			printed := regexp.MustCompile(`gatekeeper shell .*`).FindString(r.Output())
			if printed == "" {
				t.Fatalf("no shell command in:\n%s", r.Output())
			}
			cmd := p.command()
			cmd.Path = "/bin/bash"
			cmd.Args = []string{"bash", "-c", printed + ` -- bash -c "$0"`, look}
			p.launch(cmd).exits(0).says(c.want)
			for _, file := range []string{"summary.md", "RECEIPT.txt", "report.html"} {
				if !strings.Contains(p.evidence("g", file), "gatekeeper shell EVIDENCE") {
					t.Errorf("%s has no shell command", file)
				}
			}
			if c.reason != gate.CheckFailed {
				return
			}

			// The evidence alone chooses neither the host nor a secret.
			p.run("shell", p.Out, "--repo", project, "--no-patch", "--", "bash", "-c", look).exits(0).says("/proof/src old <> .", "goes without TOKEN")
			if err := os.WriteFile(filepath.Join(p.Out, "g", "patch.diff"), nil, 0o644); err != nil {
				t.Fatal(err)
			}
			p.run("shell", p.Out, "--repo", project, "--", "true").exits(2).says("patch.diff")
		})
	}
}
