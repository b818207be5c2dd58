package evidence

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func run(t *testing.T, tool string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testkit.Tool(t, tool, "openssh-client"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, out)
	}
}

func keygen(t *testing.T, kind string, more ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	run(t, "ssh-keygen", append([]string{"-q", "-t", kind, "-N", "", "-C", "ci", "-f", path}, more...)...)
	return path
}

// publicKey is a key's type and bytes, without its comment.
func publicKey(key string) string {
	return strings.Join(strings.Fields(string(must(os.ReadFile(key + ".pub"))))[:2], " ")
}

func stockVerifies(t *testing.T, dir, allowedSigners string) bool {
	cmd := exec.Command(testkit.Tool(t, "ssh-keygen", "openssh-client"), "-Y", "verify", "-n", "gatekeeper",
		"-f", allowedSigners, "-I", "ci@example.invalid", "-s", filepath.Join(dir, receipt.FileSignature))
	cmd.Stdin = strings.NewReader(string(must(os.ReadFile(filepath.Join(dir, receipt.FileReceipt)))))
	return cmd.Run() == nil
}

func startAgent(t *testing.T) {
	// A socket's path must be short, which a test's own folder is not on macOS.
	dir := must(os.MkdirTemp("/tmp", "agent"))
	socket := filepath.Join(dir, "s")
	cmd := exec.Command(testkit.Tool(t, "ssh-agent", "openssh-client"), "-D", "-a", socket)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait(); os.RemoveAll(dir) })
	t.Setenv("SSH_AUTH_SOCK", socket)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket); err == nil {
			conn.Close()
			return
		}
	}
	t.Fatal("ssh-agent did not start")
}

func TestStockSSHKeygenAcceptsTheSignature(t *testing.T) {
	startAgent(t)
	for kind, bits := range map[string]string{"ed25519": "256", "ecdsa": "256", "rsa": "2048"} {
		key := keygen(t, kind, "-b", bits)
		allowed := testkit.Write(t, t.TempDir(), "allowed", "ci@example.invalid "+publicKey(key)+"\n")
		accepted := func(how, path string) {
			dir := finished(t, t.TempDir(), "g", must(LoadSigner(path)))
			if got := complaints(dir, must(LoadTrust(allowed))); got != "" || !stockVerifies(t, dir, allowed) {
				t.Errorf("%s key, %s: not accepted: %s", kind, how, got)
			}
		}
		accepted("from its file", key)
		_, err := LoadSigner(key + ".pub")
		refused(t, err, "ssh-agent does not hold")

		run(t, "ssh-add", "-q", key)
		accepted("by its public half", key+".pub")
		run(t, "ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", "passphrase", "-f", key)
		accepted("with a passphrase", key)
	}
}

func TestLoadSignerRefusesAtOnce(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "")
	_, err := LoadSigner(keygen(t, "ed25519", "-a", "1", "-N", "passphrase"))
	refused(t, err, "SSH_AUTH_SOCK is not set")
	_, err = LoadSigner(testkit.Write(t, t.TempDir(), "key", "hello"))
	refused(t, err, "no key found")
}

func TestOnlyOurNamespaceCounts(t *testing.T) {
	key := keygen(t, "ed25519")
	trust := must(LoadTrust(key + ".pub"))
	for namespace, want := range map[string]bool{"gatekeeper": true, "git": false} {
		dir := finished(t, t.TempDir(), "g", nil)
		if got := complaints(dir, trust); !strings.Contains(got, "not signed") {
			t.Errorf("unsigned evidence: %q", got)
		}
		run(t, "ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key, filepath.Join(dir, receipt.FileReceipt))
		if got := complaints(dir, trust); (got == "") != want {
			t.Errorf("signed by ssh-keygen for %s: %q", namespace, got)
		}
	}
}

func TestAllowedSignersMeanWhatTheyMeanToSSHKeygen(t *testing.T) {
	key := keygen(t, "ed25519")
	dir := finished(t, t.TempDir(), "g", must(LoadSigner(key)))
	fill := strings.NewReplacer("WHO", "ci@example.invalid", "KEY", publicKey(key), "OTHER", publicKey(keygen(t, "ed25519")))
	for text, want := range map[string]bool{
		"WHO KEY":                      true,
		"# keys\n\nWHO\tKEY comment\n": true,
		"x OTHER\r\nWHO,b KEY\r\n":     true,
		`"WHO" KEY`:                    true,
		"WHO OTHER":                    false,
		"# WHO KEY\nWHO OTHER":         false,
		"WHO OTHER KEY":                false,

		"!WHO KEY":                                                 false,
		`namespaces="git" KEY`:                                     false,
		"WHO cert-authority KEY":                                   false,
		`WHO namespaces="git" KEY`:                                 false,
		`WHO namespaces="git,gate*" KEY`:                           true,
		`WHO namespaces="*,!gatekeeper" KEY`:                       false,
		`WHO namespaces="[g]atekeeper" KEY`:                        false,
		"WHO namespaces=\"git\" KEY\nWHO KEY":                      true,
		`WHO valid-before="20200101" KEY`:                          false,
		`WHO valid-after="209901011200Z" KEY`:                      false,
		`WHO valid-after="20200101",valid-before="20990101Z" KEY`:  true,
		`WHO namespaces="gatekeeper",valid-before="20200101Z" KEY`: false,
		`WHO valid-before="soon" KEY`:                              false,
		"WHO revoked KEY":                                          false,
	} {
		allowed := testkit.Write(t, t.TempDir(), "allowed", fill.Replace(text))
		trust, err := LoadTrust(allowed)
		if ours, stock := err == nil && complaints(dir, trust) == "", stockVerifies(t, dir, allowed); ours != want || stock != want {
			t.Errorf("%q: ours %t, ssh-keygen's %t, want %t (%v)", text, ours, stock, want, err)
		}
	}
	must(LoadTrust(testkit.Write(t, t.TempDir(), "bom", fill.Replace("\uFEFF# keys\nWHO KEY"))))
	_, err := LoadTrust(key)
	refused(t, err, "private key")
}
