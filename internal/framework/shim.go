package framework

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// This file holds what Go and Cargo share. Neither tool takes a reporter, so a
// script of the same name stands in front of it on PATH: the shim.

//go:embed shims
var shims embed.FS

// shimMarker starts the lines that a shim adds to a test binary's output. Go's
// testing package starts its own lines with it too.
const shimMarker = "\x16"

// prepareShim runs the project's command with the shim of tool in front of the
// real one. The file "only" tells the shim what a narrowed run is to keep.
func prepareShim(run Run, tool, only string) Prepared {
	script := func(to, from string) gate.File {
		data, err := shims.ReadFile("shims/" + from)
		if err != nil {
			panic(err)
		}
		return gate.File{Path: to, Mode: gate.ModeExecutable, Data: data}
	}
	bin := text.ShellQuote(run.Scratch + "/bin")
	status := text.ShellQuote(run.Scratch + "/status")
	// The function keeps the shim in front when the command changes PATH.
	command := fmt.Sprintf("%s() { %s/%s \"$@\"; }; %s", tool, bin, tool, run.Script)
	return Prepared{
		Script: fmt.Sprintf(`PATH=%s:$PATH "$BASH" -e -o pipefail -c %s
if [[ -e %s ]]; then exit "$(<%s)"; fi
`, bin, text.ShellQuote(command), status, status),
		Files: []gate.File{
			script("bin/"+tool, tool+".bash"),
			script(tool+"-binary.bash", tool+"-binary.bash"),
			{Path: "only", Mode: gate.ModeFile, Data: []byte(only)},
		},
	}
}

// shimCall holds the files that one call of a shim left.
type shimCall struct {
	number int
	start  []byte      // how it was called, in fields that each end with a NUL
	end    []byte      // what the tool itself said, and then its exit code
	logs   []gate.File // one for each start of a test binary
}

// shimCalls sorts the outputs of a run by the call that wrote them.
func shimCalls(outputs []gate.File) []shimCall {
	byNumber := map[int]shimCall{}
	for _, file := range outputs {
		prefix, _, _ := strings.Cut(file.Path, ".")
		number, err := strconv.Atoi(prefix)
		if err != nil {
			continue
		}
		call := byNumber[number]
		call.number = number
		switch path.Ext(file.Path) {
		case ".call":
			call.start = file.Data
		case ".end":
			call.end = file.Data
		case ".log":
			call.logs = append(call.logs, file)
		}
		byNumber[number] = call
	}
	var calls []shimCall
	for _, call := range byNumber {
		slices.SortFunc(call.logs, func(a, b gate.File) int { return cmp.Compare(a.Path, b.Path) })
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b shimCall) int { return cmp.Compare(a.number, b.number) })
	return calls
}

// fields returns what the shim recorded as it started.
func (c shimCall) fields() []string {
	return strings.Split(strings.TrimSuffix(string(c.start), "\x00"), "\x00")
}

// ending returns what the tool said and its exit code, if the call got that far.
func (c shimCall) ending() (said []byte, status int, ok bool) {
	said, status, ok = cutExitCode(c.end, "\nexit ", "\n")
	return said, status, ok && len(c.start) > 0
}

// cutExitCode splits off the exit code at the very end of a record.
func cutExitCode(record []byte, before, after string) (rest []byte, status int, ok bool) {
	at := bytes.LastIndex(record, []byte(before))
	if at < 0 {
		return record, 0, false
	}
	digits, whole := bytes.CutSuffix(record[at+len(before):], []byte(after))
	status, err := strconv.Atoi(string(digits))
	if !whole || err != nil {
		return record, 0, false
	}
	return record[:at], status, true
}

// withoutEmptyGroup keeps a load failure from demanding tests of a package or
// target that has none: it then names no class and no file.
func withoutEmptyGroup(failure testreport.Test, empty bool) testreport.Test {
	if !empty {
		return failure
	}
	return testreport.Test{Name: failure.ID(), Failed: true, LoadFailure: true, Message: failure.Message}
}

// inCheckout turns a folder of the room into a path from the repository's root.
func inCheckout(top, dir string) (string, bool) {
	rest, ok := strings.CutPrefix(dir+"/", strings.TrimSuffix(top, "/")+"/")
	return path.Clean(rest), ok
}

// excerpt keeps the first and the last lines of an output, about 2 KB in all.
// It keeps only whole lines, because half of a secret would not be masked.
type excerpt struct {
	head, tail []byte
	cut        bool
}

const excerptHalf = 1024

func (e *excerpt) add(line []byte) {
	line = bytes.TrimRight(line, "\r\n")
	if len(line) >= excerptHalf {
		line = []byte("(a long line, which is in the log)")
	}
	if len(e.tail) == 0 && len(e.head)+len(line) < excerptHalf {
		e.head = append(append(e.head, line...), '\n')
		return
	}
	e.tail = append(append(e.tail, line...), '\n')
	for len(e.tail) > excerptHalf {
		_, e.tail, _ = bytes.Cut(e.tail, []byte("\n"))
		e.cut = true
	}
}

func (e *excerpt) String() string {
	gap := ""
	if e.cut {
		gap = "...\n"
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(e.head)+gap+string(e.tail)), "?")
}

func excerptOf(output []byte) string {
	var e excerpt
	for line := range bytes.Lines(output) {
		e.add(line)
	}
	return e.String()
}

// lettersFrom derives n lower-case letters, at most 32, from a token. Each purpose gets its own.
func lettersFrom(token, purpose string, n int) string {
	sum := sha256.Sum256([]byte(purpose + "\x00" + token))
	for i := range sum {
		sum[i] = 'a' + sum[i]%26
	}
	return string(sum[:n])
}

// backwards is how a planted file holds text that it must not spell out.
func backwards(s string) string {
	letters := []rune(s)
	slices.Reverse(letters)
	return string(letters)
}

// readSource returns one file of the checkout.
func readSource(sources Sources, name string) (gate.File, error) {
	if _, found := slices.BinarySearch(sources.Paths(), name); !found {
		return gate.File{}, fmt.Errorf("%q is not a file of the repository", name)
	}
	files, err := sources.Read([]string{name})
	if err != nil {
		return gate.File{}, err
	}
	if len(files) != 1 || files[0].Mode != gate.ModeFile && files[0].Mode != gate.ModeExecutable {
		return gate.File{}, fmt.Errorf("%q is not a regular file", name)
	}
	return files[0], nil
}
