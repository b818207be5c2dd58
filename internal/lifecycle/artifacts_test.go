package lifecycle

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
)

func TestOnlyABinaryFileWithASecretIsWithheld(t *testing.T) {
	x := &rooms{recorder: &recorder{mask: redact.New("hunter2")}}
	for content, withheld := range map[string]bool{
		"é😀 hunter2 €😀": false, "\x00\xff": false, "hunter2\x00": true, "hunter2 \xe9 and more": true, "hunter2 \xf0\x9f\x98": true, "\x98hunter2": true,
	} {
		for _, file := range []io.Reader{strings.NewReader(content), iotest.OneByteReader(strings.NewReader(content))} {
			if err := x.maskArtifact(io.Discard, file); (err != nil) != withheld {
				t.Errorf("%q: got %v", content, err)
			}
		}
	}
}

func TestARunnerCannotPutMoreThanArtifactsInTheEvidence(t *testing.T) {
	for _, unwanted := range []tar.Header{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}, {Name: "large", Size: gate.MaxArtifacts + 1}} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, header := range []tar.Header{{Name: "../../receipt.json"}, unwanted} {
			if err := w.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
		}
		evidence := &scriptedHost{files: fstest.MapFS{}}
		_, _, err := (&rooms{recorder: &recorder{evidence: evidence}}).unpackArtifacts(&archive, "artifacts/step")
		if got := slices.Sorted(maps.Keys(evidence.files)); err == nil || !slices.Equal(got, []string{"artifacts/step/receipt.json"}) {
			t.Errorf("with %s, the evidence got %q and the error is %v", unwanted.Name, got, err)
		}
	}
}
