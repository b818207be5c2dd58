package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"gatekeeper/internal/gate"
)

// keyring is the keys that may be offered to one host.
type keyring struct {
	identities   []identity
	certificates []*ssh.Certificate
	agent        string   // a socket; empty for none
	named        bool     // only the identities, not the agent's other keys
	problems     []string // with key files
}

// identity is a key file. Without a signer, only the agent can use it.
type identity struct {
	public ssh.PublicKey
	signer ssh.Signer
}

func newKeyring(s settings) *keyring {
	k := &keyring{agent: s.agent, named: s.identitiesOnly}
	certificates := slices.Clone(s.certificateFiles)
	for _, path := range s.identityFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			if !os.IsNotExist(err) || s.identitiesOnly {
				k.problems = append(k.problems, err.Error())
			}
			continue
		}
		k.add(path, withoutBOM(text))
		certificates = append(certificates, path+"-cert.pub")
	}
	for _, path := range certificates {
		if certificate, ok := publicKeyIn(path).(*ssh.Certificate); ok {
			k.certificates = append(k.certificates, certificate)
		}
	}
	return k
}

// empty reports whether there is surely no key to offer.
func (k *keyring) empty() bool {
	usable := slices.ContainsFunc(k.identities, func(id identity) bool { return id.signer != nil || k.agent != "" })
	return !usable && (k.named || k.agent == "")
}

func (k *keyring) add(path string, text []byte) {
	signer, err := ssh.ParsePrivateKey(text)
	if err == nil {
		k.identities = append(k.identities, identity{signer.PublicKey(), signer})
		return
	}
	public, problem := publicKeyIn(path), "is a public key whose private half is not in ssh-agent"
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		public, problem = locked.PublicKey, "needs a passphrase and is not in ssh-agent"
	} else if public == nil {
		problem = fmt.Sprintf("is not a usable private key (%v)", err)
	}
	if public == nil { // an old format, or a key on a security token
		public = publicKeyIn(path + ".pub")
	}
	if public != nil {
		k.identities = append(k.identities, identity{public: public})
	}
	k.problems = append(k.problems, path+" "+problem)
}

// publicKeyIn returns nil unless the file holds a public key.
func publicKeyIn(path string) ssh.PublicKey {
	text, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(withoutBOM(text))
	return key
}

func (k *keyring) none(s settings) gate.Reason {
	why := append([]string{"there is no key to log in to " + s.address() + " with"}, k.problems...)
	return gate.Reasonf(gate.BadHost, "%s", strings.Join(why, ": ")).
		WithHint("set identity_file to a key without a passphrase, or load one with ssh-add")
}

// signers returns the keys to offer, the named ones first, since a host allows
// few attempts. The agent's work until done is called.
func (k *keyring) signers() (signers []ssh.Signer, done func()) {
	done = func() {}
	var held []ssh.Signer
	needsAgent := !k.named || slices.ContainsFunc(k.identities, func(id identity) bool { return id.signer == nil })
	if k.agent != "" && needsAgent {
		// As for ssh, an agent that has gone is one without keys.
		if conn, err := net.Dial("unix", k.agent); err == nil {
			done = func() { conn.Close() }
			held, _ = agent.NewClient(conn).Signers()
		}
	}
	for _, id := range k.identities {
		if i := slices.IndexFunc(held, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), id.public) }); i >= 0 {
			id.signer = held[i]
			held = slices.Delete(held, i, i+1)
		}
		if id.signer != nil {
			signers = append(signers, id.signer)
		}
	}
	if !k.named {
		signers = append(signers, held...)
	}
	var certified []ssh.Signer
	for _, certificate := range k.certificates {
		for _, signer := range signers {
			if s, err := ssh.NewCertSigner(certificate, signer); err == nil {
				certified = append(certified, s)
			}
		}
	}
	return append(certified, signers...), done
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
