package wire

// Upstream holds the operator's proxy variables, through which a host's connections leave.
type Upstream struct {
	HTTP, HTTPS string // URLs, which may hold a password; empty for none
	NoProxy     string
}
