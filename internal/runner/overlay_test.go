//go:build linux

package runner

import (
	"strconv"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testkit"
)

func TestAnOverlayIsPutInPlaceAndBackWhateverTheRoomDoes(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"t/a": "old", "t/gone": "old"})
	overlay := []gate.File{
		file("t/a", "new"), {Path: "t/gone"}, {Path: "t/never/was"},
		{Path: "t/sub dir/é", Mode: gate.ModeExecutable, Data: []byte("true")},
		{Path: "t/link", Mode: gate.ModeSymlink, Data: []byte("a")},
	}
	const (
		reset    = `chmod -R u+rwx . /tmp/* 2>/dev/null || true; rm -rf t /tmp/*; git checkout -q .; mkdir /tmp/else; echo -n else | tee /tmp/else/a >/tmp/else/gone; `
		inPlace  = `[ "$(cat t/a t/link)" = newnew ]; [ ! -e t/gone ]; [ -O t/a ]; "t/sub dir/é"; `
		describe = `{ find t /tmp/else -printf '%p %y %m %l\n'; grep -r '' t /tmp/else; } 2>&1 | sort || true`
	)
	for _, c := range []struct{ before, during string }{
		{"", ""},
		{"rm -r t", ""},
		{"rm -r t; ln -s /tmp/else t", ""},
		{"rm -r t; echo >t", ""},
		{"ln -sf /tmp/else/a t/a; ln -s /tmp/else 't/sub dir'", ""},
		{"rm t/a; mkdir -p t/a/b; echo x >t/a/b/c; chmod 500 t/a", ""},
		{"rm t/a; mkfifo t/a", ""},
		{"chmod 444 t/a; chmod 555 t .", ""},
		{"", "rm -r t"},
		{"", "rm -r t; ln -s /tmp/else t"},
		{"", "ln -sf /tmp/else/a t/a; echo >t/gone"},
		{"", "rm t/a; mkdir -p t/a/b t/gone; chmod 0 t/a/b t/a 't/sub dir'"},
	} {
		want := r.sh(reset + c.before + "\n" + describe)
		r.run(wire.Exec{Overlay: overlay, Script: inPlace + c.during})
		if got := r.sh(describe); got != want {
			t.Errorf("%+v: got\n%s\nwant\n%s", c, got, want)
		}
	}
	r.sh(reset)
	r.run(wire.Exec{Overlay: overlay, Script: "chmod 0 t"})
	if got := r.sh("chmod 755 t; cat t/*"); got != "oldold" {
		t.Errorf("below a locked folder: %q", got)
	}
	r.sh("rm -r t; ln -s /tmp/else t")
	r.run(wire.Exec{Overlay: []gate.File{{Path: "t/gone"}}, Script: "[ ! -e t/gone ]; [ -e /tmp/else/gone ]"})
}

func TestACommandDoesNotRunWithoutItsOverlay(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"a": "old"})
	for _, bad := range []string{"../x", "/tmp/x", strings.Repeat("n", 300)} {
		_, output, err := r.try(wire.Exec{Overlay: []gate.File{file("a", "new"), file(bad, "")}, Script: "echo ran"})
		if left := r.sh("cat a"); err == nil || output != "" || left != "old" {
			t.Errorf("%.20s: error %v, output %q, and the file holds %q", bad, err, output, left)
		}
	}
}

func TestEachVersionOfAnOverlaidFileHasALaterSecond(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"a": "old"})
	const show = "stat -c %Y a;"
	times := r.sh(show)
	for _, during := range []string{"", "touch -d '+1 hour' a;" + show, "rm a", "touch -d '-1 day' a"} {
		_, output := r.run(wire.Exec{Overlay: []gate.File{file("a", "new")}, Script: show + during})
		times += output + r.sh(show)
	}
	last := 0
	for field := range strings.FieldsSeq(times) {
		second, _ := strconv.Atoi(field)
		if second <= last {
			t.Fatalf("the times were\n%s", times)
		}
		last = second
	}
}

func TestAWatchTellsChangedFromTouched(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"t/u/a": "one", "b": "two"})
	for _, c := range []struct{ script, changed, touched string }{
		{"cat t/u/a b; mkdir t/u/cache; touch t/new; mv t/new t/newer", "", ""},
		{"cp -p b /tmp/b; echo -n owt >b; touch -r /tmp/b b", "b", "b"},
		{"echo -n x >b; echo -n two >b", "", "b"},
		{"cp -p b c; mv c b", "", "b"},
		{"mv b c; mv c b", "", "b"},
		{"chmod +x b", "b", "b"},
		{"chmod 0 b", "b", "b"},
		{"rm b", "b", "b"},
		{"rm b; mkfifo b", "b", "b"},
		{"truncate -s 1T b", "b", "b"},
		{"mv b c; ln -s c b", "b", "b"},
		{"touch absent", "absent", "absent"},
		{"mv t v; ln -s v t", "t/u/a", "t/u/a"},
		{"mv t v; mkdir -p t/u; echo >t/u/a; rm -r t; mv v t; touch t/x", "", "t/u/a"},
	} {
		r.sh("rm -rf ./*; git checkout -q .")
		exit, _ := r.run(wire.Exec{Phase: gate.PhaseSetup, Watch: []string{"t/u/a", "b", "absent"}, Script: c.script})
		if strings.Join(exit.Changed, " ") != c.changed || strings.Join(exit.Touched, " ") != c.touched {
			t.Errorf("%+v: changed %q, touched %q", c, exit.Changed, exit.Touched)
		}
	}
	overlay := []gate.File{file("b", "new"), {Path: "t/u/a"}, file("n/c", "new")}
	for script, want := range map[string]string{"true": "", "git checkout -q .": "b t/u/a"} {
		exit, _ := r.run(wire.Exec{Overlay: overlay, Watch: []string{"b", "t/u/a", "n/c"}, Script: script})
		if strings.Join(exit.Changed, " ") != want || strings.Join(exit.Touched, " ") != want {
			t.Errorf("%s, with an overlay: changed %q, touched %q", script, exit.Changed, exit.Touched)
		}
	}
}
