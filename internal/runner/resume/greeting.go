package resume

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"
)

// FirstByte begins every connection of a stream. A connection that carries the
// multiplexer directly begins with a zero.
const FirstByte = 'R'

// hello is the controller's greeting on each connection.
type hello struct {
	First byte
	// Key is random, and known only to the two ends. Nobody else can take the stream over.
	Key [32]byte
	// Number counts the connections, so that one that was given up and arrives late is refused.
	Number uint64
	// MayStart is set until a runner has answered. No call is sent before that,
	// so a new runner can never be asked to do what an earlier one has done.
	MayStart bool
	Limit    time.Duration
	Received uint64
}

// welcome is the runner's answer.
type welcome struct {
	First    byte
	Gone     bool // no runner has this stream any more
	Received uint64
}

type greeting interface{ hello | welcome }

func encode[G greeting](g G) []byte {
	var out bytes.Buffer
	_ = binary.Write(&out, binary.BigEndian, g) // Its size is fixed.
	return out.Bytes()
}

func decode[G greeting](from io.Reader) (g G, err error) {
	err = binary.Read(from, binary.BigEndian, &g)
	return g, err
}
