package receipt

import "gatekeeper/internal/gate"

// HostFacts describe the host that a gate ran on.
type HostFacts struct {
	Provider    string         `json:"provider"`
	Isolation   gate.Isolation `json:"isolation"`
	User        string         `json:"user"`
	Name        string         `json:"name,omitempty"` // of the server or container
	ID          string         `json:"id,omitempty"`
	Address     string         `json:"address,omitempty"`
	Arch        string         `json:"arch,omitempty"` // as GOARCH
	Type        string         `json:"type,omitempty"`
	Location    string         `json:"location,omitempty"`
	Image       string         `json:"image,omitempty"`
	ImageDigest string         `json:"image_digest,omitempty"`
	Shared      bool           `json:"shared,omitempty"`
	Price       *Price         `json:"price,omitempty"`

	// Warning is about how the host is declared, if its Code is set. It is listed with the gate's others.
	Warning gate.Reason `json:"-"`
}

// Teardown records what was removed. It is confirmed only when everything that
// the run made was seen to be gone.
type Teardown struct {
	Confirmed bool     `json:"confirmed"`
	Actions   []Action `json:"actions"`
	Left      []Left   `json:"left,omitempty"`
}

// Action is one act of a teardown.
type Action struct {
	What   string `json:"what"` // such as "userdel" or "delete server"
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
}

// Left is something that may still exist.
type Left struct {
	What   string `json:"what"` // such as "server gatekeeper-7f3a-1"
	ID     string `json:"id,omitempty"`
	Remove string `json:"remove"` // the command that removes it
}
