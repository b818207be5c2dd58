package evidence

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func passing(name string) (*gate.Gate, *receipt.Result) {
	return &gate.Gate{Name: name, Task: []byte("\uFEFFfix it\r\n")},
		&receipt.Result{Run: "run-1", Gate: name, Verdict: gate.Pass, Teardown: receipt.Teardown{Confirmed: true}}
}

// finished writes a passing gate's evidence below out, and returns its folder.
func finished(t *testing.T, out, name string, signer *Signer, edits ...func(*receipt.Result)) string {
	t.Helper()
	g, r := passing(name)
	f := must(Begin(out, g, r))
	log, rel, err := f.Log("proof-check-unit")
	check(t, err)
	must(io.WriteString(log, "ok\n"))
	check(t, log.Close())
	r.Steps = []receipt.Step{{Room: gate.ProofRoom, Kind: gate.KindCheck, Name: "unit", Log: rel}}
	for _, edit := range edits {
		edit(r)
	}
	check(t, f.Finish(g, r, nil, signer))
	return f.Path()
}

func TestBeginReplacesAPassWithAnUnfinishedReceipt(t *testing.T) {
	out := t.TempDir()
	dir := finished(t, out, "g", must(LoadSigner(keygen(t, "ed25519"))))
	check(t, WriteRunReport(out, receipt.FileJUnit, func(w io.Writer) error {
		_, err := io.WriteString(w, receipt.RunReportMark)
		return err
	}))
	usersPage := testkit.Write(t, out, receipt.FileIndex, "mine")

	g, r := passing("g")
	must(Begin(out, g, r))
	rec := must(Open(dir))[0]
	if rec.Result.Verdict != gate.Blocked || rec.Result.Reasons[0].Code != gate.Unfinished {
		t.Errorf("receipt: %+v", rec.Result)
	}
	if _, problems := rec.Verify(nil); len(problems) == 0 {
		t.Error("an unfinished run verifies")
	}
	for _, name := range []string{"g/receipt.json.sig", "g/logs/proof-check-unit.log", "g/steps.tsv", receipt.FileJUnit} {
		if _, err := os.Lstat(filepath.Join(out, name)); err == nil {
			t.Errorf("the older run's %s is still there", name)
		}
	}
	if got := must(fs.ReadFile(rec.FS, receipt.FileTask)); !bytes.Equal(got, g.Task) {
		t.Errorf("task.md is %q", got)
	}
	refused(t, WriteRunReport(out, receipt.FileIndex, func(io.Writer) error { return nil }), "did not write it")
	if got := string(must(os.ReadFile(usersPage))); got != "mine" {
		t.Errorf("the user's index.html is now %q", got)
	}
}

func TestBeginDeletesNothingButEvidence(t *testing.T) {
	for name, plant := range map[string]func(out string) string{
		"a source folder": func(out string) string { return testkit.Write(t, out, "g/main.go", "x") },
		"logs of its own": func(out string) string { return testkit.Write(t, out, "g/logs/a.log", "x") },
		"another receipt": func(out string) string { return testkit.Write(t, out, "g/receipt.json", `{"total":3}`) },
		"a file":          func(out string) string { return testkit.Write(t, out, "g", "x") },
		"notes in evidence": func(out string) string {
			return testkit.Write(t, finished(t, out, "g", nil), "notes.txt", "x")
		},
		"a link to evidence": func(out string) string {
			dir := finished(t, t.TempDir(), "g", nil)
			check(t, os.Symlink(dir, filepath.Join(out, "g")))
			return filepath.Join(dir, receipt.FileReceipt)
		},
	} {
		out := t.TempDir()
		path := plant(out)
		before := must(os.ReadFile(path))
		g, r := passing("g")
		if _, err := Begin(out, g, r); err == nil {
			t.Errorf("%s: accepted", name)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: changed", name)
		}
	}
}

func TestTwoRunsCannotShareAFolder(t *testing.T) {
	out := t.TempDir()
	g, r := passing("g")
	first := must(Begin(out, g, r))
	_, err := Begin(out, g, r)
	refused(t, err, "another run")
	check(t, first.Finish(g, r, nil, nil))
	must(Begin(out, g, r))
}

func TestFinishKeepsTheReceiptWhenAReportFails(t *testing.T) {
	g, r := passing("g")
	g.Source.Repo = "https://me:hunter2@git.example/repo"
	r.Patch = &gate.PatchSummary{}
	f := must(Begin(t.TempDir(), g, r))
	broken := Report{"broken.txt", func(io.Writer, *gate.Gate, *receipt.Result, fs.FS) error { return errors.New("no ink") }}
	refused(t, f.Finish(g, r, []Report{broken}, nil), "broken.txt: no ink")

	rec := must(Open(f.Path()))[0]
	if _, problems := rec.Verify(nil); rec.Result.Verdict != gate.Blocked || len(problems) > 0 {
		t.Errorf("verdict %s, problems %q", rec.Result.Verdict, problems)
	}
	if bytes.Contains(rec.receipt, []byte("null")) {
		t.Errorf("a null in the receipt:\n%s", rec.receipt)
	}
	if repo := must(rec.Gate()).Source.Repo; repo != "https://git.example/repo" {
		t.Errorf("gate.json records the repository as %s", repo)
	}
}

func TestLogNamesStayInTheFolderAndApart(t *testing.T) {
	g, r := passing("g")
	f := must(Begin(t.TempDir(), g, r))
	for _, want := range []string{"logs/.._.._a_b.log", "logs/.._.._a_b.2.log"} {
		w, rel, err := f.Log("../../a b")
		check(t, errors.Join(err, w.Close()))
		if rel != want {
			t.Errorf("got %s, want %s", rel, want)
		}
	}
}

func TestLogKeepsItsTail(t *testing.T) {
	const limit = 200
	dir := t.TempDir()
	path := filepath.Join(dir, "a.log")
	rapid.Check(t, func(t *rapid.T) {
		log := &tailLog{path: path, limit: limit, file: must(os.Create(path))}
		var all []byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 37, 100, 199, 200, 201, 450}), 0, 6).Draw(t, "writes") {
			for range size {
				all = append(all, byte(len(all)%251))
			}
			if n, err := log.Write(all[len(all)-size:]); n != size || err != nil {
				t.Fatalf("wrote %d of %d: %v", n, size, err)
			}
			if sofar := must(os.ReadFile(path)); len(sofar) > limit || !bytes.HasSuffix(all, sofar) {
				t.Fatalf("a kill now would leave %q", sofar)
			}
		}
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		got := must(os.ReadFile(path))
		mark, end, _ := bytes.Cut(got, []byte("\n"))
		if len(all) <= limit && !bytes.Equal(got, all) ||
			len(all) > limit && (len(got) != limit || !bytes.Contains(mark, []byte("truncated")) || !bytes.HasSuffix(all, end)) {
			t.Fatalf("of %d bytes it kept %q", len(all), got)
		}
	})
}

func TestDefaultOutIsIgnoredByGitAndLatestFindsIt(t *testing.T) {
	repo := t.TempDir()
	testkit.Commit(t, repo, testkit.Files{"gate.hcl": ""})
	if got := Latest(repo); got != "" {
		t.Errorf("Latest before any run: %s", got)
	}
	// Each is later than the one before, whichever way their random ends sort.
	for i, run := range []string{"20260101-000000-ffffff", "20260101-000001-bbbbbb", "20260101-000001-aaaaaa", "20260101-000001-cccccc"} {
		out := must(DefaultOut(repo, run))
		finished(t, out, "g", nil, func(r *receipt.Result) { r.Started = time.UnixMilli(int64(i)) })
		must(DefaultOut(repo, "20260101-000002-000000")) // ended before any gate began
		if got := Latest(repo); got != out {
			t.Errorf("Latest is %s, want %s", got, out)
		}
	}
	if status := testkit.Git(t, repo, "status", "--porcelain"); status != "" {
		t.Errorf("git sees %s", status)
	}
}
