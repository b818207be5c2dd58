package lifecycle

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/verdict"
)

// runCanary plants a failure in a test, and runs that test.
func (x *rooms) runCanary(r *room, target verdict.Target) error {
	c := target.Check
	files, err := x.testFiles(r, c, !target.AsMerged)
	if err != nil {
		return err
	}
	if r.record.Canaries == nil {
		r.record.Canaries = map[string]record.Canary{}
	}
	canary, err := plant(target, files)
	if _, ours := errors.AsType[gate.Reason](err); ours || x.wall.Err() != nil {
		return err // the controller could not read a source file
	}
	if err != nil {
		r.record.Canaries[c.Name] = record.Canary{Problem: err.Error()}
		return nil
	}
	narrow, problem, err := x.passesAgain(r, c, files, canary.Test)
	if err != nil {
		return err
	}
	if problem != "" {
		r.record.Canaries[c.Name] = record.Canary{File: canary.Files[0].Path, Problem: problem, Unsteady: true}
		return nil
	}
	r.record.Canaries[c.Name] = record.Canary{Mark: canary.Mark, File: canary.Files[0].Path}
	run := framework.Run{Planted: canary.Only}
	if narrow {
		run.Only = canary.Only
	}
	files.add(canary.Files)
	cmd := x.checkCommand(r, gate.KindCanary, c)
	x.addReporter(&cmd, r, c, files, run)
	_, err = x.exec(x.wall, r, cmd)
	return err
}

// passesAgain finds a way to run the canary's test in which it passes without
// the canary. A canary proves nothing in any other run, because the change's
// code may cheat only among all the tests, or only once.
//
// The test runs alone first. If it does not pass so, all the tests run, since it
// may depend on the others. The problem is set if it fails then too.
func (x *rooms) passesAgain(r *room, c gate.Check, files *testFiles, test testreport.Test) (alone bool, problem string, _ error) {
	if !test.Passed() {
		return true, "", nil // on the untouched commit, there may be no test that passes
	}
	key := test.Key()
	for i, only := range [][]testreport.Test{{test}, nil} {
		cmd := x.checkCommand(r, gate.KindAgain, c)
		cmd.attempt = i + 1
		x.addReporter(&cmd, r, c, files, framework.Run{Only: only})
		if _, err := x.exec(x.wall, r, cmd); err != nil {
			return false, "", err
		}
		var results []testreport.Test
		if report := r.record.Last().Report; report != nil {
			results = report.Tests
		}
		if slices.ContainsFunc(results, func(t testreport.Test) bool { return t.Passed() && t.Key() == key }) {
			return only != nil, "", nil
		}
		// An id that changes from run to run is absent, and that says nothing.
		if only == nil && slices.ContainsFunc(results, func(t testreport.Test) bool { return t.Key() == key }) {
			problem = fmt.Sprintf("%s passed once, and does not pass when it is run again", test.ID())
		}
	}
	return false, problem, nil
}

// plant makes a canary in the best choice of tests that can hold one. Within a
// choice the test is drawn by chance, so that a change cannot know which it is.
func plant(target verdict.Target, files *testFiles) (canary framework.Canary, err error) {
	f, _ := framework.For(target.Check.Tests.Framework)
	err = errors.New("no test passed")
	for _, tests := range target.Choices {
		if len(tests) == 0 {
			continue
		}
		tests = slices.Clone(tests)
		mathrand.Shuffle(len(tests), func(i, j int) { tests[i], tests[j] = tests[j], tests[i] })
		if canary, err = f.Plant(tests, files, strings.ToLower(rand.Text())); err == nil {
			break
		}
	}
	return canary, err
}
