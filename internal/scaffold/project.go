package scaffold

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/glob"
	"gatekeeper/internal/text"
)

// project is one folder that has a test command of its own.
type project struct {
	*gateFile
	dir   string   // from the gate file's folder
	files []string // the committed files, from dir
	// members are the folders below dir that its test command covers.
	members []string
}

// below returns the project in one of this one's folders.
func (p *project) below(dir string) *project {
	sub := &project{gateFile: p.gateFile, dir: path.Join(p.dir, dir)}
	for _, file := range p.files {
		if rest, ok := strings.CutPrefix(file, dir+"/"); ok {
			sub.files = append(sub.files, rest)
		}
	}
	return sub
}

// find returns the files that the patterns match. A pattern starts at the
// project's folder, so one for any depth begins with "**/".
func (p *project) find(patterns ...string) []string {
	wanted := glob.Rooted(patterns)
	var found []string
	for _, file := range p.files {
		if selected, _ := wanted.Decide(file, false); selected {
			found = append(found, file)
		}
	}
	return found
}

func (p *project) has(patterns ...string) bool { return len(p.find(patterns...)) > 0 }

// read returns a file of the project with LF line ends, or nothing.
func (p *project) read(name string) string {
	if !slices.Contains(p.files, name) {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(p.folder, p.dir, name))
	return strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
}

// firstWith returns the first of the files whose text matches, or nothing.
func (p *project) firstWith(expression string, files []string) string {
	wanted := regexp.MustCompile(expression)
	for _, file := range files {
		if wanted.MatchString(p.read(file)) {
			return file
		}
	}
	return ""
}

// ask runs one of the operator's tools in the project's folder, with some more
// variables set.
func (p *project) ask(env []string, name string, args ...string) (string, bool) {
	ctx, cancel := context.WithTimeout(p.ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = filepath.Join(p.folder, p.dir)
	cmd.WaitDelay = time.Second
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}

// note adds a note, which names the project's folder unless that is the gate file's.
func (p *project) note(format string, args ...any) {
	if p.dir == "." {
		p.gateFile.note(format, args...)
	} else {
		p.gateFile.note("in %s, %s", p.dir, fmt.Sprintf(format, args...))
	}
}

func (p *project) setup(name, run string, c *cache) {
	p.add(step{Block: "setup", Name: name, Run: run, Cache: c})
}

func (p *project) check(name, run string) {
	p.add(step{Block: "check", Name: name, Run: run})
}

func (p *project) tests(framework, run string) {
	p.add(step{Block: "tests", Name: "test", Framework: framework, Run: run})
}

// testsByExitCode stands in for tests where there are no results for each test.
func (p *project) testsByExitCode(run, why string) {
	p.check("test", run)
	p.note("%s, so the gate has a check in place of a tests block, and trusts its exit code", why)
}

func (p *project) add(s step) {
	if p.dir != "." {
		s.Dir = p.dir
	}
	name := p.named(s.Name)
	s.Name = name
	for n := 2; slices.ContainsFunc(p.Steps, func(other step) bool { return strings.EqualFold(other.Name, s.Name) }); n++ {
		s.Name = fmt.Sprintf("%s-%d", name, n)
	}
	p.Steps = append(p.Steps, s)
}

// named puts the project's folder before a name, unless that is the gate file's.
func (p *project) named(name string) string {
	if p.dir == "." {
		return name
	}
	folder := regexp.MustCompile(`\W+`).ReplaceAllString(p.dir, "-")
	return strings.TrimLeft(fmt.Sprintf("%.80s-%s", folder, name), "-")
}

// lookForVersion notes whether one of the files takes a version from git's tags.
func (p *project) lookForVersion(patterns ...string) {
	const tools = `git.{0,40}\bdescribe\b|GIT_EXECUTABLE\W+describe|setuptools[-_]scm|use_scm_version|hatch-vcs|versioneer|versioningit|dunamai|dynamic-versioning|git-versioning|source *= *"scm"`
	if file := p.firstWith(tools, p.find(patterns...)); file != "" {
		p.versionFrom = path.Join(p.dir, file)
	}
}

func shellWord(s string) string {
	if regexp.MustCompile(`^[\w@./:=-]+$`).MatchString(s) {
		return s
	}
	return text.ShellQuote(s)
}
