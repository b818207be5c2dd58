package provider

import "errors"

// A host with reconnect has [Host.Connect] called again after each lost
// connection. That call must start another runner process beside the first,
// which must have outlived its connection. The runners do the rest. Any error
// leads to another try, and a provider can say more with these two.
var (
	// ErrDropped marks a connection that was made and then broke, as an error of
	// Connect or of the stream's Read. The first connection is tried again only after this.
	ErrDropped = errors.New("the connection dropped")
	// ErrGone marks a Connect to a host that will never be back, so trying stops at once.
	ErrGone = errors.New("the host is gone")
)

// Mark returns an error that reads as err does, and also matches a sentinel.
func Mark(err, sentinel error) error { return marked{err, sentinel} }

type marked struct {
	error
	sentinel error
}

func (m marked) Unwrap() []error { return []error{m.error, m.sentinel} }
