//go:build linux

// Package shortage finds out whether the host ran out of memory or disk space
// while a command ran.
package shortage

import (
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Memory tells when the kernel kills a room's process for lack of memory.
//
// The kernel counts such kills for the runner's control group, which the rooms
// share, or else for the whole machine. Its log, where the runner may read it,
// also says whose process it was.
type Memory struct {
	counter string // a file with the line "oom_kill N"
	log     int    // /dev/kmsg, or -1

	mu     sync.Mutex
	logged map[int]int // kills by user id
	total  int
}

// OpenMemory must be called while the machine's own /dev is in sight. Set
// readLog only if user ids mean the same to this process as to the kernel.
func OpenMemory(readLog bool) *Memory {
	groups, _ := os.ReadFile("/proc/self/cgroup") // A kernel may have no control groups.
	m := &Memory{counter: findCounter("/sys/fs/cgroup", string(groups)), log: -1, logged: map[int]int{}}
	if readLog {
		if fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Seek(fd, 0, unix.SEEK_END) // This only saves reading old lines.
			m.log = fd
		}
	}
	return m
}

// findCounter returns the narrowest count of kills that covers this process.
// In a container, the group's own folder may be the top of the mount.
func findCounter(mount, groups string) string {
	for line := range strings.Lines(groups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		top, name := mount, "memory.events"
		if slices.Contains(strings.Split(fields[1], ","), "memory") {
			top, name = mount+"/memory", "memory.oom_control"
		} else if fields[1] != "" {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			file := path.Join(top, group, name)
			if _, ok := readCounter(file); ok {
				return file
			}
			if group == "/" {
				break
			}
		}
	}
	return "/proc/vmstat"
}

func readCounter(file string) (kills int, ok bool) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if count, found := strings.CutPrefix(line, "oom_kill "); found {
			kills, err := strconv.Atoi(strings.TrimSpace(count))
			return kills, err == nil
		}
	}
	return 0, false
}

// Watch returns a function that reports whether one of a room's processes has
// been killed since. A kill counts unless isOwn denies its user id.
func (m *Memory) Watch(isOwn func(uid int) bool) (killed func() bool) {
	ownBefore, othersBefore := m.loggedKills(isOwn)
	countBefore, _ := readCounter(m.counter)
	return func() bool {
		count, _ := readCounter(m.counter)
		if count <= countBefore {
			return false
		}
		for deadline := time.Now().Add(logDelay); ; time.Sleep(logDelay / 50) {
			own, others := m.loggedKills(isOwn)
			switch {
			case own > ownBefore:
				return true
			case others-othersBefore >= count-countBefore:
				return false
			case m.log < 0 || time.Now().After(deadline):
				return true
			}
		}
	}
}

// logDelay is how long a kill that has been counted may take to appear in the log.
const logDelay = 500 * time.Millisecond

var killLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^;]*;[^:]*: Killed process \d+ .* UID:(\d+) `)
})

// loggedKills reads the log to its end, and counts the kills that it has named so far.
func (m *Memory) loggedKills(isOwn func(uid int) bool) (own, others int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var record [8 << 10]byte
	for m.log >= 0 {
		n, err := unix.Read(m.log, record[:])
		if errors.Is(err, unix.EPIPE) { // Some lines were overwritten.
			continue
		}
		if err != nil || n == 0 {
			break
		}
		if match := killLine().FindSubmatch(record[:n]); match != nil {
			victim, _ := strconv.Atoi(string(match[1]))
			m.logged[victim]++
			m.total++
		}
	}
	for uid, kills := range m.logged {
		if isOwn(uid) {
			own += kills
		}
	}
	return own, m.total - own
}
