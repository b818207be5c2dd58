//go:build linux

package room

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/cgroup"
	"gatekeeper/internal/runner/mounts"
)

// Hostname has a dot, so that git can make up an identity from it.
const Hostname = "room.localdomain"

var localhost = netip.MustParseAddr("127.0.0.1")

// gateway returns the address of the room's proxy and DNS. A container has a
// 127.0.0.1 of its own, so with an engine it is one that is reserved for examples.
func (s Spec) gateway() netip.Addr {
	if s.hasEngine() {
		return netip.MustParseAddr("192.0.2.254")
	}
	return localhost
}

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
	sockets, err := openSockets(spec.gateway())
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
	b.Tmpfs(gate.RoomRoot, "755")
	ownSys := showOwnInterfaces(b, spec.hasEngine())
	b.Tmpfs(IODir, "1777")
	for i, bind := range binds {
		b.Attach(trees[i], bind.To)
	}
	for name, text := range map[string]string{
		"hosts":       "127.0.0.1 localhost " + Hostname + "\n::1 ip6-localhost\n",
		"resolv.conf": "nameserver " + spec.gateway().String() + "\n",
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
	b.Seal(append(writable, ownSys...)...)
	b.Do("set the host name", func() error { return unix.Sethostname([]byte(Hostname)) })
	return b.Err()
}

// showOwnInterfaces makes /sys list the room's network interfaces. The rest of
// /sys stays the host's, with its control groups and with what a container hides.
//
// An engine may give a container a /sys only if it sees a whole one that is as
// writable. So its room keeps one, in which only the room's own interfaces belong
// to the room's user. It is returned if it should stay writable.
func showOwnInterfaces(b *mounts.Builder, hasEngine bool) (writable []string) {
	const fresh = gate.RoomRoot + "/.sys"
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	b.Dir(fresh, 0o755)
	switch {
	case b.Err() != nil:
		return nil
	case hasEngine && unix.Mount("sysfs", fresh, "sysfs", flags, "") == nil:
		writable = []string{fresh}
	case unix.Mount("sysfs", fresh, "sysfs", flags|unix.MS_RDONLY, "") != nil:
		return nil // A user namespace may not mount sysfs where a part of it is hidden. The host's list then stays.
	}
	for _, dir := range []string{"/class/net", "/devices/virtual/net"} {
		if _, err := os.Stat("/sys" + dir); err == nil {
			b.Attach(b.Clone(fresh+dir), "/sys"+dir)
		}
	}
	if !hasEngine {
		b.Do("remove "+fresh, func() error { return errors.Join(unix.Unmount(fresh, 0), os.Remove(fresh)) })
	}
	return writable
}

// openSockets brings the loopback up and opens the sockets that the runner serves:
// the proxy, the model and DNS.
func openSockets(gateway netip.Addr) ([]*os.File, error) {
	var sockets []*os.File
	for i, wanted := range []struct {
		kind    int
		address unix.SockaddrInet4
	}{
		{unix.SOCK_STREAM, unix.SockaddrInet4{Addr: gateway.As4()}},
		{unix.SOCK_STREAM, unix.SockaddrInet4{Addr: localhost.As4()}},
		{unix.SOCK_DGRAM, unix.SockaddrInet4{Addr: gateway.As4(), Port: 53}},
	} {
		fd, err := unix.Socket(unix.AF_INET, wanted.kind|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		sockets = append(sockets, os.NewFile(uintptr(fd), "socket"))
		if i == 0 {
			if err := loopbackUp(fd, gateway); err != nil {
				return nil, fmt.Errorf("bring the loopback up: %w", err)
			}
		}
		if err = unix.Bind(fd, &wanted.address); err == nil && wanted.kind == unix.SOCK_STREAM {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		if err != nil {
			return nil, fmt.Errorf("listen on the loopback: %w", err)
		}
	}
	return sockets, nil
}

func loopbackUp(socket int, gateway netip.Addr) error {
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
	if err := setAddress(socket, "lo:1", unix.SIOCSIFADDR, []byte{127, 0, 0, 2}); err != nil || gateway == localhost {
		return err
	}
	return errors.Join(setAddress(socket, "lo:2", unix.SIOCSIFADDR, gateway.AsSlice()),
		setAddress(socket, "lo:2", unix.SIOCSIFNETMASK, []byte{255, 255, 255, 255}))
}

func setAddress(socket int, name string, which uint, address []byte) error {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	return errors.Join(request.SetInet4Addr(address), unix.IoctlIfreq(socket, which, request))
}
