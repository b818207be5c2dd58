package gate

// Room is where a step ran.
type Room string

// The rooms.
const (
	WorkRoom  Room = "work"
	ProofRoom Room = "proof"
)

// Kind is what a step is for.
type Kind string

// The kinds of step.
const (
	KindSetup Kind = "setup"
	KindRed   Kind = "red"
	KindAgent Kind = "agent"
	KindCheck Kind = "check"
)

// File is a file with its content, on its way into or out of a room.
type File struct {
	Path string
	Mode Mode   // ModeDeleted for a file that must not exist
	Data []byte // for a symbolic link, its target
}
