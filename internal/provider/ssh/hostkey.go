package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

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

// known trusts what the known_hosts files do.
func known(s settings) (trust, error) {
	db, err := readKnownHosts(s.knownHostsFiles)
	if err != nil {
		return trust{}, gate.Reasonf(gate.BadHost, "cannot read the known hosts: %v", err)
	}
	name := s.address()
	if s.hostKeyAlias != "" {
		name = net.JoinHostPort(s.hostKeyAlias, "22")
	}
	file := s.knownHostsFiles[0]
	if file == os.DevNull || file == "none" {
		file = "a file that known_hosts_file names"
	}
	check := func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err := db.HostKeyCallback()(name, &net.TCPAddr{}, key)
		if err == nil {
			return nil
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
	return trust{check, slices.Concat(db.HostKeyAlgorithms(name), plainAlgorithms)}, nil
}

// readKnownHosts reads those of the files that exist. The library gives up at
// a line that ssh would skip, so a file with one is read from a clean copy.
func readKnownHosts(files []string) (*knownhosts.HostKeyDB, error) {
	var readable []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if clean := validLines(text); len(clean) != len(text) {
			copied, err := os.CreateTemp("", "gatekeeper-known-hosts-")
			if err != nil {
				return nil, err
			}
			file = copied.Name()
			defer os.Remove(file)
			_, err = copied.Write(clean)
			if err := errors.Join(err, copied.Close()); err != nil {
				return nil, err
			}
		}
		readable = append(readable, file)
	}
	return knownhosts.NewDB(readable...)
}

func validLines(text []byte) (valid []byte) {
	for line := range bytes.Lines(withoutBOM(text)) {
		fields := bytes.Fields(line)
		if len(fields) > 0 && fields[0][0] == '@' {
			fields = fields[1:]
		}
		if len(fields) > 0 && fields[0][0] != '#' {
			if _, _, _, _, err := ssh.ParseAuthorizedKey(bytes.Join(fields[1:], []byte(" "))); err != nil {
				continue
			}
		}
		valid = append(valid, line...)
	}
	return valid
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
