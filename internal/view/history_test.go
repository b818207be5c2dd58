package view

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/history"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/past"
)

func lookAtHistory(t *testing.T, b *browser) {
	root := t.TempDir()
	past.Nights(t, root, 5, 45, 3)
	const markup = `"><img onerror=x>`
	late := past.New(markup, 44, 1)
	late.Run = markup
	late.Reasons = []gate.Reason{{Code: markup}}
	late.Write(t, root)
	testkit.Write(t, root, markup+"2/receipt.json", "{")
	var page strings.Builder
	if err := HistoryHTML(&page, history.Read([]string{root}, nil)); err != nil {
		t.Fatal(err)
	}
	b.open(t, "/history.html", page.String())
	assertHas(t, b.text(t, "header"), "226 runs of 6 gates, from 2026-09-01 to 2026-10-15", "model cost", "EUR")
	assertHas(t, b.text(t, ".name b"), "All gates|"+markup+"|tickets.101.fix")
	assertHas(t, b.text(t, "#flips"), "tests.test_orders.test_1")
	assertHas(t, b.text(t, "#skipped"), markup, "does not parse")
	for what, holds := range map[string]string{
		"no text became an element":                     `!document.querySelector("img")`,
		"each gate's night has a cell, with three bars": `document.querySelectorAll("section:not(.overall) .cells > div i").length == 3 * 226`,
		"a cell is under its date":                      `document.querySelector("section:nth-child(3) .cells > div").getBoundingClientRect().left == document.querySelector(".dates span:last-child").getBoundingClientRect().left`,
		"the latest night is in view":                   `document.querySelector(".dates span:last-child").getBoundingClientRect().right < innerWidth`,
	} {
		if !act(t, b, chromedp.Evaluate[bool](holds)) {
			t.Errorf("not true: %s", what)
		}
	}
	b.look(t, "history")
}
