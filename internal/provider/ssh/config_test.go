package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

const passSocket = `import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=1), [b"x"], [connection.fileno()])
`

// TestWhereSSHLogsInSoDoesGatekeeper gives each configuration to both.
func TestWhereSSHLogsInSoDoesGatekeeper(t *testing.T) {
	t.Parallel()
	command, python := testkit.Tool(t, "ssh", "openssh-client"), testkit.Tool(t, "python3", "python3")
	h, o, other := sshhost.Start(t, sshhost.AsRoot), newOperator(t), sshhost.NewKey(t)
	h.Must(t, `echo open:x:4321:4321::/tmp:/bin/sh >>/etc/passwd; echo open:::::::: >>/etc/shadow
		sed -i 's/^AuthenticationMethods.*/PermitEmptyPasswords yes/' /etc/ssh/sshd_config; /usr/sbin/sshd -t; kill -HUP $(pgrep -P 1 -x sshd)
		until [ "$(grep -c listening /var/log/sshd.log)" = 2 ]; do sleep 0.02; done`)
	if err := os.Chmod(o.write("keys/box.key", h.Key.PEM), 0o600); err != nil {
		t.Fatal(err)
	}
	portless := h.Config.Address + " " + h.HostKey.Line + "\n"
	files := func(name, text string) string { return fmt.Sprintf("UserKnownHostsFile %q\n", o.write(name, text)) }
	unknown := files("empty", "")
	for name, c := range map[string]struct{ config, refusal string }{
		"variables and tokens in a path": {config: `IdentityFile "${HOME}/keys/%k.key"` + "\nUser root"},
		"tokens in ProxyJump":            {config: "ProxyJump %r@jump"},
		"ProxyUseFdpass":                 {config: fmt.Sprintf("ProxyUseFdpass yes\nProxyCommand %s '%s' %%h %%p", python, o.write("pass.py", passSocket))},
		"no socket is passed":            {"ProxyUseFdpass yes\nProxyCommand sh -c 'echo no route >&2'", "no route"},
		"KnownHostsCommand":              {config: unknown + fmt.Sprintf("KnownHostsCommand /bin/grep -F %%H '%s'", o.write("listed", knownLine(h)))},
		"it is shown the key":            {config: unknown + `KnownHostsCommand /bin/sh -c 'test $0 = ORDER || echo "$@"' %I %H %t %K`},
		"it knows another key":           {unknown + "KnownHostsCommand /bin/echo %H " + other.Line, "has changed"},
		"it fails":                       {"KnownHostsCommand /bin/sh -c 'echo no vault >&2; exit 1'", "no vault"},
		"a line without the port":        {config: files("portless", portless)},
		"another key without the port":   {files("wrong", h.Config.Address+" "+other.Line), "is not known"},
		"the port's own line wins":       {files("both", portless+strings.Replace(knownLine(h), h.HostKey.Line, other.Line, 1)), "has changed"},
		"revoked, without the port":      {files("revoked", portless+"@revoked * "+h.HostKey.Line), "revoked"},
		"no key is needed":               {config: "User open\nIdentityFile /no/such/key"},
		"a key is needed":                {"IdentityFile /no/such/key", "there is no key"},
	} {
		config := fmt.Sprintf("Host box\n%s\nHost *\nHostName %s\nPort %d\nUser root\nUserKnownHostsFile %s\nIdentityAgent none\n",
			c.config, h.Config.Address, h.Config.Port, h.Config.KnownHostsFile)
		if !strings.Contains(c.config, "IdentityFile") {
			config += "IdentityFile " + h.Config.IdentityFile
		}
		o.write(".ssh/config", config)
		path := testkit.Write(t, t.TempDir(), "config", config) // ssh cannot pass a path with a space to its jump
		t.Run(name, func(t *testing.T) {
			plain := exec.Command(command, "-F", path, "-o", "BatchMode=yes", "-o", "UpdateHostKeys=no", "box", "true")
			plain.Env = append(os.Environ(), "HOME="+o.env["HOME"])
			if out, err := plain.CombinedOutput(); (err == nil) != (c.refusal == "") {
				t.Errorf("ssh itself: %v\n%s", err, out)
			}
			if o := (operator{t, o.env}); c.refusal == "" {
				o.getsIn(gate.Host{Address: "box"})
			} else {
				o.isBlocked(gate.Host{Address: "box"}, c.refusal)
			}
		})
	}
}

func TestQuotedWordsSplitBackIntoThemselves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("aé \t'\"\\%")))).Draw(t, "words")
		var command strings.Builder
		for _, word := range words {
			quote := rapid.SampledFrom([]string{`"`, `'`}).Draw(t, "quote")
			command.WriteString(" " + quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(word) + quote + "\t")
		}
		if got := splitWords(command.String()); !slices.Equal(got, words) {
			t.Fatalf("%s gives %q", command.String(), got)
		}
	})
}
