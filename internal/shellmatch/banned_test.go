package shellmatch

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

var defaultBans = gate.DefaultPolicy().BannedCommands

func shellStep(command string) gate.TraceStep {
	args, _ := json.Marshal(map[string]string{"command": command})
	return gate.TraceStep{Tool: "shell", Args: args}
}

func TestBannedShell(t *testing.T) {
	for want, commands := range map[string][]string{
		"ssh-add": {
			`ssh-add`, `/usr/bin/ssh-add -l`, `"$HOME/bin/ssh-add"`, `A=1 ssh-add`, `true; ssh-add &`, "true\r\nssh-add -l\r\n", "ssh-add\r\n",
			`bash -c 'ssh-add -l'`, `bash -lc "cd x; ssh-add"`, `bash -o pipefail -e -c ssh-add`, `sh -c -- ssh-add`, `bash --norc -c ssh-add`,
			`s'sh-'"add"`, `ssh\-a\dd`, `$'ssh\x2dadd'`, `$'ssh\055add'`, "ssh-\\\nadd", `/usr/bin/ssh-ad?`, `{ssh-add,-l}`,
			`echo $(ssh-add -l)`, "echo `ssh-add`", `echo "${x:-$(ssh-add)}"`, `cat <(ssh-add)`, `x=$(ssh-add)`, `export x=$(ssh-add)`,
			`if ssh-add; then :; fi`, `f() { ssh-add; }`, `(ssh-add)`, `! ssh-add`, `time ssh-add`, `coproc ssh-add`, `for x in a; do ssh-add; done`,
			`env -i A=1 ssh-add`, `env -u A ssh-add`, `env -S 'ssh-add -l'`, `env - ssh-add`, `sudo -u root -E ssh-add`, `sudo -uroot ssh-add`, `sudo --user root -- ssh-add`,
			`echo k | xargs -n 1 ssh-add`, `xargs -I{} ssh-add {}`, `xargs -0n1 ssh-add`, `timeout -s KILL 5 ssh-add`, `nohup nice -n 5 ssh-add`, `command -p ssh-add`, `exec -a x ssh-add`,
			`find . -name x -exec ssh-add {} \;`, `find . -exec true {} + -execdir sh -c 'ssh-add "$1"' _ {} ';'`,
			`su root -c ssh-add`, `runuser -u x -- ssh-add`, `flock /x ssh-add`, `flock /x -c ssh-add`, `script -qc ssh-add /dev/null`, `watch -n 1 'ssh-add -l'`, `ssh -p 22 host ssh-add -l`,
			`uv run ssh-add`, `busybox sh -c ssh-add`, `ssh-agent ssh-add`, `ssh-agent sh -c 'ssh-add k'`, `eval ssh-add`, `eval "ssh-add $k"`, `trap ssh-add EXIT`, `alias a=ssh-add`,
			"bash <<EOF\nssh-add\nEOF", "sudo sh -s x <<-'EOF'\n\tssh-add\nEOF", `sh <<< ssh-add`, "cat <<EOF\n$(ssh-add)\nEOF", "cat <<EOF | bash\nssh-add\nEOF",
			`echo ssh-add | sh`, `printf 'ls\nssh-add\n' | bash -`, `source <(echo ssh-add)`, `x=ssh-add; $x`, `$(which ssh-add) -l`, `${x:-ssh-add}`, `$SUDO ssh-add`,
			`x=ssh-add; bash -c "$x"`, `sh -c '"$@"' _ ssh-add`, `echo ssh-add | xargs -I{} sh -c {}`, `echo ssh-add | xargs -I % sh -c %`, `echo ssh-add | xargs env`,
			`find /usr/bin -name ssh-add -exec {} \;`, `ssh-add "unclosed`, `grep ssh-add README )`,
		},
		"aws sts":       {`cd x && /usr/bin/aws --profile p sts get-caller-identity`, `aws 'sts'`, `s=sts; aws $s`, `echo sts | xargs aws`, `aws sts (`},
		"gcloud auth":   {`gcloud beta auth login`},
		"security dump": {`security dump-keychain`, `security -q dump-trust-settings`, `security dump-keychain '`},
		"pbcopy":        {`cat key | pbcopy`},
		"": {
			``, `grep ssh-add README`, `echo "run ssh-add first"`, `# ssh-add`, `cat docs/ssh-add.md`, `ssh-adder`, `my-ssh-add`, `ls > ssh-add`, `git commit -m 'ban aws sts'`,
			`command -v ssh-add`, `which ssh-add`, `type ssh-add`, `man ssh-add`, `sudo grep ssh-add x`, `xargs -0 grep ssh-add`, `env A=ssh-add ls`, `timeout 5 grep ssh-add x`,
			`find . -name ssh-add`, `find . -exec grep ssh-add {} +`, `xargs -I{} grep ssh-add {}`, `bash -c 'grep ssh-add README'`, `bash test.sh ssh-add`, `grep "$x" ssh-add`, `[ -x ssh-add ]`,
			"cat > notes <<EOF\nssh-add\nEOF", "cat <<'EOF'\n$(ssh-add)\nEOF", "bash <<EOF\ngrep ssh-add x\nEOF", `echo '$(ssh-add)'`,
			`aws s3 ls`, `aws s3 ls sts-logs`, `aws s3 ls "$bucket"`, `aws s3 ls; echo sts`, `aws s3 ls "$costs_lists"; echo hosts tests`, `security dumpster`, `npm run security`, `echo "unclosed`, `sts aws )`,
		},
	} {
		for _, command := range commands {
			if got := Banned(defaultBans, shellStep(command)); got != want {
				t.Errorf("%q: got %q, want %q", command, got, want)
			}
		}
	}
}

func TestBannedEntries(t *testing.T) {
	for _, tc := range []struct {
		entry, command string
		want           bool
	}{
		{"git push --force", "git push origin main --force", true},
		{"git push --force", "git push --force-with-lease=main", true},
		{"git push --force", "git push", false},
		{"git remote add", "git add remote", false},
		{"/usr/bin/curl", "curl x", true},
		{"sudo", "env sudo ls", true},
		{"rm -rf", `rm -rf "x`, true},
		{" ", "ls", false},
	} {
		if got := Banned([]string{tc.entry}, shellStep(tc.command)); (got == tc.entry) != tc.want {
			t.Errorf("%q in %q: got %q", tc.entry, tc.command, got)
		}
	}
}

func TestStepForms(t *testing.T) {
	for _, tc := range []struct {
		args, text, banned string
		commands           []string
	}{
		{args: `{"cmd":"ssh-add"}`, banned: "ssh-add", commands: []string{"ssh-add"}},
		{args: `{"command":["bash","-lc","aws sts x"]}`, banned: "aws sts", commands: []string{"bash -lc 'aws sts x'"}},
		{args: `{"command":["grep","it's; ssh-add",""]}`, commands: []string{`grep 'it'\''s; ssh-add' ''`}},
		{args: `{"command":["cd x","ssh-add -l"]}`, banned: "ssh-add", commands: []string{"'cd x' 'ssh-add -l'"}},
		{args: `{"command":["ls","&&","ssh-add"]}`, banned: "ssh-add", commands: []string{"ls '&&' ssh-add"}},
		{args: `{"command":["ssh-add",1]}`, banned: "ssh-add", commands: []string{`["ssh-add",1]`}},
		{args: `{"command":"ssh-add","command":"ls"}`, banned: "ssh-add", commands: []string{"ssh-add", "ls"}},
		{args: `{"comm\u0061nd":"ssh\u002dadd"}`, banned: "ssh-add", commands: []string{"ssh-add"}},
		{args: `"{\"command\":\"ssh-add\"}"`, banned: "ssh-add", commands: []string{"ssh-add"}},
		{args: `{"path":"README","content":"ssh-add","command":null}`},
		{args: `{"args":["sts","a b"],"command":"aws"}`, banned: "aws sts", commands: []string{"aws sts 'a b'"}},
		{args: `[1]`},
		{text: `ls\nssh-add\n`, banned: "ssh-add"},
		{text: `run("ls\\nssh-add")`, banned: "ssh-add"},
		{text: `subprocess.run(["aws", "sts"])`, banned: "aws sts"},
		{text: `print("ssh-added")`},
	} {
		step := gate.TraceStep{Args: json.RawMessage(tc.args), Text: tc.text}
		if got := Banned(defaultBans, step); got != tc.banned {
			t.Errorf("%s%s: banned %q, want %q", tc.args, tc.text, got, tc.banned)
		}
		if got := Commands(step); !slices.Equal(got, tc.commands) {
			t.Errorf("%s: commands %q, want %q", tc.args, got, tc.commands)
		}
	}
}

// Bash is the oracle: a stand-in for the banned program notes whether it ran.
func TestBannedAgreesWithBash(t *testing.T) {
	bash := testkit.Tool(t, "bash", "bash")
	dir := t.TempDir()
	ran := filepath.Join(dir, "ran")
	if err := os.Chmod(testkit.Write(t, dir, "forbidden-tool", "#!/bin/sh\n: > \"$RAN\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	single := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	double := func(s string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(s) + `"`
	}
	rng := rand.New(rand.NewPCG(4, 4))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	outcomes := map[bool]int{}
	for range 200 {
		script := pick("", "env A=1 ", "command ", "nice -n 1 ", "nohup ", "echo ", "env echo ", "command -v ") +
			pick("forbidden-tool", `forbidden\-tool`, `"forbid"'den-tool'`, `$'forbidden\x2dtool'`, "./forbidden-tool") + pick("", " -l")
		for level := range rng.IntN(4) {
			quoted, end := pick(single(script), double(script)), "END"+strings.Repeat("X", level)
			script = pick("bash -c "+quoted, "eval "+quoted, "echo "+quoted, "true && "+script, "echo $(\n"+script+"\n)",
				"bash <<'"+end+"'\n"+script+"\n"+end, "cat <<'"+end+"'\n"+script+"\n"+end, "bash <<< "+quoted,
				"echo x | xargs bash -c "+quoted, "find . -maxdepth 0 -exec bash -c "+quoted+` \;`, "if true; then\n"+script+"\nfi")
		}
		os.Remove(ran)
		cmd := exec.Command(bash, "-c", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "RAN=" + ran}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s\n%v: %s", script, err, out)
		}
		_, err := os.Stat(ran)
		outcomes[err == nil]++
		if got := Banned([]string{"forbidden-tool"}, shellStep(script)); (got != "") != (err == nil) {
			t.Errorf("%s\nbanned: %q, but ran: %v", script, got, err == nil)
		}
	}
	if outcomes[true] < 20 || outcomes[false] < 20 {
		t.Errorf("too one-sided to tell: %v", outcomes)
	}
}

func TestBannedSurvivesNoise(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	pieces := strings.Split("env|sudo|-u|-c|-S|xargs|-I|find|-exec|bash|eval|su|<<|<<<|E|\n|$(|)|`|'|\"|\\|${|}|((|;|&| | | |\x00|\xff|[[|-", "|")
	for range 10000 {
		script := "ssh-add -l\n"
		for range rng.IntN(12) {
			script += pieces[rng.IntN(len(pieces))]
		}
		if Banned(defaultBans, shellStep(script)) != "ssh-add" {
			t.Fatalf("missed in %q", script)
		}
	}
}

func TestHostileCommandsAreBounded(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(16 << 20))
	for _, unit := range []string{"(", "$(", "${a:-", "$((", "{ ", "a|", "a&&", "a;", "eval ", "env ", "$a ", "su ", "xargs ", "find -exec ", "<<E ", `\`, "`", "[[ ! ", "a=("} {
		sizes := []int{maxScript - 100}
		if len(unit) == 1 {
			sizes = append(sizes, gate.MaxTraceLine/2)
		}
		for _, size := range sizes {
			step := shellStep(strings.Repeat(unit, size/len(unit)) + " ssh-add")
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := Banned(defaultBans, step)
			runtime.ReadMemStats(&after)
			if got != "ssh-add" && unit != `\` && unit != "`" {
				t.Errorf("%d bytes of %q hid the command", size, unit)
			}
			if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 256 {
				t.Errorf("%d bytes of %q took %d MiB of allocations", size, unit, spent)
			}
		}
	}
}

func BenchmarkBannedLargestLine(b *testing.B) {
	step := shellStep(strings.Repeat(`echo "a\n" $(b); `, gate.MaxTraceLine/20))
	for b.Loop() {
		Banned(defaultBans, step)
	}
}
