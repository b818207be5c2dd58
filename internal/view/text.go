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
	p.line(plain.f("%s  %s", verdictWord(r.Verdict), r.Gate))
	p.line(plain.of(meaning(r)))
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
	p.warnings(r.Warnings)
	p.leftBehind([]Run{{Result: r}})

	p.section("steps")
	rows = nil
	for i := range r.Steps {
		s := &r.Steps[i]
		how, _ := stepEnd(s)
		rows = append(rows, []span{plain.of(string(s.Room)), plain.of(stepName(s)), plain.of(how), plain.of(seconds(s.Seconds)), plain.of(s.Log)})
	}
	p.table("", rows)

	p.section("files sent")
	err := p.quote(fsys, receipt.FileSent, "")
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
			err = errors.Join(err, p.quote(fsys, c.Log, "│ "))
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

// quote streams a file. The margin keeps its lines from passing for ours.
func (p *printer) quote(fsys fs.FS, name, margin string) error {
	return eachLine(fsys, name, 64<<10, func(line []byte, _ bool) bool {
		p.line(plain.of(margin), plain.of(string(line)))
		return p.err == nil
	})
}
