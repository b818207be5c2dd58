package catalog

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
	"gatekeeper/internal/widen"
)

// SSH uses a machine that already exists.
const SSH = "ssh"

func init() {
	const usual = "ssh's own"
	add(Description{
		Name: SSH, Isolation: gate.Namespaces, CommandLine: sshCommandLine,
		Attributes: []*Attribute{{
			Name: "address", Required: true, Help: "A name, an IP address or an ssh_config alias", Widens: widen.OnChange(),
			Value: String{func(h *gate.Host) *string { return &h.Address }, address},
		}, {
			Name: "port", Default: usual, Help: "The port to connect to", Widens: widen.OnChange(),
			Value: Number{func(h *gate.Host) *int { return &h.Port }, 65535},
		}, {
			Name: "user", Default: usual, Help: "The user to log in as", Widens: widen.OnChange(),
			Value: String{func(h *gate.Host) *string { return &h.User }, userName},
		}, {
			Name: "identity_file", Default: usual, Help: "The key to log in with", Widens: widen.OnChange(),
			Value: Path{func(h *gate.Host) *string { return &h.IdentityFile }},
		}, {
			Name: "known_hosts_file", Default: usual, Help: "Where the host's key is looked up", Widens: widen.OnChange(),
			Value: Path{func(h *gate.Host) *string { return &h.KnownHostsFile }},
		}, {
			Name: "host_key", Help: "The host's public key, or its `SHA256:…` fingerprint, in place of known_hosts", Widens: widen.OnChange(),
			Value: String{func(h *gate.Host) *string { return &h.HostKey }, hostKey},
		}, {
			Name: "jump", Help: "`[user@]host[:port]`", Widens: widen.OnChange(),
			Value: String{func(h *gate.Host) *string { return &h.Jump }, jumpHosts},
		}},
	})
}

const hopForm = `(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?`

// These end up in ssh's arguments, so none can be taken for an option.
var (
	userName       = text.Form(`\w[\w.@-]*`, "a user name")
	hostAlias      = text.Form(`\w[\w.-]*`, "a host name, an IP address or an ssh_config alias; the user and the port have attributes of their own")
	jumpHosts      = text.Form(hopForm+`(,`+hopForm+`)*`, "a jump host: write [user@]host[:port]")
	keyFingerprint = text.Form(`SHA256:[A-Za-z0-9+/]{43}`, "the fingerprint of a key")
)

func address(s string) error {
	if addr, err := netip.ParseAddr(s); err == nil && addr.Zone() == "" {
		return nil
	}
	return hostAlias(s)
}

func hostKey(s string) error {
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s)); err != nil && keyFingerprint(s) != nil {
		return errors.New(`it is not a public key, such as "ssh-ed25519 AAAA…", or its fingerprint, "SHA256:…"`)
	}
	return nil
}

func sshCommandLine(host gate.Host, command string) string {
	line := "ssh"
	if host.Port != 0 {
		line += fmt.Sprintf(" -p %d", host.Port)
	}
	for _, option := range [][2]string{{"-l", host.User}, {"-J", host.Jump}, {"-i", host.IdentityFile}} {
		if option[1] != "" {
			line += fmt.Sprintf(" %s %q", option[0], option[1])
		}
	}
	return fmt.Sprintf("%s %s %s", line, host.Address, command)
}
