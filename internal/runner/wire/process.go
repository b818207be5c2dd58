package wire

// Every command is a process with an id, which the controller chooses. [Exec]
// starts it, attaches to its output and waits for its end in one call, so an
// ordinary step costs one round trip. Other calls name the process by its id.

// ProcessID names a running command.
type ProcessID struct{ Room, Process string }

// Interactive gives a command an input, and keeps its standard error apart
// unless it has a terminal. Its first reply has Started. From then on,
// [Attach] and [Signal] find it.
type Interactive struct {
	Terminal *Size // if set, the command gets a new terminal of the room's own
}

// Size is that of a terminal, in characters.
type Size struct{ Rows, Columns uint16 }

// Attach passes the bytes that follow the request to an interactive process.
// Their end is the end of its input.
type Attach struct{ ProcessID }

// Signal tells a running process of something. Exactly one of its own fields is set.
type Signal struct {
	ProcessID
	Number int   // Linux's number of a signal, for the process and its group
	Resize *Size // the new size of its terminal
}

// Interrupt is the number of SIGINT.
const Interrupt = 2
