package gate

// Room is where a step ran.
type Room string

// The rooms.
const (
	WorkRoom  Room = "work"  // the agent's room, or a red run's
	BaseRoom  Room = "base"  // the untouched commit, where the agent never is
	ProofRoom Room = "proof" // the commit with the patch
)

// Kind is what a step is for.
type Kind string

// The kinds of step.
const (
	KindSetup Kind = "setup"
	KindRed   Kind = "red"
	KindAgent Kind = "agent"
	KindCheck Kind = "check"

	// A tests block has these runs beside its pinned run, whose kind is check.
	KindBefore Kind = "before" // on the untouched commit
	KindMerged Kind = "merged" // on the patch as it is
	KindAgain  Kind = "again"  // the test that is about to get the canary
	KindCanary Kind = "canary" // with a planted failure
)

// File is a file with its content, on its way into or out of a room.
type File struct {
	Path string
	Mode Mode   // ModeDeleted for a file that must not exist
	Data []byte // for a symbolic link, its target
}
