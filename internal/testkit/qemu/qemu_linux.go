// Package qemu boots a real Debian guest with real cloud-init, without KVM. A
// boot takes about two minutes. The guest can reach no network.
package qemu

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"gatekeeper/internal/testkit"
)

//go:embed build.sh
var buildScript string

// Require stops a test that cannot boot guests, and builds their image if the
// user's cache lacks it.
func Require(t testing.TB) {
	t.Helper()
	testkit.Root(t)
	testkit.Tool(t, "qemu-system-x86_64", "qemu-system-x86")
	testkit.Tool(t, "mmdebstrap", "mmdebstrap")
	testkit.Tool(t, "genisoimage", "genisoimage")
	if _, err := image(); err != nil {
		t.Fatal(err)
	}
}

var image = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(buildScript))
	dir := filepath.Join(cache, "gatekeeper-test", fmt.Sprintf("guest-%x", sum[:6]))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "guest-build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work) // mmdebstrap mounts only in a namespace of its own
	if out, err := exec.Command("sh", "-c", buildScript, "build", work).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the guest: %w\n%s", err, out)
	}
	return dir, os.Rename(work, dir)
})

// Machine is a guest.
type Machine struct {
	// Stop pulls the plug, and may be called again.
	Stop func()
	// Off is closed once QEMU has exited.
	Off <-chan struct{}

	dir string
}

// Console returns what the guest has printed, until it is stopped.
func (m *Machine) Console() string {
	text, _ := os.ReadFile(filepath.Join(m.dir, "console"))
	return string(text)
}

// Boot starts a guest with that user data, whose SSH port is port 22 of a
// loopback address. It returns at once, and the guest ends with this process.
func Boot(ip, userData string) (*Machine, error) {
	if !net.ParseIP(ip).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address", ip)
	}
	base, err := image()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gatekeeper-guest-")
	if err != nil {
		return nil, err
	}
	m, err := boot(base, dir, ip, userData)
	if err != nil {
		os.RemoveAll(dir)
	}
	return m, err
}

func boot(base, dir, ip, userData string) (*Machine, error) {
	for name, text := range map[string]string{"user-data": userData, "meta-data": "instance-id: test\nlocal-hostname: vm\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	seed := exec.Command("genisoimage", "-quiet", "-o", "seed.iso", "-V", "cidata", "-J", "-r", "user-data", "meta-data")
	seed.Dir = dir
	if out, err := seed.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("genisoimage: %w\n%s", err, out)
	}
	console, err := os.Create(filepath.Join(dir, "console"))
	if err != nil {
		return nil, err
	}
	defer console.Close()
	cmd := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "1024",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
		"-kernel", base+"/vmlinuz", "-initrd", base+"/initrd.img", "-append", "root=/dev/vda rw console=ttyS0",
		"-drive", "file="+base+"/base.raw,if=virtio,format=raw,snapshot=on",
		"-drive", "file=seed.iso,if=virtio,format=raw,readonly=on",
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:"+ip+":22-:22")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, off := make(chan error), make(chan struct{})
	go func() {
		defer close(off)
		runtime.LockOSThread() // Pdeathsig follows the thread
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Machine{Off: off, dir: dir, Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-off
		os.RemoveAll(dir)
	})}, nil
}
