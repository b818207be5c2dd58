//go:build linux

package server

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gatekeeper/internal/runner/account"
)

// baseEnv is a room's environment before the gate's env block.
func (h *host) baseEnv(user *account.User) []string {
	path := slices.Concat([]string{user.Home + "/.local/bin"}, h.toolPath, []string{"/usr/local/go/bin", h.path})
	return slices.Concat([]string{"LANG=C.UTF-8", "TZ=UTC"}, h.imageEnv, h.out.roomEnv(),
		[]string{"HOME=" + user.Home, "USER=" + user.Name, "PATH=" + strings.Join(path, ":")})
}

// lookup returns the last value of a variable.
func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// lastWins drops each entry that a later one overrides.
func lastWins(env []string) (kept []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

var variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })

// parseGateEnv reads KEY=value lines. A value is the rest of its line, as it is.
func parseGateEnv(text string) (entries []string, _ error) {
	n := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		n++
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#") {
			continue
		}
		// The line itself may hold a secret, so the error gives only its number.
		if name, _, ok := strings.Cut(line, "="); !ok || !variableName().MatchString(name) || strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("line %d is not KEY=value", n)
		}
		if len(line) > maxString {
			return nil, fmt.Errorf("line %d is longer than 128 KiB, which is Linux's limit for a variable", n)
		}
		entries = append(entries, line)
	}
	return entries, nil
}
