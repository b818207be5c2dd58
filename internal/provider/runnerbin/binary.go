package runnerbin

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// Binary is a runner on the operator's disk. It stays open, so an upgrade in
// the middle of a run changes nothing.
type Binary struct {
	Arch string // as GOARCH
	Size int64
	// Name is what a host's cache calls this build.
	Name string
	// Packed compresses and hashes the file, once for all hosts.
	Packed func() (Packed, error)

	static bool
}

// Packed is a runner as it travels.
type Packed struct {
	SHA256 string // of the file, in hex
	Gzip   []byte
}

var (
	loading sync.Mutex
	loaded  = map[string]*Binary{}
)

// Load describes the runner at path, reading only its headers.
func Load(path string) (*Binary, error) {
	loading.Lock()
	defer loading.Unlock()
	if b, ok := loaded[path]; ok {
		return b, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the runner: %w", err)
	}
	b, err := describe(file)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("read the runner %s: %w", path, err)
	}
	loaded[path] = b
	return b, nil
}

func describe(file *os.File) (*Binary, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	program, err := elf.NewFile(file)
	if err != nil {
		return nil, err
	}
	b := &Binary{Size: info.Size()}
	for arch, machine := range machines {
		if machine == program.Machine {
			b.Arch = arch
		}
	}
	b.static = !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	b.Packed = sync.OnceValues(func() (Packed, error) { return pack(file, b.Size) })
	id := buildID(program)
	if id == "" {
		if id, err = hash(file, b.Size); err != nil {
			return nil, err
		}
	}
	b.Name = "runner-" + digest(fmt.Sprint(id, b.Size))
	return b, nil
}

// buildID returns the note in which Go's linker left a hash of the file's
// content. Reading it spares every run a pass over the whole file.
func buildID(program *elf.File) string {
	section := program.Section(".note.go.buildid")
	if section == nil {
		return ""
	}
	note, err := section.Data()
	if err != nil || bytes.Count(note, []byte("/")) < 3 { // set by hand with -buildid
		return ""
	}
	return string(note)
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:12])
}

func hash(file io.ReaderAt, size int64) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, size))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// pack compresses pieces side by side: gzip members may follow one another.
func pack(file io.ReaderAt, size int64) (Packed, error) {
	const piece = 4 << 20
	var packed Packed
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	group.Go(func() (err error) {
		packed.SHA256, err = hash(file, size)
		return err
	})
	members := make([][]byte, (size+piece-1)/piece)
	for i := range members {
		group.Go(func() error {
			var member bytes.Buffer
			w, _ := gzip.NewWriterLevel(&member, 2)
			if _, err := io.Copy(w, io.NewSectionReader(file, int64(i)*piece, piece)); err != nil {
				return err
			}
			err := w.Close()
			members[i] = member.Bytes()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Packed{}, fmt.Errorf("compress the runner: %w", err)
	}
	packed.Gzip = slices.Concat(members...)
	return packed, nil
}
