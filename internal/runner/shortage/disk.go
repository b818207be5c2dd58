//go:build linux

package shortage

import (
	"bytes"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A file system refuses writes a little before its count of free bytes is zero.
	fullBelow       = 1 << 20
	nearlyFullBelow = 64 << 20

	// A free inode counts as this many bytes, so that one figure covers both ways to be full.
	bytesPerInode = 128 << 10

	// fastestWriter is in bytes a second.
	fastestWriter = 4 << 30
)

// Disk watches the file system that holds a folder. The kernel keeps no record
// of refused writes, so it looks again and again, and more often as space runs out.
type Disk struct {
	dir        string
	full       atomic.Bool
	nearlyFull atomic.Bool
	stop       chan struct{}
}

// WatchDisk starts to watch. Call [Disk.Finish] to end it.
func WatchDisk(dir string) *Disk {
	d := &Disk{dir: dir, stop: make(chan struct{})}
	wait := d.look()
	go func() {
		for !d.full.Load() {
			select {
			case <-time.After(wait):
				wait = d.look()
			case <-d.stop:
				return
			}
		}
	}()
	return d
}

// look notes the free space, and returns how long it would take to use it up.
func (d *Disk) look() time.Duration {
	var fs unix.Statfs_t
	if unix.Statfs(d.dir, &fs) != nil || fs.Blocks == 0 {
		return time.Second
	}
	free := float64(fs.Bavail) * float64(fs.Bsize)
	if fs.Files > 0 { // Some file systems have no fixed number.
		free = min(free, float64(fs.Ffree)*bytesPerInode)
	}
	if free < nearlyFullBelow {
		d.nearlyFull.Store(true)
	}
	if free < fullBelow {
		d.full.Store(true)
	}
	return time.Duration(min(max(free/fastestWriter, 0.002), 1) * float64(time.Second))
}

// Write takes the command's output. A tool can fill the last few megabytes and
// clean up between two looks, so its complaint counts if the disk was nearly full.
func (d *Disk) Write(output []byte) (int, error) {
	if d.nearlyFull.Load() && (bytes.Contains(output, []byte("space left on device")) || bytes.Contains(output, []byte("ENOSPC"))) {
		d.full.Store(true)
	}
	return len(output), nil
}

// Finish reports whether the file system was full at any time.
func (d *Disk) Finish() (full bool) {
	close(d.stop)
	d.look()
	return d.full.Load()
}
