package evidence

import (
	"io/fs"
	"slices"
	"testing"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestACheckpointOutlastsAKillWhileItsAttemptIsSetAside(t *testing.T) {
	g, r := passing("g")
	r.Attempt = 2
	f := must(Begin(t.TempDir(), g, r))
	names := []string{receipt.FileRecord, receipt.FilePatch, receipt.FileFeedback, "logs/work-agent.log"}
	for _, name := range names {
		check(t, f.write(name, []byte(name)))
	}
	check(t, f.Checkpoint(g, r, nil))
	failed := *r
	check(t, f.SetAside(g, &failed, nil, nil))
	check(t, f.write(receipt.FileFeedback, []byte("for the third attempt")))
	check(t, f.lock.Close()) // as a kill would, before the next checkpoint

	killed := must(Open(f.Path()))[0]
	if problems := killed.VerifyCheckpoint(nil); len(problems) > 0 {
		t.Fatal(problems)
	}
	if got := must(killed.ReadListed(receipt.FileFeedback, 100)); string(got) != receipt.FileFeedback {
		t.Errorf("the feedback is %q", got)
	}

	testkit.Write(t, f.Path(), "attempts/2/patch.diff", "another patch")
	if problems := killed.VerifyCheckpoint(nil); !slices.Equal(problems, []string{"patch.diff was changed"}) {
		t.Errorf("with another patch, the problems are %q", problems)
	}
	testkit.Write(t, f.Path(), "attempts/2/patch.diff", receipt.FilePatch)

	resumed := must(Resume(killed, names, g, r, nil))
	defer resumed.lock.Close()
	for _, name := range names {
		if got := must(fs.ReadFile(resumed.FS(), name)); string(got) != name {
			t.Errorf("%s holds %q", name, got)
		}
	}
}
