package hclconfig_test

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/language.md")

// TestTheReferenceHasEveryAttribute writes the table below each comment such as
// <!-- attributes: gate.source gate.patch -->, and compares it with the page.
func TestTheReferenceHasEveryAttribute(t *testing.T) {
	page := filepath.Join(testkit.ModuleRoot(t), "docs/language.md")
	marker := regexp.MustCompile(`<!-- attributes: (.*) -->\n(?:\n?\|.*\n)*`)
	missing := hclconfig.Reference()
	want := marker.ReplaceAllStringFunc(read(t, page), func(old string) string {
		patterns := marker.FindStringSubmatch(old)[1]
		var entries []hclconfig.Entry
		for pattern := range strings.FieldsSeq(patterns) {
			missing = slices.DeleteFunc(missing, func(e hclconfig.Entry) bool {
				matched, _ := path.Match(pattern, e.Block)
				if matched {
					entries = append(entries, e)
				}
				return matched
			})
		}
		return "<!-- attributes: " + patterns + " -->\n\n" + referenceTable(entries)
	})
	for _, e := range missing {
		t.Errorf("docs/language.md lacks %s: add the line <!-- attributes: %s -->", e.Name, e.Block)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if want != read(t, page) {
		t.Error("docs/language.md is out of date: go test ./internal/hclconfig -run Reference -update")
	}
}

// referenceTable has one line for an attribute that several blocks take.
func referenceTable(entries []hclconfig.Entry) string {
	var attributes []*hclconfig.Attribute
	takenBy := map[*hclconfig.Attribute][]string{}
	blocks := map[string]bool{}
	for _, e := range entries {
		if takenBy[e.Attribute] == nil {
			attributes = append(attributes, e.Attribute)
		}
		takenBy[e.Attribute] = append(takenBy[e.Attribute], "`"+e.Block[strings.LastIndex(e.Block, ".")+1:]+"`")
		blocks[e.Block] = true
	}
	slices.SortStableFunc(attributes, func(a, b *hclconfig.Attribute) int { return len(takenBy[b]) - len(takenBy[a]) })
	var table strings.Builder
	line := func(in, rest string) {
		if len(blocks) > 1 {
			table.WriteString("| " + in + " ")
		}
		table.WriteString(strings.ReplaceAll(rest, "|  |", "| |") + "\n")
	}
	line("in", "| attribute | type | default | meaning | widens when |")
	line("---", "| --- | --- | --- | --- | --- |")
	for _, a := range attributes {
		name := "`" + a.Name + "`"
		if a.Required {
			name = "**" + name + "**"
		}
		in := strings.Join(takenBy[a], ", ")
		if len(takenBy[a]) == len(blocks) {
			in = "all"
		}
		line(in, fmt.Sprintf("| %s | %s | %s | %s | %s |", name, a.Type, a.Default, a.Help, a.Widens.When))
	}
	return table.String()
}
