package wire

// Artifacts returns, as Output, a tar archive of files that a room holds. Each
// has its path from where the command starts, or below [ArtifactsHome] or [ArtifactsTmp].
type Artifacts struct {
	Room  string
	Dir   string // as in [Exec]
	Globs []string
	// What is left of the gate's limits. A file that does not fit is left out.
	Bytes int64
	Files int
}

// The folders that stand for ~/ and /tmp among a step's artifacts.
const (
	ArtifactsHome = "_home"
	ArtifactsTmp  = "_tmp"
)
