package gate

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryCodeIsInTheManualUnderItsVerdict(t *testing.T) {
	page, err := os.ReadFile("../../docs/verdicts.md")
	if err != nil {
		t.Fatal(err)
	}
	headings := map[Verdict]string{Fail: "Reasons for FAIL", Blocked: "Reasons for BLOCKED", Pass: "Warnings"}
	for code, verdict := range verdicts {
		_, section, _ := strings.Cut(string(page), "\n## "+headings[verdict])
		if section, _, _ = strings.Cut(section, "\n## "); !strings.Contains(section, "\n| `"+string(code)+"` |") {
			t.Errorf("docs/verdicts.md has no row for %s under %q", code, headings[verdict])
		}
	}
}

// A string literal would pass for a Code without being a row of the table.
func TestNoCodeIsMadeUpOutsideTheTable(t *testing.T) {
	madeUp := regexp.MustCompile(`Reasonf\("|Reason\{Code: "|gate\.Code\("|gate\.Code += "`)
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if found := madeUp.Find(text); found != nil {
			t.Errorf("%s makes up a code: %s", path, found)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
