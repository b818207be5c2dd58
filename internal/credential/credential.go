// Package credential runs the operator's programs that mint and revoke
// short-lived secrets. Only a flag can name such a program, never a gate file.
package credential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
)

// timeout is how long a program has to mint or to revoke. Only a test changes it.
var timeout = 30 * time.Second

// maxValue is the size of the largest value, in bytes.
const maxValue = 32 << 10

// Program is where one secret's values come from. The journal holds it as it is.
type Program struct {
	Secret string `json:"secret"`
	Path   string `json:"path"` // absolute
	Dir    string `json:"dir"`  // where it starts
}

var flagForm = regexp.MustCompile(`(?s)^([A-Za-z_][A-Za-z0-9_]*)=(.+)$`)

// Parse reads the values of --credential, and returns the programs by their secrets.
func Parse(flags []string) (map[string]Program, error) {
	programs := map[string]Program{}
	for _, flag := range flags {
		match := flagForm.FindStringSubmatch(flag)
		if match == nil {
			return nil, gate.Reasonf(gate.BadConfig, "--credential takes NAME=PROGRAM").WithHint("such as: --credential GITHUB_TOKEN=./github-app-token")
		}
		p := Program{Secret: match[1]}
		if _, twice := programs[p.Secret]; twice {
			return nil, gate.Reasonf(gate.BadConfig, "--credential names %s twice", p.Secret)
		}
		found, err := exec.LookPath(match[2])
		if err != nil {
			// The name is left out, in case a secret was given in its place.
			return nil, gate.Reasonf(gate.BadConfig, "cannot run the program of --credential %s: %v", p.Secret, rootCause(err)).
				WithHint("name an executable file, as ./PROGRAM if it is in this folder; it takes no arguments, so put those in a script")
		}
		if p.Path, err = filepath.Abs(found); err != nil {
			return nil, err
		}
		if p.Dir, err = os.Getwd(); err != nil {
			return nil, err
		}
		programs[p.Secret] = p
	}
	return programs, nil
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// Failure is a program that did not do what it was asked.
type Failure struct {
	Started bool // if not, it has minted nothing
	// Said is the start of its standard error. It may hold a secret that
	// gatekeeper never learnt, so it is for the operator and not for a file.
	Said  string
	cause string
}

func (f *Failure) Error() string { return f.cause }

// Said returns what the program behind an error wrote to its standard error.
func Said(err error) string {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Said
	}
	return ""
}

// Mint asks for a new value. It calls started with the program's process group.
// What the program printed is returned even with an error, for Revoke.
func (p Program) Mint(ctx context.Context, id string, started func(group int)) (string, error) {
	value, err := p.run(ctx, "mint", id, "", started)
	debuglog.Hide(value)
	var flaw string
	switch {
	case err != nil:
		return value, err
	case strings.TrimSpace(value) == "":
		flaw = "printed no value"
	case len(value) > maxValue:
		flaw = fmt.Sprintf("printed more than %d KiB", maxValue>>10)
	case strings.ContainsRune(value, 0):
		flaw = "printed a NUL byte, which no variable can hold"
	default:
		return value, nil
	}
	return "", &Failure{Started: true, cause: fmt.Sprintf("%s mint %s", p.Path, flaw)}
}

// Revoke ends what was minted for id, if anything was. value is empty when it is not known.
func (p Program) Revoke(ctx context.Context, id, value string) error {
	_, err := p.run(ctx, "revoke", id, value, func(int) {})
	return err
}

func (p Program) run(ctx context.Context, verb, id, value string, started func(group int)) (printed string, _ error) {
	begun := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.Path, verb, id)
	if _, err := os.Stat(p.Dir); err == nil { // a folder that is gone must not keep a credential alive
		cmd.Dir = p.Dir
	}
	if value != "" {
		cmd.Stdin = strings.NewReader(value + "\n")
	}
	var stdout, stderr head
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// In a session of its own it cannot prompt, and a Ctrl-C does not cut a revocation short.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return Kill(cmd.Process.Pid) }
	cmd.WaitDelay = time.Second // a helper that it leaves running may keep its outputs open
	if err := cmd.Start(); err != nil {
		return "", &Failure{cause: fmt.Sprintf("cannot start %s: %v", p.Path, rootCause(err))}
	}
	started(cmd.Process.Pid)
	err := cmd.Wait()
	printed = strings.TrimRight(string(stdout), "\r\n")
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return printed, nil
	}
	f := &Failure{Started: true, cause: fmt.Sprintf("%s %s ended with %v", p.Path, verb, err)}
	if ctx.Err() != nil {
		f.cause = fmt.Sprintf("%s %s had not ended after %s, and was killed", p.Path, verb, time.Since(begun).Round(time.Second))
	}
	f.Said = strings.TrimSpace(redact.New(value, printed).String(string(stderr)))
	return printed, f
}

// Kill ends the process group of a program.
func Kill(group int) error {
	if group <= 1 { // these would name other processes
		return syscall.EINVAL
	}
	return syscall.Kill(-group, syscall.SIGKILL)
}

// head keeps the start of what is written to it: a little more than a value can be.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxValue+1024-len(*h))]...)
	return len(p), nil
}
