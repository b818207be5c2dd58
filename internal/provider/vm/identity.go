// Package vm holds what the clouds share: a server's keys, its user data and
// the wait until its runner can start.
package vm

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// Identity is the two keys of one server: the client's, and the host key that
// the server is told to use. They exist only in memory.
type Identity struct {
	client      ssh.Signer
	host        ssh.PublicKey
	hostPrivate []byte // PEM
}

// NewIdentity makes fresh keys.
func NewIdentity() (*Identity, error) {
	client, _, err := newKey()
	if err != nil {
		return nil, fmt.Errorf("make an SSH key: %w", err)
	}
	host, private, err := newKey()
	if err != nil {
		return nil, fmt.Errorf("make an SSH host key: %w", err)
	}
	return &Identity{client: client, host: host.PublicKey(), hostPrivate: private}, nil
}

func newKey() (ssh.Signer, []byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	return signer, pem.EncodeToMemory(block), err
}

// AuthorizedKey returns the client's public key as authorized_keys spells it,
// without a newline.
func (id *Identity) AuthorizedKey() string { return keyLine(id.client.PublicKey()) }

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// UserData returns what cloud-init needs to install both keys, and to power
// the server off at expires. It is ASCII, and holds the private host key.
func (id *Identity) UserData(expires time.Time) string {
	return fmt.Sprintf(userData, expires.Unix(), quote(id.AuthorizedKey()), quote(string(id.hostPrivate)), quote(keyLine(id.host)))
}

// quote writes a JSON string, which is a YAML one too.
func quote(s string) []byte {
	quoted, _ := json.Marshal(s)
	return quoted
}

// The dead-man switch is a boothook, so that it is armed first and even if the
// rest fails. It polls the clock, so that neither a reboot nor a pause moves
// the deadline. Passwords are turned off by a drop-in file, because ssh_pwauth
// restarts sshd just as the first login arrives.
const userData = `Content-Type: multipart/mixed; boundary="gatekeeper"
MIME-Version: 1.0

--gatekeeper
Content-Type: text/cloud-boothook

#!/bin/sh
unit=/etc/systemd/system/gatekeeper-expiry.service
[ -e $unit ] || cat >$unit <<'EOF'
[Unit]
Description=Power off when the gatekeeper run expires
DefaultDependencies=no
[Service]
ExecStart=/bin/sh -c 'while [ $$(date +%%%%s) -lt %d ]; do sleep 2; done; exec systemctl poweroff --force'
Restart=always
OOMScoreAdjust=-1000
EOF
mkdir -p /etc/systemd/system/sysinit.target.wants
ln -sf $unit /etc/systemd/system/sysinit.target.wants/
systemctl start --no-block gatekeeper-expiry.service
--gatekeeper
Content-Type: text/cloud-config

#cloud-config
{
  "users": [{"name": "root", "ssh_authorized_keys": [%s]}],
  "disable_root": false,
  "ssh_deletekeys": true,
  "ssh_keys": {"ed25519_private": %s, "ed25519_public": %s},
  "write_files": [{"path": "/etc/ssh/sshd_config.d/10-gatekeeper.conf", "content": "PasswordAuthentication no\n"}]
}
--gatekeeper--
`
