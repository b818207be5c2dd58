package view

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Text writes RECEIPT.txt.
func Text(w io.Writer, g *gate.Gate, r *receipt.Result, fsys fs.FS) error {
	p := &printer{w: w}
	headline := verdictWord(r.Verdict) + "  " + r.Gate
	if proof := proofNames(r); proof != "" {
		headline += "  proof: " + proof
	}
	p.line(plain.of(headline))
	p.line(plain.of(meaning(r)))
	p.proof(r)
	p.line()
	var rows [][]span
	for _, f := range append([]fact{{"run", r.Run}, {"started (UTC)", stamp(r.Started)}, {"ended (UTC)", stamp(r.Ended)},
		{"working folder", cmp.Or(r.WorkDir, "none")}, {"user", cmp.Or(r.Host.User, "none")}}, facts(r)...) {
		if f.Label == "commit" {
			f.Value = r.Inputs.SHA
		}
		rows = append(rows, []span{plain.of(f.Label), plain.of(f.Value)})
	}
	p.table("", rows)
	p.causes(Run{Result: r, FS: fsys})
	p.tests(r, maxTestsInFile)
	p.warnings(r.Warnings)
	p.leftBehind([]Run{{Result: r}})

	p.section("steps")
	rows = nil
	end := judgedEnds(r)
	for i := range r.Steps {
		s := &r.Steps[i]
		how, _, _ := end(s)
		rows = append(rows, []span{plain.of(string(s.Room)), plain.of(stepName(s)), plain.of(how), plain.of(seconds(s.Seconds)), plain.of(s.Log)})
	}
	p.table("", rows)

	p.section("files sent")
	err := p.quote(fsys, receipt.FileSent)
	p.task(string(g.Task))
	for _, c := range r.Checks {
		p.section("check " + c.Name + ": " + outcomeWord(c.Outcome))
		for _, declared := range g.Checks {
			if declared.Name == c.Name {
				p.block(plain.of("$ "), plain, declared.Run)
			}
		}
		p.block(plain.of(""), plain, c.Detail)
		if c.Log != "" {
			err = errors.Join(err, p.quoteLog(fsys, c.Log))
		}
	}
	return errors.Join(err, p.err)
}

// task prints the task byte for byte, unless a terminal or a CI system would
// obey a part of it.
func (p *printer) task(task string) {
	if task == "" {
		return
	}
	var safe strings.Builder
	for line := range strings.Lines(task) {
		body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		safe.WriteString(p.format([]span{plain.of(body)}) + line[len(body):])
	}
	if safe.String() == task {
		p.section("task")
	} else {
		p.section("task, with escapes spelt out (" + receipt.FileTask + " is exact)")
	}
	p.raw(safe.String())
	if !strings.HasSuffix(task, "\n") {
		p.line()
	}
}

func (p *printer) section(title string) {
	p.line()
	p.line(plain.of("== " + title + " " + strings.Repeat("=", max(72-len(title), 2))))
}

// quote streams a file.
func (p *printer) quote(fsys fs.FS, name string) error {
	return eachLine(fsys, name, 64<<10, func(line []byte, _ bool) bool {
		p.line(plain.of(string(line)))
		return p.err == nil
	})
}

// How much of a log RECEIPT.txt holds.
const (
	logStart = 16 << 10
	logEnd   = 48 << 10
)

// quoteLog prints a log, without its middle if it is long. The margin keeps its
// lines from passing for ours.
func (p *printer) quoteLog(fsys fs.FS, name string) error {
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	quote := func(size int64) error {
		data, err := io.ReadAll(io.LimitReader(file, size))
		for line := range strings.Lines(string(data)) {
			p.line(plain.of("│ "), plain.of(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
		}
		return err
	}
	middle := info.Size() - logStart - logEnd
	seeker, ok := file.(io.Seeker)
	if middle <= 0 || !ok {
		return quote(logStart + logEnd)
	}
	startErr := quote(logStart)
	p.line(plain.f("[%d bytes are left out here; they are in %s]", middle, name))
	_, err = seeker.Seek(middle, io.SeekCurrent)
	return errors.Join(startErr, err, quote(logEnd))
}
