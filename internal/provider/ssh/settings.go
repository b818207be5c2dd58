package ssh

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
)

// settings say how to reach one host, the target or a jump.
type settings struct {
	alias, hostname, port, user string

	identityFiles    []string
	certificateFiles []string
	identitiesOnly   bool
	agent            string // a socket; empty for none

	knownHostsFiles   []string
	knownHostsCommand string
	hostKeyAlias      string

	jump, proxyCommand string
	proxyPassesSocket  bool // ProxyUseFdpass

	getenv func(string) string
}

func (s settings) address() string { return net.JoinHostPort(s.hostname, s.port) }

// settingsOf returns the host's settings: the block's, then ssh_config's, then
// OpenSSH's defaults. The Go parsers fail on most Match blocks, so ssh is asked.
func (p *Provider) settingsOf(ctx context.Context, host gate.Host) (settings, error) {
	home := p.opts.Getenv("HOME")
	if at := strings.LastIndex(host.Address, "@"); at >= 0 {
		host.User, host.Address = cmp.Or(host.User, host.Address[:at]), host.Address[at+1:]
	}
	s := settings{
		alias: host.Address, hostname: host.Address, port: strconv.Itoa(cmp.Or(host.Port, 22)),
		user:            cmp.Or(host.User, p.opts.Getenv("USER")),
		identityFiles:   []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"},
		agent:           p.opts.Getenv("SSH_AUTH_SOCK"),
		knownHostsFiles: []string{"~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"},
		getenv:          p.opts.Getenv,
	}
	config := filepath.Join(home, ".ssh", "config")
	if _, err := os.Stat(config); err != nil {
		config = ""
	}
	complete := net.ParseIP(host.Address) != nil && host.Port != 0 && host.User != "" && host.IdentityFile != "" &&
		cmp.Or(host.HostKey, host.KnownHostsFile) != ""
	if config != "" || !complete {
		switch dump, err := askSSH(ctx, host, home, config); {
		case errors.Is(err, exec.ErrNotFound):
		case err != nil:
			return s, err
		default:
			s.read(dump)
		}
	}

	for _, paths := range [][]string{s.identityFiles, s.certificateFiles, s.knownHostsFiles} {
		for i := range paths {
			paths[i] = s.expand(paths[i])
		}
	}
	s.agent = s.expand(s.agent)
	s.jump = s.tokens().Replace(s.jump)
	if host.KnownHostsFile != "" {
		s.knownHostsFiles = []string{host.KnownHostsFile}
		s.knownHostsCommand = ""
	}
	if host.Jump != "" {
		s.jump, s.proxyCommand = host.Jump, ""
	}
	return s, nil
}

func askSSH(ctx context.Context, host gate.Host, home, config string) (string, error) {
	args := []string{"-G"}
	// ssh ignores HOME, which CI jobs often move.
	if account, err := user.Current(); config != "" && (err != nil || account.HomeDir != home) {
		args = append(args, "-F", config)
	}
	if host.User != "" {
		args = append(args, "-l", host.User)
	}
	if host.Port != 0 {
		args = append(args, "-p", strconv.Itoa(host.Port))
	}
	dump, err := exec.CommandContext(ctx, "ssh", append(args, "--", host.Address)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", gate.Reasonf(gate.BadHost, "cannot read the SSH configuration for %q: %s", host.Address, strings.TrimSpace(string(exit.Stderr))).
			WithHint("see what this prints: ssh -G ADDRESS")
	}
	return string(dump), err
}

// read takes the settings from the output of ssh -G.
func (s *settings) read(dump string) {
	s.identityFiles, s.knownHostsFiles = nil, nil
	for line := range strings.Lines(dump) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch key {
		case "hostname":
			s.hostname = value
		case "port":
			s.port = value
		case "user":
			s.user = value
		case "identityfile":
			s.identityFiles = append(s.identityFiles, value)
		case "certificatefile":
			s.certificateFiles = append(s.certificateFiles, value)
		case "identitiesonly":
			s.identitiesOnly = value == "yes"
		case "identityagent":
			if value == "none" {
				s.agent = ""
			} else if value != "SSH_AUTH_SOCK" {
				s.agent = os.Expand(value, s.getenv)
			}
		case "userknownhostsfile":
			s.knownHostsFiles = append(splitPaths(value), s.knownHostsFiles...)
		case "globalknownhostsfile":
			s.knownHostsFiles = append(s.knownHostsFiles, splitPaths(value)...)
		case "knownhostscommand":
			if value != "none" {
				s.knownHostsCommand = value
			}
		case "proxyusefdpass":
			s.proxyPassesSocket = value == "yes"
		case "hostkeyalias":
			s.hostKeyAlias = value
		case "proxyjump":
			s.jump = value
		case "proxycommand":
			s.proxyCommand = value
		}
	}
}

// splitPaths splits a list that ssh prints unquoted: a word that does not start
// a path belongs to the one before.
func splitPaths(list string) []string {
	var paths []string
	for word := range strings.SplitSeq(list, " ") {
		if len(paths) == 0 || strings.HasPrefix(word, "/") || strings.HasPrefix(word, "~") {
			paths = append(paths, word)
		} else {
			paths[len(paths)-1] += " " + word
		}
	}
	return paths
}

// lastJump returns the last host of a ProxyJump list, reached through the others.
func lastJump(list string) (gate.Host, error) {
	comma := strings.LastIndex(list, ",")
	u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(list[comma+1:]), "ssh://"))
	if err != nil || u.Hostname() == "" || u.Path != "" {
		return gate.Host{}, gate.Reasonf(gate.BadHost, "cannot read the jump host %q", list).
			WithHint("write [user@]host[:port], with commas between several")
	}
	port, _ := strconv.Atoi(u.Port())
	return gate.Host{Address: u.Hostname(), Port: port, User: u.User.Username(), Jump: list[:max(comma, 0)]}, nil
}
