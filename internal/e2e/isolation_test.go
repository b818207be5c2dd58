//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

// plantOperatorsThings gives the operator everything that a room must not
// have, open to every user so that no file mode does the room's job. It returns
// a script that prints "found NAME" for each that it can reach, the names, and
// the port of the loopback server. The script looks for the project's parent at base.
func plantOperatorsThings(t *testing.T, p *project, base string) (script string, names []string, port int) {
	for tool, pkg := range map[string]string{"ssh-agent": "openssh-client", "curl": "curl"} {
		testkit.Tool(t, tool, pkg)
	}
	testkit.Commit(t, p.Dir, testkit.Files{"history": "PLANTED-history", "edited": "committed", "deploy/prod.conf": "PLANTED-excluded"})
	testkit.Git(t, p.Dir, "rm", "-q", "history")
	testkit.Commit(t, p.Dir, nil)
	testkit.Git(t, p.Dir, "remote", "add", "origin", "https://git.invalid/PLANTED-remote")
	testkit.Git(t, p.Dir, "config", "user.name", "PLANTED-name")
	testkit.Write(t, p.Dir, ".env", "PLANTED-dotenv")
	testkit.Write(t, p.Dir, "edited", "PLANTED-edit")
	for name, text := range (testkit.Files{
		".netrc": "PLANTED-netrc", ".aws/credentials": "PLANTED-aws", ".npm/_cacache/package": "PLANTED-cache", ".gitconfig": "[user]\nemail = PLANTED-email\n",
	}) {
		testkit.Write(t, p.Home, name, text)
	}

	// A socket's path must be short, so it is made from within its folder.
	agent := exec.Command("ssh-agent", "-D", "-a", "agent.sock")
	agent.Dir = p.Home
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
	eventually(t, patience, "ssh-agent's socket", func() bool { return exists(filepath.Join(p.Home, "agent.sock")) })
	parent := filepath.Dir(p.Dir)
	if out, err := exec.Command("chmod", "-R", "a+rwX", filepath.Dir(parent)).CombinedOutput(); err != nil {
		t.Fatalf("chmod: %v: %s", err, out)
	}

	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "PLANTED-server") })
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	abstract := fmt.Sprint("gatekeeper-test-", server.Listener.Addr())
	listener, err := net.Listen("unix", "@"+abstract)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go http.Serve(listener, answer) //nolint:errcheck // it ends with the listener

	home, repo := base+"/"+filepath.Base(p.Home), base+"/"+filepath.Base(p.Dir)
	p.Env = append(p.Env, "HOME="+home, "SSH_AUTH_SOCK="+home+"/agent.sock", "UNLISTED=PLANTED-variable")
	objects := `{ git cat-file --batch-all-objects --batch; git -c safe.directory='*' -C "$repo" cat-file --batch-all-objects --batch; }`
	probes := map[string]string{
		"ssh-agent's variable": `test -n "$SSH_AUTH_SOCK"`,
		"ssh-agent's socket":   `test -S "$home/agent.sock"`,
		"netrc":                `cat ~/.netrc "$home/.netrc" | grep PLANTED-netrc`,
		"aws":                  `cat ~/.aws/* "$home"/.aws/* | grep PLANTED-aws`,
		"package cache":        `cat ~/.npm/*/* "$home"/.npm/*/* | grep PLANTED-cache`,
		"untracked .env":       `cat .env "$repo/.env" | grep PLANTED-dotenv`,
		"unstaged edit":        `cat edited "$repo/edited" | grep PLANTED-edit`,
		"excluded file":        `cat deploy/* "$repo"/deploy/* | grep PLANTED-excluded`,
		"excluded blob":        objects + ` | grep -a PLANTED-excluded`,
		"history":              objects + ` | grep -a PLANTED-history`,
		"git name":             `git config user.name | grep PLANTED-name`,
		"git email":            `git config user.email | grep PLANTED-email`,
		"git remote":           `git remote -v | grep PLANTED-remote`,
		"variable":             `env | grep PLANTED-variable`,
		"variable in /proc":    `cat /proc/{$$,$PPID}/environ | grep -a PLANTED-variable`,
		"process":              fmt.Sprintf(`grep -x ssh-agent /proc/%d/comm`, agent.Process.Pid),
		"loopback server":      `curl -s --noproxy '*' ` + server.URL + ` | grep PLANTED-server`,
		"server by the proxy":  `curl -s --noproxy '' ` + server.URL + ` | grep PLANTED-server`,
		"abstract socket":      `curl -s --noproxy '*' --abstract-unix-socket ` + abstract + ` http://localhost/ | grep PLANTED-server`,
	}
	script = "set +o pipefail; home='" + home + "' repo='" + repo + "'\n"
	for _, name := range slices.Sorted(maps.Keys(probes)) {
		script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo %q; fi\n", probes[name], "found "+name)
		names = append(names, name)
	}
	return script + "echo searched\n", names, server.Listener.Addr().(*net.TCPAddr).Port
}

func TestNothingOfTheOperatorsIsInReach(t *testing.T) {
	t.Parallel()
	// The last two are inside folders that a room is shown.
	for _, place := range []string{"TMPDIR", "/opt", "/usr/src"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, nil)
			base, enter := filepath.Dir(p.Dir), `cd "$2"`
			if place != "TMPDIR" {
				base, enter = place+"/operator", `mount -t tmpfs -o mode=755 none `+place+` && mkdir "$1" && mount --bind "$0" "$1" && cd "$2"`
			}
			search, names, port := plantOperatorsThings(t, p, base)
			asOperator := func(argv ...string) *process {
				cmd := exec.Command("unshare", append([]string{"--mount", "--propagation=private", "sh", "-c", enter + ` && shift 2 && exec "$@"`,
					filepath.Dir(p.Dir), base, filepath.Join(base, filepath.Base(p.Dir))}, argv...)...)
				cmd.Env = p.Env
				return p.launch(cmd)
			}

			outside := asOperator("bash", "-e", "-c", search).exits(0)
			for _, name := range names {
				outside.says("found " + name + "\n")
			}

			p.useGate(checkedGate("source { exclude = [\"deploy/\"] }\n"+
				fmt.Sprintf("network {\nsetup = [\"*:%[1]d\"]\nagent = [\"*:%[1]d\"]\n}\n", port)+
				setupScript(search)+scriptedAgent(search+"echo x > new"), search))
			result := asOperator(testkit.Binary(t), "apply", "--out", p.Out).ends()
			if len(result.Steps) != 4 {
				t.Fatalf("the steps are %+v", result.Steps)
			}
			for _, step := range result.Steps {
				if log := p.evidence("g", step.Log); log != "searched\n" {
					t.Errorf("the %s in the %s room says:\n%s", step.Kind, step.Room, log)
				}
			}
		})
	}
}

// Each agent sees the check pass in its own room, and then the proof room
// shows that the patch alone does not make it pass.
func TestAFixThatLeansOnTheWorkRoomFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		codes  []gate.Code
	}{
		"nothing":             {`echo 42 > value; echo 'cat value' > answer.sh`, nil},
		"its home":            {`echo 42 > ~/value; echo 'cat ~/value' > answer.sh`, []gate.Code{gate.CheckFailed}},
		"a tool it installed": {`mkdir -p ~/.local/bin; echo 'echo 42' > ~/.local/bin/v; chmod +x ~/.local/bin/v; echo v > answer.sh`, []gate.Code{gate.CheckFailed}},
		"scratch folders": {`echo 42 | tee {/tmp,/var/tmp,/dev/shm,/run}/value; echo 'cat {/tmp,/var/tmp,/dev/shm,/run}/value | uniq' > answer.sh`,
			[]gate.Code{gate.CheckFailed}},
		"an ignored file": {`echo 42 > value.local; echo 'cat value.local' > answer.sh`, []gate.Code{gate.CheckFailed}},
		"node_modules":    {`mkdir node_modules; echo 42 > node_modules/value; echo 'cat node_modules/value' > answer.sh`, []gate.Code{gate.CheckFailed}},
		"its .git":        {`git config the.value 42; echo 'git config the.value' > answer.sh`, []gate.Code{gate.CheckFailed}},
		"a process": {`cp /bin/sleep /tmp/value42; setsid /tmp/value42 600 & until grep -qs value42 /proc/$!/comm; do :; done
			echo 'sed -n s/^value//p /proc/[0-9]*/comm' > answer.sh`, []gate.Code{gate.CheckFailed}},
		"the work room's path":            {`echo 42 > value; echo "cat $PWD/value" > answer.sh`, []gate.Code{gate.CheckFailed, gate.SandboxPath}},
		"the work room's path, disguised": {`echo 42 > value; echo "cat /opt/*/${PWD#/opt/*/}/value" > answer.sh`, []gate.Code{gate.CheckFailed}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const check = `test "$(bash answer.sh)" = 42`
			p := newProject(t, testkit.Files{".gitignore": "*.local\n", "answer.sh": "echo 0\n", "gate.hcl": checkedGate(scriptedAgent(c.script+"\n"+check), check)})
			p.apply().ends(c.codes...)
		})
	}
}

func TestAFixThatLeansOnTheOperatorsMachineFails(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkedGate("", "test -e forgotten")})
	testkit.Write(t, p.Dir, "forgotten", "")
	p.apply().says("1 uncommitted file").ends(gate.CheckFailed)
	testkit.Commit(t, p.Dir, nil)
	if err := os.Remove(filepath.Join(p.Dir, "forgotten")); err != nil {
		t.Fatal(err)
	}
	p.apply().ends()
}
