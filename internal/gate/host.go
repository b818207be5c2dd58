package gate

// The providers.
const (
	Local        = "local"
	SSH          = "ssh"
	Docker       = "docker"
	Hetzner      = "hetzner"
	DigitalOcean = "digitalocean"
)

// Host is a declared host. Only its provider's fields are set.
type Host struct {
	Provider    string   `json:"provider"`
	Name        string   `json:"name,omitempty"` // empty for the undeclared local host
	Packages    []string `json:"packages,omitempty"`
	BootTimeout Duration `json:"boot_timeout"`
	MaxLifetime Duration `json:"max_lifetime,omitempty"` // zero until derived from its gates
	Shared      bool     `json:"shared,omitempty"`

	Proxy  bool   `json:"proxy,omitempty"`   // connections leave through the operator's proxy
	CAFile string `json:"ca_file,omitempty"` // absolute
	CAText []byte `json:"-"`                 // the certificates in that file, as PEM

	// local
	Tools []string `json:"tools,omitempty"`

	// ssh; the files are absolute
	Address        string `json:"address,omitempty"`
	Port           int    `json:"port,omitempty"`
	User           string `json:"user,omitempty"`
	IdentityFile   string `json:"identity_file,omitempty"`
	KnownHostsFile string `json:"known_hosts_file,omitempty"`
	HostKey        string `json:"host_key,omitempty"`
	Jump           string `json:"jump,omitempty"`

	// docker and the clouds
	Image   string   `json:"image,omitempty"`
	Prepare []string `json:"prepare,omitempty"`

	// the clouds
	Types     []string          `json:"types,omitempty"`     // server_type or size, in order of preference
	Locations []string          `json:"locations,omitempty"` // location or region, likewise
	SSHFrom   []string          `json:"ssh_from,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
}

// Ref is the host's name as --host takes it.
func (h Host) Ref() string {
	if h.Name == "" {
		return h.Provider
	}
	return h.Provider + "." + h.Name
}

// Disposable reports whether the host is made for the run and destroyed after it.
func (h Host) Disposable() bool { return h.Provider != Local && h.Provider != SSH }

// Isolation is what stands between a run and the machine beneath it.
type Isolation string

// The kinds of isolation.
const (
	Namespaces Isolation = "namespaces"
	Container  Isolation = "container"
	VM         Isolation = "vm"
)

// Isolation returns the kind that the host's provider gives.
func (h Host) Isolation() Isolation {
	switch {
	case h.Provider == Docker:
		return Container
	case h.Disposable():
		return VM
	}
	return Namespaces
}
