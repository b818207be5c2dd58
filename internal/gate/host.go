package gate

// Local is the provider of the host that a gate runs on when none is declared.
const Local = "local"

// Host is a declared host. Only its provider's fields are set.
type Host struct {
	Provider    string   `json:"provider"`
	Name        string   `json:"name,omitempty"` // empty for the undeclared local host
	Packages    []string `json:"packages,omitempty"`
	BootTimeout Duration `json:"boot_timeout"`
	MaxLifetime Duration `json:"max_lifetime,omitempty"` // zero until derived from its gates
	Shared      bool     `json:"shared,omitempty"`
	Reconnect   Duration `json:"reconnect,omitempty"` // how long a run outlives a lost connection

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

	// every disposable host
	Image   string   `json:"image,omitempty"`
	Prepare []string `json:"prepare,omitempty"`

	// kubernetes, which takes Labels too
	Context          string            `json:"context,omitempty"`
	Namespace        string            `json:"namespace,omitempty"`
	CPU              string            `json:"cpu,omitempty"`
	Memory           string            `json:"memory,omitempty"`
	NodeSelector     map[string]string `json:"node_selector,omitempty"`
	Tolerations      []Toleration      `json:"tolerations,omitempty"`
	RuntimeClass     string            `json:"runtime_class,omitempty"`
	ImagePullSecrets []string          `json:"image_pull_secrets,omitempty"`

	// the clouds
	Types     []string          `json:"types,omitempty"`     // server_type or size, in order of preference
	Locations []string          `json:"locations,omitempty"` // location or region, likewise
	SSHFrom   []string          `json:"ssh_from,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
}

// Toleration lets a pod onto nodes that have a taint. Its fields are Kubernetes' own.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// Ref is the host's name as --host takes it.
func (h Host) Ref() string {
	if h.Name == "" {
		return h.Provider
	}
	return h.Provider + "." + h.Name
}

// Isolation is what stands between a run and the machine beneath it.
type Isolation string

// The kinds of isolation.
const (
	Namespaces Isolation = "namespaces"
	Container  Isolation = "container"
	VM         Isolation = "vm"
)
