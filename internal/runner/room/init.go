//go:build linux

package room

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/cgroup"
	"gatekeeper/internal/runner/mounts"
)

// Hostname has a dot, so that git can make up an identity from it.
const Hostname = "room.localdomain"

// Init is a room's first process. It returns when the runner is gone.
func Init() error {
	var spec Spec
	if err := gob.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return fmt.Errorf("read the room's description: %w", err)
	}
	control, err := unixConn(os.NewFile(3, "control"))
	if err != nil {
		return err
	}
	// First, so that nothing is changed in a namespace that is not the room's own.
	if err := proveIsolated(spec); err != nil {
		return fmt.Errorf("the room is not isolated: %w", err)
	}
	if err := mountRoot(spec); err != nil {
		return err
	}
	sockets, err := openSockets()
	if err != nil {
		return err
	}
	children, err := newSpawner(spec)
	if err != nil {
		return err
	}
	if err := sendFiles(control, sockets...); err != nil {
		return err
	}
	closeAll(sockets)
	for {
		files, err := receiveFiles(control, 4)
		if err != nil {
			return nil
		}
		go children.serve(files[0], files[1:4], cgroup.EntranceOf(files[4:]))
	}
}

var namespaceKinds = []string{"pid", "mnt", "net", "ipc", "uts"}

// namespaces identifies this process's namespaces.
func namespaces() ([]string, error) {
	var ids []string
	for _, kind := range namespaceKinds {
		id, err := os.Readlink("/proc/self/ns/" + kind)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// proveIsolated looks at what the kernel did rather than at what it was asked for.
func proveIsolated(spec Spec) error {
	if spec.UID == 0 || spec.GID == 0 {
		return errors.New("its user is root")
	}
	own, err := namespaces()
	if err != nil {
		return err
	}
	for i, id := range own {
		if len(spec.Outside) != len(own) || slices.Contains(spec.Outside, id) {
			return fmt.Errorf("it shares the host's %s namespace", namespaceKinds[i])
		}
	}
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("it has the network interface %s", link.Name)
		}
	}
	return nil
}

// mountRoot lays out the room's files: the host's, read-only, and its own.
func mountRoot(spec Spec) error {
	unix.Umask(0o022)
	b := mounts.Private()
	binds := slices.Concat(spec.Writable, spec.ReadOnly)
	trees := make([]mounts.Tree, len(binds))
	for i, bind := range binds {
		trees[i] = b.Clone(bind.From)
	}
	for _, dir := range spec.Cover {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			continue
		}
		b.Tmpfs(dir, "755")
		if dir == "/var" {
			b.Link("/run", "/var/run")
		}
	}
	b.Proc("/proc")
	b.Dev("/dev")
	b.Tmpfs("/run", "1777")
	showOwnInterfaces(b)
	b.Tmpfs(gate.RoomRoot, "755")
	b.Tmpfs(IODir, "1777")
	for i, bind := range binds {
		b.Attach(trees[i], bind.To)
	}
	for name, text := range map[string]string{
		"hosts":       "127.0.0.1 localhost " + Hostname + "\n::1 ip6-localhost\n",
		"resolv.conf": "nameserver 127.0.0.1\n", // also the default, where the file is missing
	} {
		if _, err := os.Stat("/etc/" + name); err == nil {
			b.File(gate.RoomRoot+"/."+name, []byte(text), 0o644)
			b.Attach(b.Clone(gate.RoomRoot+"/."+name), "/etc/"+name)
		}
	}
	writable := []string{"/proc", "/run", "/dev/shm", "/dev/pts", IODir}
	for _, bind := range spec.Writable {
		writable = append(writable, bind.To)
	}
	b.Seal(writable...)
	b.Do("set the host name", func() error { return unix.Sethostname([]byte(Hostname)) })
	return b.Err()
}

// showOwnInterfaces makes /sys list the room's network interfaces. The rest of
// /sys stays the host's, with its control groups and with what a container hides.
func showOwnInterfaces(b *mounts.Builder) {
	const fresh = gate.RoomRoot // The caller covers it next.
	const flags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	// A user namespace may not mount sysfs where a part of it is hidden. The host's list then stays.
	if b.Err() != nil || unix.Mount("sysfs", fresh, "sysfs", flags, "") != nil {
		return
	}
	for _, dir := range []string{"/class/net", "/devices/virtual/net"} {
		if _, err := os.Stat("/sys" + dir); err == nil {
			b.Attach(b.Clone(fresh+dir), "/sys"+dir)
		}
	}
}

// openSockets brings the loopback up and opens the sockets that the runner serves:
// the proxy, the model and DNS.
func openSockets() ([]*os.File, error) {
	var sockets []*os.File
	for i, kind := range []int{unix.SOCK_STREAM, unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		sockets = append(sockets, os.NewFile(uintptr(fd), "socket"))
		if i == 0 {
			if err := loopbackUp(fd); err != nil {
				return nil, fmt.Errorf("bring the loopback up: %w", err)
			}
		}
		address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}
		if kind == unix.SOCK_DGRAM {
			address.Port = 53
		}
		if err = unix.Bind(fd, address); err == nil && kind == unix.SOCK_STREAM {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		if err != nil {
			return nil, fmt.Errorf("listen on the loopback: %w", err)
		}
	}
	return sockets, nil
}

func loopbackUp(socket int) error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}
	// With 127.0.0.1 alone glibc decides that there is no IPv4, and look-ups
	// with AI_ADDRCONFIG fail even for localhost.
	second, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	return errors.Join(second.SetInet4Addr([]byte{127, 0, 0, 2}), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, second))
}
