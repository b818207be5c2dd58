package view

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

// browser is headless Chromium, which can reach nothing but the test's server.
type browser struct {
	ctx      context.Context
	server   *httptest.Server
	pages    sync.Map // path to HTML
	requests sync.Map // every URL that a page asked for
}

func newBrowser(t testing.TB) *browser {
	b := &browser{}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testkit.Tool(t, "chromium", "chromium")), chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := b.pages.Load(r.URL.Path)
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, page)
	}))
	t.Cleanup(b.server.Close)
	act(t, b, chromedp.EmulateViewport(1100, 800))
	err := chromedp.Listen(b.ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok {
			b.requests.Store(e.Request.URL, true)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func act[T any](t testing.TB, b *browser, action chromedp.Action[T]) T {
	t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (b *browser) open(t testing.TB, path, page string) {
	b.pages.Store(path, page)
	act(t, b, chromedp.Navigate(b.server.URL+path))
}

func (b *browser) text(t *testing.T, selector string) string {
	return act(t, b, chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector)))
}

// look checks the page's layout, light and dark, wide and narrow. With
// GATEKEEPER_SCREENSHOTS set to a folder, it keeps a picture of each.
func (b *browser) look(t *testing.T, name string) {
	var backgrounds []string
	for _, screen := range []struct {
		scheme string
		width  int64
	}{{"dark", 420}, {"dark", 1100}, {"light", 1100}} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		act(t, b, chromedp.EmulateViewport(screen.width, 800))
		backgrounds = append(backgrounds, act(t, b, chromedp.Evaluate[string](`getComputedStyle(document.body).backgroundColor`)))
		if width := act(t, b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)); width > screen.width {
			t.Errorf("%d pixels wide on a screen of %d", width, screen.width)
		}
		if dir := os.Getenv("GATEKEEPER_SCREENSHOTS"); dir != "" {
			testkit.Write(t, dir, fmt.Sprintf("%s-%s-%d.png", name, screen.scheme, screen.width), string(act(t, b, chromedp.FullScreenshot(100))))
		}
	}
	if backgrounds[1] == backgrounds[2] {
		t.Errorf("light and dark are both %s", backgrounds[1])
	}
}

func longSample() sample {
	s := newSample(gate.Fail)
	steps := slices.Repeat([]gate.TraceStep{shell("grep -rn health app tests | head -20")}, 5000)
	steps[4321].Banned = "grep"
	s.gate.Limits.Steps = len(steps)
	s.trace(steps...)
	return s
}

func TestReportsInChromium(t *testing.T) {
	b := newBrowser(t)
	var runs []Run
	var colours []string
	for verdict, wants := range [...]map[string]string{
		gate.Blocked: {"#reasons": "ProxyError", "#denied": `setup = ["files.example"]`, "#left": "gatekeeper destroy 7f3a", ".after .tag": "not run"},
		gate.Fail:    {"#reasons": "line 40.", ".offence": "aws sts get-caller-identity", "#drift": "3.12.1", ".after .tag": "failed"},
		gate.Pass: {".before": "1 failed", ".after": "3 passed", ".add": `12+    return {"ok": ok}`, ".del": `{"ok": True}`, "#teardown": "userdel",
			".step b": "setup install|red check unit|agent|setup install|check unit"},
	} {
		s := newSample(gate.Verdict(verdict))
		name := s.r.Verdict.String()
		s.r.Gate += "." + name
		runs = append(runs, s.run())
		t.Run(name, func(t *testing.T) {
			b.open(t, "/"+s.r.Gate+"/report.html", s.render(t, HTML))
			assertHas(t, b.text(t, "h1"), strings.ToUpper(name))
			for selector, want := range wants {
				assertHas(t, b.text(t, selector), want)
			}
			b.look(t, name)
			colours = append(colours, act(t, b, chromedp.Evaluate[string](`getComputedStyle(document.querySelector(".verdict")).backgroundColor`)))
		})
	}
	if slices.Sort(colours); len(slices.Compact(colours)) != 3 {
		t.Errorf("the verdicts' colours are %q", colours)
	}

	t.Run("trials", func(t *testing.T) { lookAtTrials(t, b) })

	t.Run("index", func(t *testing.T) {
		var page strings.Builder
		if err := Index(&page, runs); err != nil {
			t.Fatal(err)
		}
		b.open(t, "/index.html", page.String())
		assertHas(t, b.text(t, "#gates a"), "health.fail|health.blocked|health.pass")
		b.look(t, "index")
		act(t, b, chromedp.Navigate(act(t, b, chromedp.Evaluate[string](`document.querySelector("#gates a").href`))))
		assertHas(t, b.text(t, "h1"), "FAIL health.fail")
	})

	t.Run("history", func(t *testing.T) { lookAtHistory(t, b) })

	t.Run("hostile", func(t *testing.T) {
		s := hostileSample()
		for _, page := range []string{s.render(t, ofRun(Index)), s.render(t, HTML)} {
			b.open(t, "/hostile.html", page)
			if n := act(t, b, chromedp.Evaluate[int](`document.querySelectorAll("script, img, [onclick], [onerror]").length`)); n > 0 {
				t.Errorf("%d hostile elements", n)
			}
		}
		for _, part := range []string{"title", "h1", "#reasons", "#timeline", "#checks", ".diff summary", "#trace", "#denied", "#drift", "#task", "#teardown"} {
			assertHas(t, b.text(t, part), "<script>document.title='owned'</script>", `\x1b[2J`)
		}
		b.look(t, "hostile")
	})

	t.Run("5000 steps", func(t *testing.T) {
		b.open(t, "/long.html", longSample().render(t, HTML))
		if n := act(t, b, chromedp.Evaluate[int](`document.querySelectorAll(".chunk > div").length`)); n != 5000 {
			t.Errorf("%d rows", n)
		}
		assertHas(t, b.text(t, "#trace-4322.offence"), "model 4322")
	})

	seen := 0
	for url := range b.requests.Range {
		if seen++; !strings.HasPrefix(url.(string), b.server.URL) || !strings.HasSuffix(url.(string), ".html") {
			t.Errorf("a page asked for %s", url)
		}
	}
	if seen == 0 {
		t.Error("no request was seen, not even a page's own")
	}
}

// BenchmarkLongReport is the time from asking Chromium for a report of 5,000
// steps until it is drawn.
func BenchmarkLongReport(b *testing.B) {
	s, tab := longSample(), newBrowser(b)
	var page strings.Builder
	if err := HTML(&page, s.gate, s.r, s.files); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		tab.open(b, "/long.html", page.String())
		act(b, tab, chromedp.CaptureScreenshot())
	}
}
