// Package fingerprint describes a machine in key=value lines, and compares two
// such descriptions.
package fingerprint

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatekeeper/internal/text"
)

// MaxSize is the size limit of a fingerprint, in bytes.
const MaxSize = 1 << 20

const (
	envKeys    = "env_keys"
	lockPrefix = "lock_"
	missing    = "missing"
)

//go:embed script.bash
var script string

// Script returns a bash script that prints the fingerprint of the machine and
// folder that it runs in. It prints the names of variables, never their values.
func Script(role string) string {
	return "role=" + text.ShellQuote(role) + "\n" + script
}

// Fingerprint maps keys to values. Any key is allowed.
type Fingerprint map[string]string

// Parse reads key=value lines, skipping blank ones and # comments.
func Parse(text []byte) (Fingerprint, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	f := Fingerprint{}
	for i, line := range lines(text) {
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, ok := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if !ok || len(strings.Fields(key)) != 1 {
			return nil, fmt.Errorf("line %d is not key=value", i+1)
		}
		if earlier, seen := f[key]; seen && earlier != value {
			return nil, fmt.Errorf("line %d gives %q a second value", i+1, key)
		}
		f[key] = value
	}
	if len(f) == 0 {
		return nil, errors.New("it has no key=value lines")
	}
	return f, nil
}

func lines(text []byte) []string {
	// The decoders replace what they cannot read, and so never fail.
	decoded, _, _ := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(text))
	all := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decoded), "\n")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}

// EnvKeys returns the names of the machine's variables, sorted.
func (f Fingerprint) EnvKeys() []string {
	names := strings.Fields(strings.ReplaceAll(f[envKeys], ",", " "))
	slices.Sort(names)
	return slices.Compact(names)
}

// value is the key's value as it is shown.
func (f Fingerprint) value(key string) string {
	if f[key] == "" {
		return missing
	}
	return f[key]
}

// canonical is the key's value without what differs between two scripts or
// systems that mean the same.
func (f Fingerprint) canonical(key string) string {
	value := f.value(key)
	switch key {
	case envKeys:
		return strings.Join(f.EnvKeys(), ",")
	case "arch":
		return strings.NewReplacer("aarch64", "arm64", "x86_64", "amd64").Replace(value)
	case "python":
		return strings.TrimPrefix(value, "Python ")
	case "node":
		return strings.TrimPrefix(value, "v")
	case "go":
		version, _, _ := strings.Cut(strings.TrimPrefix(value, "go version "), " ")
		return strings.TrimPrefix(version, "go")
	}
	return value
}
