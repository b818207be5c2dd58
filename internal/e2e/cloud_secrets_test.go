//go:build linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
)

// hidingPlace is somewhere that some secrets must not be.
type hidingPlace struct {
	name    string
	secrets []string
	read    func(visit func(where string, data []byte))
	plant   func(secret string)
}

func (h hidingPlace) search() (found []string) {
	h.read(func(where string, data []byte) {
		for _, secret := range h.secrets {
			if bytes.Contains(data, []byte(secret)) {
				found = append(found, secret+" in "+where)
			}
		}
	})
	return found
}

// filesSince reads the files below some folders that were written after a time.
func filesSince(since time.Time, dirs ...string) func(func(string, []byte)) {
	return func(visit func(string, []byte)) {
		for _, dir := range dirs {
			_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.Type().IsRegular() {
					return nil
				}
				if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
					data, _ := os.ReadFile(path)
					visit(path, data)
				}
				return nil
			})
		}
	}
}

// writableMemory reads what each process below pid holds, its environment included.
func writableMemory(pid int) func(func(string, []byte)) {
	return func(visit func(string, []byte)) {
		for _, pid := range descendants(pid) {
			memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
			if err != nil {
				continue // it has ended
			}
			for line := range strings.Lines(procFile(pid, "maps")) {
				var from, to int64
				var mode string
				if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); err == nil && strings.HasPrefix(mode, "rw") {
					data := make([]byte, to-from)
					n, _ := memory.ReadAt(data, from)
					visit("the memory of "+commandLine(pid), data[:n])
				}
			}
			memory.Close()
		}
	}
}

// linger starts a command that lasts until the test ends, and waits for its first line.
func linger(t *testing.T, cmd *exec.Cmd) {
	var output lockedBuffer
	input, err := cmd.StdinPipe()
	if cmd.Stdout = &output; err != nil || cmd.Start() != nil {
		t.Fatalf("cannot start %v", cmd)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	eventually(t, patience, "the planted process", func() bool { return output.String() != "" })
}

func TestCloudRunShowsNoSecret(t *testing.T) {
	onEachCloud(t, cloud.Options{}, func(t *testing.T, api *cloud.API) {
		since := time.Now().Add(-time.Second)
		token, secret, modelKey := api.Tokens.Full, "secret-"+rand.Text(), "model-"+rand.Text()
		p := cloudProject(t, api, `gate "g" {
  task = "Wait."
  limits { wall_clock = "15m" }
  model {
    api      = "anthropic"
    base_url = "`+api.URL+`/never-called"
    key_env  = "THE_MODEL_KEY"
  }
  agent {
    secrets = ["THE_SECRET"]
    run     = `+heredoc(traced+`; echo >made; test -n "$THE_SECRET"; env; `+untilReleased)+`
  }
  check "c" { run = "env" }
  policy { allowed_paths = ["made"] }
}`)
		p.Env = append(p.Env, "THE_SECRET="+secret, "THE_MODEL_KEY="+modelKey)
		apply := p.startApply().await("holding")

		machine := api.Machines()[0]
		// The fourth line of the host key holds its private part.
		hostKey := regexp.MustCompile(`PRIVATE KEY-----\\n(?:.{64}\\n){3}(.{64})`).FindStringSubmatch(api.Servers()[0].UserData)[1]
		all := []string{token, secret, modelKey, hostKey}
		folder := func(name, dir string) hidingPlace {
			return hidingPlace{name, append(all, "PRIVATE KEY"), filesSince(since, dir), func(s string) { testkit.Write(t, dir, "planted", s) }}
		}
		var onHost []string
		for _, dir := range []string{"etc", "home", "opt", "root", "run", "tmp", "usr/local/bin", "var", "dev/shm"} {
			onHost = append(onHost, filepath.Join(machine.Root(), dir))
		}
		evidence := folder("the evidence", p.Out)
		places := []hidingPlace{
			folder("the journal", p.stateDir()), evidence, folder("the operator's home", p.Home), folder("the scratch folders", p.Temp),
			folder("the host's logs", machine.Root()+"/var/log"),
			{"the host's files", all[:3], filesSince(since, onHost...), func(s string) { testkit.Write(t, machine.Root(), "root/planted", s) }},
			{"the argument lists", all, func(visit func(string, []byte)) {
				for _, pid := range descendants(os.Getpid()) {
					visit(commandLine(pid), []byte(commandLine(pid)))
				}
			}, func(s string) { linger(t, exec.Command("sh", "-c", "echo; read -r _", s)) }},
			{"the host's memory", []string{token, modelKey}, writableMemory(machine.Pid), func(s string) {
				// The shell ends at once, which leaves its child to the machine's first process.
				cmd := machine.Command("sleep 600 >/dev/null 2>&1 &")
				if cmd.Env = append(cmd.Env, "PLANTED="+s); cmd.Run() != nil {
					t.Fatal("cannot start a process on the host")
				}
			}},
		}
		if len(p.journalEntries()) != 1 {
			t.Fatalf("the journal holds %v", p.journalEntries())
		}
		for _, place := range places {
			if found := place.search(); len(found) > 0 {
				t.Errorf("%s: %q", place.name, found)
			}
		}
		for _, place := range places {
			place.plant(strings.Join(place.secrets, " "))
			found := strings.Join(place.search(), "\n")
			if slices.ContainsFunc(place.secrets, func(s string) bool { return !strings.Contains(found, s+" in ") }) {
				t.Errorf("the search of %s misses a planted copy: it found %q", place.name, found)
			}
		}

		if err := os.Remove(filepath.Join(p.Out, "planted")); err != nil {
			t.Fatal(err)
		}
		releaseMachines(api)
		apply.says("THE_SECRET=").ends()
		if found := evidence.search(); len(found) > 0 || slices.ContainsFunc(all, func(s string) bool { return strings.Contains(apply.Output(), s) }) {
			t.Errorf("in the end the evidence holds %q, and the output is:\n%s", found, apply.Output())
		}
	})
}
