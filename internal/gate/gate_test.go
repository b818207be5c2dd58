package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestHostPatterns(t *testing.T) {
	for _, tc := range []struct {
		pattern, host string
		port          int
		want          bool
	}{
		{"example.com", "example.com", 443, true},
		{"Example.COM.", "EXAMPLE.com.", 80, true},
		{"example.com", "example.com", 22, false},
		{"example.com", "www.example.com", 443, false},
		{"example.com:22", "example.com", 22, true},
		{"example.com:22", "example.com", 443, false},
		{"*.example.com", "a.b.example.com", 443, true},
		{"*.example.com", "example.com", 443, false},
		{"*.example.com", "badexample.com", 443, false},
		{"*.example.com", "a.example.com.evil.test", 443, false},
		{"*", "any.test", 443, true},
		{"*", "any.test", 8080, false},
		{"*:8080", "any.test", 8080, true},
		{"[2001:DB8::1]:5432", "2001:db8:0::1", 5432, true},
		{"192.0.2.1", "::ffff:192.0.2.1", 80, true},
	} {
		p, err := ParseHostPattern(tc.pattern)
		host, ok := CanonicalHost(tc.host)
		if err != nil || !ok || p.Admits(host, tc.port) != tc.want {
			t.Errorf("%+v: got %+v, %v, host %q", tc, p, err, host)
		}
	}
}

func TestBadHostPatterns(t *testing.T) {
	for _, text := range []string{
		"", ".", "*.", "**", "*.*", "a.*", "*a.com", "a..b", "a b", "a\n", "https://a.com", "a.com/x", "10.0.0.0/8", "u@a.com",
		"a.com:", "a.com:0", "a.com:65536", "a.com:http", ":80", "fe80::1%eth0", strings.Repeat("a.", 130) + "a",
	} {
		if p, err := ParseHostPattern(text); err == nil {
			t.Errorf("%q was read as %+v", text, p)
		}
	}
}

func TestAWildcardAdmitsExactlyTheNamesBelowIt(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	labels := func(most int) []string {
		parts := make([]string, 1+rng.IntN(most))
		for i := range parts {
			parts[i] = []string{"a", "b", "ab", "a-b"}[rng.IntN(4)]
		}
		return parts
	}
	for range 3000 {
		zone, host := labels(2), labels(4)
		p, err := ParseHostPattern("*." + strings.Join(zone, "."))
		want := len(host) > len(zone) && fmt.Sprint(host[len(host)-len(zone):]) == fmt.Sprint(zone)
		if err != nil || p.Admits(strings.Join(host, "."), 443) != want {
			t.Fatalf("*.%v and %v: want %v (%v)", zone, host, want, err)
		}
	}
}

func TestDurations(t *testing.T) {
	for in, want := range map[string]string{"90s": "1m30s", "20m": "20m", "1h30m": "1h30m", "60m": "1h", "1h0m10s": "1h0m10s", "10s": "10s", "1.5s": "1.5s"} {
		var d Duration
		if err := d.UnmarshalText([]byte(in)); err != nil || d.String() != want {
			t.Errorf("%s: got %s, %v; want %s", in, d, err, want)
		}
	}
	if new(Duration).UnmarshalText([]byte("20")) == nil {
		t.Error("a bare number was accepted")
	}
	rng := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		unit := []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour}[rng.IntN(4)]
		d, back := Duration(time.Duration(rng.IntN(1000))*unit), Duration(-1)
		text, _ := json.Marshal(d)
		if err := json.Unmarshal(text, &back); err != nil || back != d {
			t.Fatalf("%d was written as %s and read as %d (%v)", d, text, back, err)
		}
	}
}

func TestVerdictText(t *testing.T) {
	for verdict, want := range map[Verdict]string{0: `"blocked"`, Fail: `"fail"`, Pass: `"pass"`} {
		back := Verdict(-1)
		if text, _ := json.Marshal(verdict); string(text) != want || json.Unmarshal(text, &back) != nil || back != verdict {
			t.Errorf("%s: written as %s, read as %d", want, text, back)
		}
	}
	if new(Verdict).UnmarshalText([]byte("PASSED")) == nil {
		t.Error("an unknown verdict was accepted")
	}
}

func TestCodes(t *testing.T) {
	for want, codes := range map[Verdict]string{
		Blocked: "config source host connection_lost interrupted setup_blocked agent_missing not_red model flaky no_checks unfinished",
		Fail: "check_failed setup_failed agent_failed patch_rejected wall_clock step_limit token_limit secret_in_patch unportable_change drift " +
			"assert_failed path_not_allowed path_forbidden no_change no_trace identity_file banned_command server_left sandbox_path",
	} {
		for _, code := range strings.Fields(codes) {
			if got := Code(code).Verdict(); got != want {
				t.Errorf("%s: got %s, want %s", code, got, want)
			}
		}
	}
}

func TestReasonOf(t *testing.T) {
	wrapped := fmt.Errorf("pack: %w", Reasonf(BadSource, "no commit %q", "x").WithHint("fetch it"))
	if got, want := ReasonOf(wrapped, BadHost), (Reason{Code: BadSource, Message: `pack: no commit "x"`, Hint: "fetch it"}); got != want {
		t.Errorf("got %+v", got)
	}
	if got := ReasonOf(errors.New("down"), BadHost); got != (Reason{Code: BadHost, Message: "down"}) {
		t.Errorf("got %+v", got)
	}
}

func TestVerdictOf(t *testing.T) {
	fail, blocked := Reason{Code: CheckFailed}, Reason{Code: Flaky}
	for _, tc := range []struct {
		reasons []Reason
		want    Verdict
	}{{nil, Pass}, {[]Reason{blocked}, Blocked}, {[]Reason{blocked, fail, blocked}, Fail}, {[]Reason{{}}, Blocked}} {
		if got := VerdictOf(tc.reasons); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
