package view

import (
	"fmt"
	"io"

	"gatekeeper/internal/cleanup"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

const noToken = "%s: not searched, since its token is not set"

// Destroyed prints the outcome of destroy, which was given run and the journal in home.
func Destroyed(stdout, stderr io.Writer, d cleanup.Destruction, home, run string) {
	out := &printer{w: stdout}
	for _, name := range d.NoToken {
		out.line(plain.f(noToken, name))
	}
	for _, live := range d.Live {
		if live == run {
			out.line(plain.f("stopped run %s: it creates no more hosts", live))
		} else {
			out.line(plain.f("run %s is still going; to end it: gatekeeper destroy %s", live, live))
		}
	}
	switch {
	case len(d.Hosts) > 0 || len(d.Live) > 0:
	case run == "":
		out.line(plain.f("nothing to destroy: the journal in %s is empty", home))
	default:
		out.line(plain.f("nothing to destroy: the journal in %s holds no host of run %s", home, run))
	}
	for _, host := range d.Hosts {
		Finished(stdout, stderr, host, false)
	}
}

// Finished prints what became of one entry of the journal.
func Finished(stdout, stderr io.Writer, o lease.Outcome, dryRun bool) {
	switch {
	case !o.Confirmed:
		unconfirmed(stderr, o.Teardown, o.Hint)
	case !o.Credential:
		Sayf(stdout, "destroyed %s", o.Name)
	case dryRun:
		Sayf(stdout, "would revoke %s", o.Name)
	default:
		Sayf(stdout, "revoked %s", o.Name)
	}
}

// Collected prints what gc did in one place.
func Collected(stdout, stderr io.Writer, c cleanup.Collection, dryRun bool) {
	out := &printer{w: stdout}
	if c.NoToken {
		out.line(plain.f(noToken, c.Provider))
		return
	}
	if c.Err != nil {
		Error(stderr, c.Err)
		return
	}
	where := c.Endpoint
	if c.Namespace != "" {
		where += ", namespace " + c.Namespace
	}
	out.line(plain.f("%s at %s: %d expired, %d not yet", c.Provider, where, len(c.Expired), c.Unexpired))
	verb := "deleted"
	if dryRun {
		verb = "would delete"
	}
	for _, r := range c.Deleted {
		out.line(plain.f("  %s %s %s (id %s), which expired at %s", verb, r.Kind, r.Name, r.ID, stamp(r.Expires)))
	}
	if !c.Teardown.Confirmed {
		unconfirmed(stderr, c.Teardown, "")
	}
}

func unconfirmed(w io.Writer, t receipt.Teardown, hint string) {
	p := &printer{w: w}
	p.line(plain.f("error: teardown not confirmed: %s", lease.Why(t)))
	for _, left := range t.Left {
		p.line(plain.of("left behind: " + leftName(left)))
	}
	p.line(plain.of("remove it with: " + t.Left[0].Remove))
	p.block(plain.of("hint: "), plain, hint)
}

// Error prints an error, and its hint if it has one.
func Error(w io.Writer, err error) {
	reason := gate.ReasonOf(err, gate.BadConfig)
	fmt.Fprintln(w, "error:", text.Lines(reason.Message))
	if reason.Hint != "" {
		fmt.Fprintln(w, "hint:", text.Lines(reason.Hint))
	}
}

// Sayf prints one line, parts of which may be hostile.
func Sayf(w io.Writer, format string, args ...any) {
	(&printer{w: w}).line(plain.f(format, args...))
}
