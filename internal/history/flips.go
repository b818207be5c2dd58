package history

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Flip is a test that both passed and failed with no change of input.
type Flip struct {
	Gate  string `json:"gate"`
	Check string `json:"check"`
	Test  string `json:"test,omitempty"` // empty when only the check as a whole is known to flip

	// These cover only the inputs with which it did both.
	Passed     int       `json:"passed"`
	Failed     int       `json:"failed"`
	LastFailed time.Time `json:"last_failed"`
	FailedIn   string    `json:"failed_in"` // the evidence of that run
	PassedIn   string    `json:"passed_in"` // the evidence of a run with the same inputs
}

// digest stands for some text, so that a long history holds little of each receipt.
type digest [16]byte

func digestOf(parts ...string) digest {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return digest(sum[:])
}

func inputsOf(b *evidence.Brief) digest {
	in, host := b.Inputs, b.Host
	parts := []string{in.SHA, in.ConfigSHA256, in.TaskSHA256, host.Provider, host.Type, host.Arch, host.Image, host.ImageDigest}
	for _, name := range slices.Sorted(maps.Keys(in.Variables)) {
		parts = append(parts, name, string(in.Variables[name].Value))
	}
	for _, name := range slices.Sorted(maps.Keys(in.Files)) {
		parts = append(parts, name, in.Files[name])
	}
	return digestOf(parts...)
}

// check is what a receipt says of a check that ran. The result of each test is
// in a far larger file, which is read only when receipts disagree.
type check struct {
	name    string
	outcome receipt.Outcome

	hasTests     bool
	after        digest // of the counts and the failures after the change
	failedBefore int
	namesBefore  digest // of the tests that failed before; zero if the receipt does not name them all
}

func newCheck(c receipt.CheckResult) check {
	kept := check{name: c.Name, outcome: c.Outcome}
	t := c.Tests
	if t == nil {
		return kept
	}
	kept.hasTests = true
	kept.after = digestOf(strconv.Itoa(t.Passed), strconv.Itoa(t.Failed), c.Detail, strings.Join(t.Fixed, "\n"), strings.Join(t.Broken, "\n"))
	stillFailing := t.Failed - len(t.Broken)
	kept.failedBefore = len(t.Fixed) + stillFailing
	if stillFailing == 0 {
		kept.namesBefore = digestOf(t.Fixed...)
	}
	return kept
}

// sample is one check of one run.
type sample struct {
	check
	run *Run
}

// sameInputs names the samples that should agree. With no tree, those are the
// runs on the untouched commit, whatever change followed.
type sameInputs struct {
	inputs      digest
	check, tree string
}

// findFlips adds the flips in one gate's runs, which are in the order of time.
func (h *History) findFlips(name string, runs []*Run) {
	groups := map[sameInputs][]sample{}
	var order []sameInputs
	add := func(key sameInputs, s sample) {
		if groups[key] = append(groups[key], s); len(groups[key]) == 1 {
			order = append(order, key)
		}
	}
	for _, r := range runs {
		// When a host or a service broke, a test that failed is not at fault.
		if r.tree == "" || slices.ContainsFunc(r.Reasons, func(c gate.Code) bool { return c != gate.Flaky && c.Verdict() == gate.Blocked }) {
			continue
		}
		for _, c := range r.checks {
			add(sameInputs{r.inputs, c.name, r.tree}, sample{c, r})
			if c.hasTests {
				add(sameInputs{r.inputs, c.name, ""}, sample{c, r})
			}
		}
	}

	type subject struct{ check, test string }
	all := map[subject]Flip{}
	for _, key := range order {
		for test, f := range h.flipsIn(groups[key], key.tree == "") {
			earlier := all[subject{key.check, test}]
			passed, failed := earlier.Passed+f.Passed, earlier.Failed+f.Failed
			if earlier.LastFailed.After(f.LastFailed) {
				f = earlier
			}
			f.Gate, f.Check, f.Test = name, key.check, test
			f.Passed, f.Failed = passed, failed
			all[subject{key.check, test}] = f
		}
	}
	h.Flips = append(h.Flips, slices.SortedFunc(maps.Values(all), func(a, b Flip) int {
		return cmp.Or(strings.Compare(a.Check, b.Check), strings.Compare(a.Test, b.Test))
	})...)
}

// flipsIn returns what both passed and failed in samples with the same inputs.
func (h *History) flipsIn(samples []sample, before bool) tally {
	results := tally{}
	if before && disagreeBefore(samples) || !before && disagreeAfter(samples) {
		for _, s := range samples {
			h.countTests(results, s, before)
		}
		results.keepFlips()
	}
	if before || len(results) > 0 {
		return results
	}
	for _, s := range samples {
		if s.outcome != receipt.CheckFailed {
			results.count("", receipt.TestPassed, s.run)
		}
		if s.outcome != receipt.CheckPassed {
			results.count("", receipt.TestFailed, s.run)
		}
	}
	results.keepFlips()
	return results
}

func disagreeAfter(samples []sample) bool {
	return slices.ContainsFunc(samples, func(s sample) bool { return s.after != samples[0].after })
}

func disagreeBefore(samples []sample) bool {
	var names digest
	return slices.ContainsFunc(samples, func(s sample) bool {
		names = cmp.Or(names, s.namesBefore)
		return s.failedBefore != samples[0].failedBefore || cmp.Or(s.namesBefore, names) != names
	})
}

func (h *History) countTests(results tally, s sample, before bool) {
	statuses := map[string]receipt.TestStatus{}
	err := evidence.EachTest(evidence.FS(s.run.Evidence), s.name, func(t *receipt.TestResult) {
		status := t.After
		if before {
			status = t.Before
		}
		// Tests in different files may share an id, and one of each result is no flip.
		if status != "" && statuses[t.ID] != receipt.TestFailed {
			statuses[t.ID] = status
		}
	})
	if err != nil {
		h.skip(s.run.Evidence, err)
		return
	}
	for id, status := range statuses {
		results.count(id, status, s.run)
	}
}

// tally counts how each test ended. The check as a whole has the empty id.
type tally map[string]Flip

func (all tally) count(id string, status receipt.TestStatus, r *Run) {
	f := all[id]
	switch status {
	case receipt.TestPassed:
		f.Passed++
		f.PassedIn = r.Evidence
	case receipt.TestFailed:
		f.Failed++
		f.FailedIn = r.Evidence
		f.LastFailed = r.Started
	default:
		return
	}
	all[id] = f
}

func (all tally) keepFlips() {
	maps.DeleteFunc(all, func(_ string, f Flip) bool { return f.Passed == 0 || f.Failed == 0 })
}
