//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

// ownPidsGroup returns the folder of the test's group in version 1's hierarchy for processes.
func ownPidsGroup(t *testing.T) string {
	t.Helper()
	testkit.Root(t)
	testkit.Tool(t, "perl", "perl-base")
	groups, _ := os.ReadFile("/proc/self/cgroup")
	match := regexp.MustCompile(`:pids:(.*)`).FindSubmatch(groups)
	if match == nil {
		t.Skip("this test hands out a group of version 1")
	}
	return filepath.Join("/sys/fs/cgroup/pids", string(match[1]))
}

func TestLimitsWithoutRoot(t *testing.T) {
	t.Parallel()
	group, err := os.MkdirTemp(ownPidsGroup(t), "delegated")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { // This fails for as long as a room's group is left in it.
		eventually(t, patience, group+" to be empty", func() bool { return os.Remove(group) == nil })
	})
	files := testkit.Files{"gate.hcl": limitedGate("g", "processes = 20", takesProcesses)}
	newProject(t, files).applyAsOrdinaryUser(grantSubIDs).says("cannot enforce", "Delegate=yes").ends(gate.BadHost)
	delegate := "\nchmod 755 " + group + "; chown -R gateoperator " + group + "; echo $$ >" + group + "/cgroup.procs"
	newProject(t, files).applyAsOrdinaryUser(grantSubIDs + delegate).ends(gate.ResourceLimit)
}

func TestLimitsOnAnSSHHost(t *testing.T) {
	t.Parallel()
	ownPidsGroup(t)
	h := sshhost.Start(t, sshhost.AsSudo)
	h.Must(t, "cd /sys/fs; mount -t tmpfs none cgroup; mkdir cgroup/pids; mount -t cgroup -o pids none cgroup/pids")
	p := sshTarget(h).project(t, limitedGate("g", "processes = 20", takesProcesses), nil)
	sshTarget(h).isClean(p, p.apply().ends(gate.ResourceLimit))
}
