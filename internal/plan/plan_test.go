package plan

import (
	"fmt"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

func TestSkip(t *testing.T) {
	for _, tc := range []struct {
		check     gate.Check
		runFrozen bool
		want      string
	}{
		{gate.Check{}, false, ""},
		{gate.Check{Frozen: "costs money"}, false, "frozen: costs money"},
		{gate.Check{Frozen: "costs money"}, true, ""},
		{gate.Check{WhenChanged: []string{"*.go"}}, false, ""},
		{gate.Check{WhenChanged: []string{"*.go", "!b.go"}}, false, "the patch touches none of *.go, !b.go"},
		{gate.Check{WhenChanged: []string{"web/"}, Frozen: "x"}, true, "the patch touches none of web/"},
	} {
		if got := Skip(tc.check, []string{"README", "a/b.go"}, tc.runFrozen); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestRooms(t *testing.T) {
	check := func(name string, red bool, with ...string) gate.Check {
		return gate.Check{Command: gate.Command{Name: name}, RedBefore: red, RedWith: with}
	}
	tests := check("t", true)
	tests.Tests = &gate.Tests{}
	frozen := check("f", false)
	frozen.Tests = &gate.Tests{}
	frozen.Frozen = "slow"
	checks := []gate.Check{check("a", false), check("b", true), check("c", true, "x"), check("d", true, "x"), tests, frozen}
	for want, g := range map[string]gate.Gate{
		"proof:abcdtf": {},
		"baseline:t work:b red[x]:cd proof:abcdtf": {Agent: &gate.Agent{}},
		"baseline:t red:b red[x]:cd proof:abcdtf":  {Patch: &gate.Patch{}},
	} {
		g.Checks = checks
		var got []string
		for _, room := range Rooms(&g, false) {
			line := strings.TrimSuffix(fmt.Sprint(room.Role, room.With), "[]") + ":"
			for _, c := range room.Checks {
				line += c.Name
			}
			got = append(got, strings.ReplaceAll(line, " ", ""))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
