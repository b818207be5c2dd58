//go:build linux

package room

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// serverGrace is how long a process that a command left behind is given to
// start listening, as one started with "server &" has not when the command exits.
const serverGrace = time.Second

// firstEphemeralPort is where a new network namespace starts to hand out ports.
const firstEphemeralPort = 32768

// processes lists those in the /proc of a root folder, but for the first.
func processes(root *os.Root) ([]int, error) {
	proc, err := root.Open("proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// Snapshot is what ran in a room at one moment.
type Snapshot struct {
	pids      []int
	listeners map[string]int // a socket's inode to its port
}

// Snapshot lists the room's processes and their listening sockets. For UDP those
// are the unconnected ones on a port that was chosen, and not handed to a client.
func (r *Room) Snapshot() (Snapshot, error) {
	pids, err := processes(r.root)
	if err != nil {
		return Snapshot{}, fmt.Errorf("list the room's processes: %w", err)
	}
	c := Snapshot{pids: pids, listeners: map[string]int{}}
	if len(c.pids) == 0 {
		return c, nil // the socket tables are slow to read
	}
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		listening, highest := "0A", math.MaxUint16
		own := []int{r.Proxy.Addr().(*net.TCPAddr).Port, r.Model.Addr().(*net.TCPAddr).Port}
		if strings.HasPrefix(table, "udp") {
			listening, highest, own = "07", firstEphemeralPort-1, []int{r.DNS.LocalAddr().(*net.UDPAddr).Port}
		}
		text, err := os.ReadFile(r.proc("net/" + table))
		if err != nil && table == "tcp" {
			return c, fmt.Errorf("list the room's sockets: %w", err)
		}
		for line := range strings.Lines(string(text)) {
			const local, state, inode = 1, 3, 9
			if f := strings.Fields(line); len(f) > inode && f[state] == listening {
				_, hex, _ := strings.Cut(f[local], ":")
				if port, err := strconv.ParseUint(hex, 16, 16); err == nil && int(port) <= highest && !slices.Contains(own, int(port)) {
					c.listeners[f[inode]] = int(port)
				}
			}
		}
	}
	return c, nil
}

// ListenersSince returns the ports of the listeners that are new since before.
func (r *Room) ListenersSince(ctx context.Context, before Snapshot) ([]int, error) {
	ctx, cancel := context.WithTimeout(ctx, serverGrace)
	defer cancel()
	for {
		now, err := r.Snapshot()
		var ports []int
		for inode, port := range now.listeners {
			if _, old := before.listeners[inode]; !old {
				ports = append(ports, port)
			}
		}
		newcomers := slices.ContainsFunc(now.pids, func(pid int) bool { return !slices.Contains(before.pids, pid) })
		if err != nil || len(ports) > 0 || !newcomers || ctx.Err() != nil {
			slices.Sort(ports)
			return slices.Compact(ports), err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Unrouted returns a count that grows whenever something in the room dials an
// IPv4 address outside it.
func (r *Room) Unrouted() string {
	text, _ := os.ReadFile(r.proc("net/snmp"))
	lines := strings.SplitN(string(text), "\n", 3)
	if len(lines) < 2 {
		return ""
	}
	values := strings.Fields(lines[1])
	if i := slices.Index(strings.Fields(lines[0]), "OutNoRoutes"); i >= 0 && i < len(values) {
		return values[i]
	}
	return ""
}
