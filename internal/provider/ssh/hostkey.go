package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	stdknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"gatekeeper/internal/gate"
)

// trust decides on a host's key. It never learns one, whatever ssh_config says.
type trust struct {
	check      ssh.HostKeyCallback
	algorithms []string
}

// plainAlgorithms follow those of the known keys, so that a host with none of
// them shows a key that the error can name.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// pinned trusts only the key of a host_key attribute: a public key or its fingerprint.
func pinned(s settings, hostKey string) (trust, error) {
	want, algorithms := strings.TrimSpace(hostKey), plainAlgorithms
	if !strings.HasPrefix(want, "SHA256:") {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(want))
		if err != nil {
			return trust{}, gate.Reasonf(gate.BadHost, "the host_key of %s is not a public key", s.alias).
				WithHint("copy the line of /etc/ssh/ssh_host_ed25519_key.pub on the host")
		}
		want = ssh.FingerprintSHA256(key)
		first := []string{key.Type()}
		if key.Type() == ssh.KeyAlgoRSA {
			first = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
		}
		algorithms = slices.Concat(first, algorithms)
	}
	return trust{algorithms: algorithms, check: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if got := ssh.FingerprintSHA256(key); got != want {
			return gate.Reasonf(gate.BadHost, "the host key of %s has changed: it is %s, but host_key is %s", s.address(), got, want).
				WithHint("someone may be in between; if the host was reinstalled, check that fingerprint there and set: host_key = %q", keyLine(key))
		}
		return nil
	}}, nil
}

// known trusts what the known_hosts files and the KnownHostsCommand do.
func known(s settings) (trust, error) {
	name, portless := s.address(), net.JoinHostPort(cmp.Or(s.hostKeyAlias, s.hostname), "22")
	if s.hostKeyAlias != "" {
		name = portless
	}
	before, err := s.knownHosts(name, nil)
	if err != nil {
		return trust{}, err
	}
	// lookUp returns why the key is not trusted under a name, and whether any key is on record for it.
	lookUp := func(name string, key ssh.PublicKey) (recorded bool, err error) {
		db := before
		if s.knownHostsCommand != "" {
			if db, err = s.knownHosts(name, key); err != nil {
				return true, err
			}
		}
		err = db.HostKeyCallback()(name, &net.TCPAddr{}, key)
		_, revoked := errors.AsType[*stdknownhosts.RevokedError](err)
		return revoked || len(db.HostKeys(name)) > 0, err
	}
	file := s.knownHostsFiles[0]
	if file == os.DevNull || file == "none" {
		file = "a file that known_hosts_file names"
	}
	check := func(_ string, _ net.Addr, key ssh.PublicKey) error {
		recorded, err := lookUp(name, key)
		if _, unreadable := errors.AsType[gate.Reason](err); err == nil || unreadable {
			return err
		}
		// Like ssh, fall back on a line without the port only if there is none with it.
		if !recorded && name != portless {
			if _, err := lookUp(portless, key); err == nil {
				return nil
			}
		}
		about := fmt.Sprintf("%s %s", key.Type(), ssh.FingerprintSHA256(key))
		line := knownhosts.Line([]string{name}, key)
		switch {
		case knownhosts.IsHostUnknown(err):
			return gate.Reasonf(gate.BadHost, "the host key of %s is not known: %s", s.address(), about).
				WithHint("check that fingerprint on the host, then add this line to %s:\n%s", file, line)
		case knownhosts.IsHostKeyChanged(err):
			return gate.Reasonf(gate.BadHost, "the host key of %s has changed: it is now %s", s.address(), about).
				WithHint("someone may be in between; if the host was reinstalled, check that fingerprint there, and replace its line in %s with:\n%s", file, line)
		}
		return gate.Reasonf(gate.BadHost, "the host key of %s is refused (%s): %v", s.address(), about, err)
	}
	return trust{check, slices.Concat(before.HostKeyAlgorithms(name), before.HostKeyAlgorithms(portless), plainAlgorithms)}, nil
}
