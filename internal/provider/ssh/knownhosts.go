package ssh

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// lookUpTimeout bounds one run of a KnownHostsCommand.
const lookUpTimeout = 30 * time.Second

// knownHosts reads the known_hosts files that exist, and what the
// KnownHostsCommand prints for a name. key is nil until the host has shown one.
func (s settings) knownHosts(name string, key ssh.PublicKey) (*knownhosts.HostKeyDB, error) {
	lines, err := s.runKnownHostsCommand(name, key)
	for _, file := range s.knownHostsFiles {
		content, readErr := os.ReadFile(file)
		if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
		lines = append(append(lines, '\n'), withoutBOM(content)...)
	}
	var db *knownhosts.HostKeyDB
	if err == nil {
		db, err = parseKnownHosts(lines)
	}
	if err != nil {
		return nil, gate.Reasonf(gate.BadHost, "cannot read the known hosts: %v", err)
	}
	return db, nil
}

func (s settings) runKnownHostsCommand(name string, key ssh.PublicKey) ([]byte, error) {
	argv := splitWords(s.knownHostsCommand)
	if len(argv) == 0 {
		return nil, nil
	}
	if err := s.checkNames("KnownHostsCommand"); err != nil {
		return nil, err
	}
	about := []string{"%I", "ORDER", "%t", "NONE", "%f", "NONE", "%K", "NONE"}
	if key != nil {
		about = []string{"%I", "HOSTNAME", "%t", key.Type(), "%f", ssh.FingerprintSHA256(key), "%K", base64.StdEncoding.EncodeToString(key.Marshal())}
	}
	about = append(about, "%H", knownhosts.Normalize(name))
	for i, word := range argv {
		argv[i] = s.expand(word, about...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
	defer cancel()
	var stderr text.Tail
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	lines, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the KnownHostsCommand failed: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return lines, nil
}

// parseKnownHosts hands the library a clean copy, because it reads only files
// and gives up at a line that ssh would skip.
func parseKnownHosts(lines []byte) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "gatekeeper-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(validLines(lines))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(file.Name())
}

func validLines(lines []byte) (valid []byte) {
	for line := range bytes.Lines(lines) {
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

func withoutBOM(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\ufeff")) }
