package lifecycle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/text"
)

// artifactsTime is how long the copying of one step's artifacts may take.
const artifactsTime = 5 * time.Minute

// artifactsUsed is how much of its limits on artifacts a gate has used.
type artifactsUsed struct {
	bytes int64
	files int
}

// keepArtifacts copies the files that a step names to a folder that is named like
// its log, and returns that folder unless it is empty. Trouble is only a warning,
// because no verdict rests on them.
func (x *rooms) keepArtifacts(r *room, c command, log string) (folder string) {
	if len(c.artifacts) == 0 || c.kind == gate.KindCanary {
		return ""
	}
	// The wall clock may have run out, and that is when they are needed most.
	ctx, cancel := context.WithTimeout(x.graceCtx, artifactsTime)
	defer cancel()
	request := wire.Artifacts{
		Dir: c.Dir, Globs: c.artifacts, Bytes: gate.MaxArtifacts - x.artifacts.bytes, Files: gate.MaxArtifactFiles - x.artifacts.files,
	}
	archive, to := io.Pipe()
	notSent := make(chan []string)
	go func() {
		leftOut, err := r.Artifacts(ctx, request, to)
		to.CloseWithError(err)
		notSent <- leftOut
	}()
	step := strings.TrimSuffix(path.Base(log), ".log")
	folder = path.Join(receipt.DirArtifacts, step)
	kept, leftOut, err := x.unpackArtifacts(archive, folder)
	if err != nil {
		cancel()
		leftOut = append(leftOut, fmt.Sprintf("the rest (%v)", err))
	}
	archive.Close()
	if leftOut = append(leftOut, <-notSent...); len(leftOut) > 0 {
		x.warn(gate.Reasonf(gate.ArtifactsLost, "left out of the artifacts of %s: %s", step, text.List(x.maskAll(leftOut))))
	}
	if !kept {
		return ""
	}
	return folder
}

// unpackArtifacts puts an archive's files in a folder of the evidence. It holds
// the runner to the limits, and takes nothing from it but plain files.
func (x *rooms) unpackArtifacts(archive io.Reader, folder string) (kept bool, leftOut []string, _ error) {
	files := tar.NewReader(archive)
	for {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.CopyN(io.Discard, archive, 1) // The call's own error comes last.
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return kept, leftOut, err
		}
		if err != nil {
			return kept, leftOut, err
		}
		if file.Typeflag != tar.TypeReg || file.Size > gate.MaxArtifacts-x.artifacts.bytes || x.artifacts.files == gate.MaxArtifactFiles {
			return kept, leftOut, errors.New("the runner sent what it was not asked for")
		}
		x.artifacts.bytes += file.Size
		x.artifacts.files++
		name := plainName(x.mask.String(file.Name))
		if err := x.evidence.Artifact(folder+"/"+name, func(w io.Writer) error { return x.maskArtifact(w, files) }); err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", name, err))
		} else {
			kept = true
		}
	}
}

// plainName makes a path from a room printable, and keeps it from leading out of its folder.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, name)
	return cmp.Or(path.Clean("/" + name)[1:], "_")
}

// maskArtifact copies a file through the mask. A mask would damage a binary file, so that is refused instead.
func (x *rooms) maskArtifact(w io.Writer, file io.Reader) error {
	var kind binaryTest
	masked, err := x.mask.Copy(w, io.TeeReader(file, &kind))
	if err == nil && masked && (kind.binary || len(kind.unfinished) > 0) {
		return errors.New("withheld: it is binary, and holds a secret")
	}
	return err
}

// binaryTest finds out whether what is written to it holds a NUL, or is not UTF-8.
type binaryTest struct {
	binary     bool
	unfinished []byte // the start of a character that the next write completes
}

func (b *binaryTest) Write(p []byte) (int, error) {
	if b.binary {
		return len(p), nil
	}
	data := append(b.unfinished, p...)
	end := max(len(data)-utf8.UTFMax, 0)
	for end < len(data) && utf8.FullRune(data[end:]) {
		end++
	}
	b.binary = bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data[:end])
	b.unfinished = append(data[:0], data[end:]...)
	return len(p), nil
}
