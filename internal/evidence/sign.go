package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"gatekeeper/internal/gate"
)

const (
	// namespace keeps a receipt's signature from standing for anything else.
	namespace = "gatekeeper"
	// agentTimeout leaves time to touch a hardware key.
	agentTimeout = 30 * time.Second
	maxKeyFile   = 4 << 20
)

// Signer signs receipts. It is safe for concurrent use.
type Signer struct {
	public  ssh.PublicKey
	private ssh.Signer // nil when ssh-agent holds the key
}

// LoadSigner reads a private key, or a public key whose private half is in
// ssh-agent, and proves that it can sign. A key with a passphrase is looked
// for in ssh-agent too: nothing prompts.
func LoadSigner(path string) (*Signer, error) {
	s, err := readSigner(path)
	if err == nil {
		_, err = s.sign([]byte("gatekeeper is checking that this key can sign\n"))
	}
	if err != nil {
		return nil, gate.Reasonf(gate.BadConfig, "cannot sign with %s: %v", path, err).
			WithHint("give a private key with no passphrase, or load the key with ssh-add and give its .pub file")
	}
	return s, nil
}

func readSigner(path string) (*Signer, error) {
	data, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	if public, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil {
		return &Signer{public: public}, nil
	}
	private, err := ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return &Signer{public: locked.PublicKey}, nil
	}
	if err != nil {
		return nil, err
	}
	return &Signer{public: private.PublicKey(), private: private}, nil
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := readAll(file, "it", maxKeyFile)
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

func (s *Signer) fingerprint() string { return ssh.FingerprintSHA256(s.public) }

func (s *Signer) sign(message []byte) ([]byte, error) {
	key := s.private
	if key == nil {
		// A connection of its own each time: a run may outlast an idle one.
		conn, err := dialAgent()
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		if key, err = s.findIn(agent.NewClient(conn)); err != nil {
			return nil, err
		}
	}
	signature, err := sshsig.Sign(bytes.NewReader(message), key, sshsig.HashSHA512, namespace)
	if err != nil {
		return nil, fmt.Errorf("sign with key %s: %w", s.fingerprint(), err)
	}
	return sshsig.Armor(signature), nil
}

func dialAgent() (net.Conn, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, errors.New("it needs ssh-agent, and SSH_AUTH_SOCK is not set")
	}
	conn, err := net.DialTimeout("unix", socket, agentTimeout)
	if err != nil {
		return nil, fmt.Errorf("reach ssh-agent: %w", err)
	}
	return conn, conn.SetDeadline(time.Now().Add(agentTimeout))
}

func (s *Signer) findIn(keyring agent.Agent) (ssh.Signer, error) {
	keys, err := keyring.Signers()
	if err != nil {
		return nil, fmt.Errorf("list the keys of ssh-agent: %w", err)
	}
	for _, key := range keys {
		if bytes.Equal(key.PublicKey().Marshal(), s.public.Marshal()) {
			return key, nil
		}
	}
	return nil, fmt.Errorf("ssh-agent does not hold key %s", s.fingerprint())
}
