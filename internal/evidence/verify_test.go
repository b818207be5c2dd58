package evidence

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// complaints is all that reading and verifying dir has to say against it.
func complaints(dir string, trust *Trust) string {
	records, err := Open(dir)
	if err != nil {
		return err.Error()
	}
	all := VerifyRun(dir, records)
	for _, rec := range records {
		_, problems := rec.Verify(trust)
		all = append(all, problems...)
	}
	return strings.Join(all, "\n")
}

func TestVerifyNamesAnyFileThatWasTouched(t *testing.T) {
	key := keygen(t, "ed25519")
	signer, trust := must(LoadSigner(key)), must(LoadTrust(key+".pub"))
	model := finished(t, t.TempDir(), "g", signer)
	if got := complaints(model, trust); got != "" {
		t.Fatal(got)
	}
	names := append(slices.Collect(maps.Keys(must(Open(model))[0].Result.Files)), receipt.FileReceipt, receipt.FileSignature)
	for how, tamper := range map[string]func(path string) error{
		"changed": func(path string) error {
			data := must(os.ReadFile(path))
			if strings.HasSuffix(path, receipt.FileReceipt) {
				return os.WriteFile(path, append(data, ' '), 0o644) // still parses
			}
			return os.WriteFile(path, append(data, 'x'), 0o644)
		},
		"removed": os.Remove,
		"copied":  func(path string) error { return os.Link(path, path+".copy") },
		"a link to the same bytes": func(path string) error {
			outside := filepath.Join(t.TempDir(), "same")
			check(t, os.Rename(path, outside))
			return os.Symlink(outside, path)
		},
		"a FIFO": func(path string) error { check(t, os.Remove(path)); return syscall.Mkfifo(path, 0o644) },
	} {
		for _, name := range names {
			out := t.TempDir()
			dir := finished(t, out, "g", signer)
			check(t, tamper(filepath.Join(dir, name)))
			for _, got := range []string{complaints(dir, trust), complaints(dir, nil), complaints(out, trust)} {
				if !strings.Contains(got, name) {
					t.Errorf("%s %s: verify says %q", name, how, got)
				}
			}
		}
	}
}

func TestAHostileReceiptReadsNothingOutside(t *testing.T) {
	out := t.TempDir()
	dir := finished(t, out, "g", nil)
	secret := testkit.Write(t, out, "secret", "x")
	sum := must(hashFile(os.DirFS(out), "secret"))
	check(t, os.Symlink(out, filepath.Join(dir, "up")))
	check(t, os.Symlink("task.md", filepath.Join(dir, "near")))
	outside := []string{secret, "../secret", "logs/../../secret", "up/secret", "near"}

	r := must(Open(dir))[0].Result
	for _, name := range outside {
		r.Files[name] = sum
	}
	testkit.Write(t, dir, receipt.FileReceipt, string(must(json.Marshal(r))))
	rec := must(Open(dir))[0]
	got := complaints(dir, nil)
	for _, name := range outside {
		if _, err := rec.FS.Open(name); err == nil {
			t.Errorf("%s opens", name)
		}
		if !strings.Contains(got, name) {
			t.Errorf("%s passes: %s", name, got)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"verdict":"splendid","format":2}`:            "format 2",
		`{"format":1,"gate":"g","verdict":"splendid"}`: "not a verdict",
		`{"format":1,"gate":"g"} trailing`:             "does not parse",
		`null`:                                         "not a gatekeeper receipt",
	} {
		_, err := Open(filepath.Dir(testkit.Write(t, t.TempDir(), receipt.FileReceipt, text)))
		refused(t, err, want)
	}
	huge := testkit.Write(t, t.TempDir(), receipt.FileReceipt, "")
	check(t, os.Truncate(huge, 1<<34))
	_, err := Open(filepath.Dir(huge))
	refused(t, err, "larger than 64 MiB")
	_, err = Open(t.TempDir())
	refused(t, err, "no receipt.json")
}

func TestARunsFolderMustBeWhole(t *testing.T) {
	both := func(r *receipt.Result) { r.RunGates = []string{"a", "b"} }
	for want, tamper := range map[string]func(out string){
		"":                                func(string) {},
		"gate b is missing":               func(out string) { check(t, os.Rename(out+"/b", t.TempDir()+"/b")) },
		"extra.txt is not part":           func(out string) { testkit.Write(t, out, "extra.txt", "") },
		"b holds the evidence of gate a":  func(out string) { finished(t, out, "b", nil, both, func(r *receipt.Result) { r.Gate = "a" }) },
		"verify each gate's folder on it": func(out string) { finished(t, out, "b", nil, both, func(r *receipt.Result) { r.Run = "run-0" }) },
	} {
		out := t.TempDir()
		finished(t, out, "a", nil, both)
		finished(t, out, "b", nil, both)
		tamper(out)
		if got := complaints(out, nil); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
