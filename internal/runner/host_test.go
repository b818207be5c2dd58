//go:build linux

package runner

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testkit"
)

func TestARunnerRefusesAControllerOfAnotherBuild(t *testing.T) {
	t.Parallel()
	h := startRunner(t, "")
	p := h.preparation()
	p.Protocol = wire.Protocol
	p.Build = "another"
	if _, err := h.do(t.Context(), wire.Request{Prepare: &p}, nil); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("got %v", err)
	}
	if err := h.AddUser(t.Context(), "tester"); err == nil {
		t.Error("it went on to take calls")
	}
}

func TestALargeScriptRunsAndALargeVariableIsNamed(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"a": ""})
	for _, size := range []int{128<<10 - 38, 128<<10 - 37, 3 << 20} {
		script := "v=" + strings.Repeat("x", size) + "\necho ${#v}; cat; (exit 7) | true; ls" // 37 bytes after the value
		if exit, output, err := r.try(wire.Exec{Script: script}); err != nil || exit.Code != 7 || output != fmt.Sprintln(size) {
			t.Errorf("%d bytes: exit %d, %v, %.200s", size, exit.Code, err, output)
		}
	}
	largest := strings.Repeat("x", 128<<10-len("V00=")-1)
	r.run(wire.Exec{Script: "/bin/true", Env: []string{"V00=" + largest}})
	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("V%02d=%s", i, largest))
	}
	for want, env := range map[string][]string{"V00 has 131072 bytes": {"V00=x" + largest}, "together": many} {
		_, _, err := r.try(wire.Exec{Script: "true", Env: env})
		if reason := gate.ReasonOf(err, ""); reason.Code != gate.BadConfig || !strings.Contains(reason.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	exit, output, err := r.try(wire.Exec{Phase: gate.PhaseSetup, Script: `printf 'V=%200000s\n' x >>"$GATE_ENV"`})
	if err != nil || exit.Code == 0 || !strings.Contains(output, "128 KiB") {
		t.Errorf("in GATE_ENV: exit %d, %v, %s", exit.Code, err, output)
	}
}

func TestAFullDiskIsNoticed(t *testing.T) {
	t.Parallel()
	r := newHost(t, `mount -t tmpfs -o size=16m,nr_inodes=2000 tmpfs "$TEMP"`).open("tester", ".", testkit.Files{"a": ""})
	for script, want := range map[string]bool{
		"head -c 1M /dev/zero >/tmp/f":                             false,
		"cat /dev/zero >/tmp/f 2>/dev/null":                        true,
		"cat /dev/zero >/tmp/f 2>/dev/null; sleep 1; rm -f /tmp/f": true,
		"fallocate -l 20M /tmp/f; rm -f /tmp/f":                    true,
		"cd /tmp; touch f{1..2000} 2>/dev/null":                    true,
		"head -c 20M /dev/zero >/dev/shm/f; rm /dev/shm/f":         false,
	} {
		if exit, output, err := r.try(wire.Exec{Script: "set +e; " + script}); err != nil || exit.DiskFull != want {
			t.Errorf("%s: got %v, %v\n%s", script, exit.DiskFull, err, output)
		}
		r.sh("rm -f /tmp/f*")
	}
}

// smallMemoryGroup makes a control group of 200 MiB below this process's own.
func smallMemoryGroup(t *testing.T) string {
	testkit.Root(t)
	groups, _ := os.ReadFile("/proc/self/cgroup")
	own := regexp.MustCompile(`(?m):memory:(.*)$`).FindSubmatch(groups)
	if own == nil {
		t.Skip("needs version 1 of control groups, in which a group with processes may have limited children")
	}
	dir, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/memory", string(own[1])), "gatekeeper-test")
	if err != nil {
		t.Skipf("needs a control group of its own: %v", err)
	}
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	must(t, os.WriteFile(dir+"/memory.limit_in_bytes", []byte("200M"), 0))
	must(t, os.WriteFile(dir+"/memory.swappiness", []byte("0"), 0))
	return dir
}

func TestOnlyTheRoomsOwnKillForMemoryCounts(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo $$ >"+smallMemoryGroup(t)+"/cgroup.procs")
	r := h.open("tester", ".", testkit.Files{"a": ""})
	const hog = "dd if=/dev/zero of=/dev/null bs=400M count=1"
	for script, want := range map[string]bool{hog: true, hog + " || exit 1": true, "exit 137": false, "kill -9 $$": false} {
		if exit, output, err := r.try(wire.Exec{Script: script}); err != nil || exit.OutOfMemory != want {
			t.Errorf("%s: got %v, %v\n%s", script, exit.OutOfMemory, err, output)
		}
	}
	log, err := os.Open("/dev/kmsg")
	if err != nil {
		t.Skipf("only the kernel's log tells neighbours apart: %v", err)
	}
	log.Close()
	neighbour := h.open("neighbour", ".", testkit.Files{"a": ""})
	output := writerFunc(func() {
		if exit, _, _ := neighbour.try(wire.Exec{Script: hog}); !exit.OutOfMemory {
			t.Error("the neighbour was not killed")
		}
		r.sh("touch /tmp/done")
	})
	exit, err := r.Exec(t.Context(), wire.Exec{Script: "echo; until [ -e /tmp/done ]; do sleep 0.05; done; exit 137", Timeout: h.preparation().Lifetime}, Streams{Output: output})
	if err != nil || exit.OutOfMemory {
		t.Errorf("the neighbour's kill counted: %v, %v", exit.OutOfMemory, err)
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestAnAllowedHostThatRefusesIsUnreachable(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	// The near end of a connection holds a port on which nothing listens.
	holder, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer holder.Close()
	closed := holder.LocalAddr().String()
	r := newRoom(t, testkit.Files{"a": ""})
	exit, _ := r.run(wire.Exec{Hosts: []string{closed}, Script: fmt.Sprintf("curl -s --noproxy '' %[1]s %[1]s %[2]s", closed, listener.Addr())})
	if got := exit.Unreachable; len(got) != 1 || fmt.Sprint(got[0].Host, ":", got[0].Port) != closed || got[0].Room != "proof" {
		t.Errorf("got %+v", got)
	}
	if exit, _ = r.run(wire.Exec{Hosts: []string{closed}, Script: "true"}); len(exit.Unreachable) > 0 {
		t.Errorf("the next command got %+v", exit.Unreachable)
	}
}

func TestARoomReachesItsOwnServerInAPhaseWithHosts(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "python3", "python3")
	r := newRoom(t, testkit.Files{"own.py": `
import http.server, socket, threading, urllib.request
server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in "0.0.0.0", "127.0.0.2", socket.gethostname():
    urllib.request.urlopen(f"http://{host}:{server.server_port}/")
`})
	r.run(wire.Exec{Hosts: []string{"registry.example.test"}, Script: "python3 own.py"})
}

func TestSysListsTheRoomsInterfaces(t *testing.T) {
	t.Parallel()
	r := newRoom(t, testkit.Files{"a": ""})
	r.sh(`diff <(cd /sys/class/net; ls -d */ | tr -d /) <(sed -n 's/^ *\(.*\): .*/\1/p' /proc/net/dev | sort); grep -x 0 /sys/class/net/lo/statistics/rx_bytes`)
}

func TestRoomsSeeWhatPackagesPutInVarButNotTheMachinesData(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "dpkg-query", "dpkg")
	h := startRunner(t, "")
	p := h.preparation()
	p.Packages = []string{"bash"} // It is installed already, so the command stands in for a package's script.
	p.Commands = []string{"mkdir /var/lib/words; echo hello >/var/lib/words/list; for dir in /var/lib/*/; do touch $dir/new; done"}
	_, err := h.Prepare(t.Context(), p, os.Stderr)
	must(t, err)
	r := h.open("tester", ".", testkit.Files{"a": ""})
	if got := r.sh("cat /var/lib/words/list; find /var/lib -type f ! -name new 2>/dev/null || true; [ ! -w /var/lib/words ]"); got != "hello\n/var/lib/words/list\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheHintNamesSeccompWhenOnlyPivotRootIsRefused(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "python3", "python3")
	// The filter loads the call's number, and answers that one call with EPERM.
	filter := testkit.Write(t, t.TempDir(), "filter.py", fmt.Sprintf(`
import ctypes, os, struct, sys
code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, 0x20,0,0,0, 0x15,0,1,%d, 6,0,0,0x50001, 6,0,0,0x7fff0000))
assert ctypes.CDLL(None).prctl(%d, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
`, syscall.SYS_PIVOT_ROOT, syscall.PR_SET_SECCOMP))
	h := startRunner(t, `set -- python3 `+filter+` "$@"`)
	_, err := h.Prepare(t.Context(), h.preparation(), os.Stderr)
	if hint := gate.ReasonOf(err, "").Hint; !strings.Contains(hint, "seccomp") {
		t.Errorf("got %v, with the hint %q", err, hint)
	}
}
