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
	// SHA256 hashes the file, once for all hosts. The result is in hex.
	SHA256 func() (string, error)
	// Gzip compresses the file, once for all hosts.
	Gzip func() ([]byte, error)

	file   io.ReaderAt
	static bool
}

// Reader returns the file's content.
func (b *Binary) Reader() io.Reader { return io.NewSectionReader(b.file, 0, b.Size) }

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
	b := &Binary{Size: info.Size(), file: file}
	for arch, machine := range machines {
		if machine == program.Machine {
			b.Arch = arch
		}
	}
	b.static = !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	b.SHA256 = sync.OnceValues(func() (string, error) { return hash(b.Reader()) })
	b.Gzip = sync.OnceValues(func() ([]byte, error) { return compress(file, b.Size) })
	id := buildID(program)
	if id == "" {
		if id, err = b.SHA256(); err != nil {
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

func hash(content io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// compress works on pieces side by side: gzip members may follow one another.
func compress(file io.ReaderAt, size int64) ([]byte, error) {
	const piece = 1 << 20
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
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
		return nil, fmt.Errorf("compress the runner: %w", err)
	}
	return slices.Concat(members...), nil
}
