//go:build linux

// Package room is the security boundary: its own pid, mount, ipc, uts and
// network namespaces, in which commands run as a user with no capabilities.
//
// A room's first process is this program again. It stays root, starts commands
// for the runner, and exits when its socket closes, which ends all the rest.
package room

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/cgroup"
)

// Command is the hidden subcommand of a room's first process.
const Command = "__room"

// IODir is the folder, in memory, for the files that gatekeeper and a command exchange.
const IODir = gate.RoomRoot + "/io"

// Spec describes a room.
type Spec struct {
	UID, GID int
	Cover    []string // folders of the host that the room sees empty
	Writable []Bind
	ReadOnly []Bind

	// FirstContainerID is set for a room that is to have a container engine. Its
	// containers get [ContainerIDs] of the host's user and group ids, from this one on.
	FirstContainerID int

	Outside []string // the runner's namespaces; Open fills it in
}

func (s Spec) hasEngine() bool { return s.FirstContainerID != 0 }

// Bind shows the host's From at To.
type Bind struct{ From, To string }

// Room is an open room.
type Room struct {
	// The room's only ways out, all on its loopback.
	Proxy, Model net.Listener
	DNS          net.PacketConn
	IO           *os.Root // IODir

	Group *cgroup.Group // holds the programs that are Limited; its maker removes it

	// UserNamespace is there in a room with a container engine. The room's user may enter it.
	UserNamespace *os.File

	// root is the room's /. It is opened at once, because once a command has started,
	// the way there through /proc takes CAP_SYS_PTRACE, which a container lacks.
	root    *os.Root
	spec    Spec
	init    *exec.Cmd
	control *net.UnixConn
	ended   sync.Once
}

var namespaceFlags uintptr = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS

// Open makes a room, and returns once the room has proved its isolation.
func Open(spec Spec) (*Room, error) {
	var err error
	if spec.Outside, err = namespaces(); err != nil {
		return nil, err
	}
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(spec); err != nil {
		return nil, err
	}
	control, theirs, err := socketPair(syscall.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	var complaint strings.Builder
	r := &Room{spec: spec, control: control, init: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"gatekeeper", Command}, Env: []string{}, Dir: "/",
		Stdin: &input, Stderr: &complaint, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: namespaceFlags, Setsid: true},
	}}
	if spec.hasEngine() {
		err = r.startInUserNamespace()
	} else {
		err = r.init.Start()
	}
	theirs.Close()
	if err != nil {
		control.Close()
		return nil, fmt.Errorf("make a room's namespaces: %w", err)
	}
	if err := r.receiveSockets(); err != nil {
		r.Close()
		if complaint.Len() > 0 {
			err = errors.New(strings.TrimSpace(complaint.String()))
		}
		return nil, fmt.Errorf("open a room: %w", err)
	}
	return r, nil
}

func (r *Room) receiveSockets() error {
	files, err := receiveFiles(r.control, 3)
	if err != nil {
		return err
	}
	defer closeAll(files)
	if r.Proxy, err = net.FileListener(files[0]); err != nil {
		return err
	}
	if r.Model, err = net.FileListener(files[1]); err != nil {
		return err
	}
	if r.DNS, err = net.FilePacketConn(files[2]); err != nil {
		return err
	}
	if r.root, err = os.OpenRoot(r.proc("root")); err != nil {
		return err
	}
	r.IO, err = os.OpenRoot(r.proc("root" + IODir))
	return err
}

// proc returns a path below the first process's entry in the runner's /proc.
func (r *Room) proc(path string) string {
	return fmt.Sprintf("/proc/%d/%s", r.init.Process.Pid, path)
}

// Dial connects to a Unix socket in the room. It follows links with the
// runner's rights, so it is only for a room in which no gate's command has run.
func (r *Room) Dial(socket string) (net.Conn, error) {
	root, err := r.root.Open(".")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d%s", root.Fd(), socket))
}

// End kills everything in the room, and returns when it is all dead.
func (r *Room) End() {
	r.ended.Do(func() {
		_ = r.init.Process.Kill() // fails only if it is dead already
		_ = r.init.Wait()         // the kernel reaps it last of its namespace
		r.control.Close()
	})
}

// Close ends the room and lets go of its namespaces.
func (r *Room) Close() {
	r.End()
	for _, listener := range []net.Listener{r.Proxy, r.Model} {
		if listener != nil {
			listener.Close()
		}
	}
	if r.DNS != nil {
		r.DNS.Close()
	}
	if r.root != nil {
		r.root.Close()
	}
	if r.IO != nil {
		r.IO.Close()
	}
	if r.UserNamespace != nil {
		r.UserNamespace.Close()
	}
}
