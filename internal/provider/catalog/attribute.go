package catalog

import (
	"fmt"
	"net/netip"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
	"gatekeeper/internal/widen"
)

// Attribute is one attribute of a host block. It is all that the decoder, audit
// and the language reference know about it. Providers that take the same
// attribute share one Attribute.
type Attribute struct {
	Name     string
	Value    Value
	Required bool
	Default  string // in Markdown; the provider applies it
	Help     string // in Markdown
	Widens   widen.Rule
}

// Value is an attribute's type, with the field of [gate.Host] that holds it.
// It is one of the types below.
type Value interface{ isValue() }

// Validator says what is wrong with a string.
type Validator = func(string) error

type (
	// String is one string.
	String struct {
		Field func(*gate.Host) *string
		Valid Validator
	}
	// Path is a file on the operator's machine. It is made absolute.
	Path struct{ Field func(*gate.Host) *string }
	// Number is a whole number from 1 to Most.
	Number struct {
		Field func(*gate.Host) *int
		Most  int
	}
	// List is a list of strings.
	List struct {
		Field    func(*gate.Host) *[]string
		Valid    Validator
		NotEmpty bool
	}
	// Choices is a string, or a list of strings to try in order.
	Choices struct {
		Field func(*gate.Host) *[]string
		Valid Validator
	}
	// Scripts is a list of commands for a shell.
	Scripts struct{ Field func(*gate.Host) *[]string }
	// Map is a map of strings.
	Map struct {
		Field                func(*gate.Host) *map[string]string
		ValidKey, ValidValue Validator
	}
	// Objects is a list of objects whose fields are strings, none of them required.
	Objects struct {
		Valid map[string]Validator // by field
		// Add stores one object, or says what is wrong with it as a whole.
		Add func(h *gate.Host, fields map[string]string) error
		// Show writes each object as one item, for audit.
		Show func(gate.Host) []string
	}
)

func (String) isValue()  {}
func (Path) isValue()    {}
func (Number) isValue()  {}
func (List) isValue()    {}
func (Choices) isValue() {}
func (Scripts) isValue() {}
func (Map) isValue()     {}
func (Objects) isValue() {}

// These are taken by several providers.
var (
	image = &Attribute{
		Name: "image", Required: true, Help: "What the host starts from", Widens: widen.OnChange(),
		Value: String{func(h *gate.Host) *string { return &h.Image }, text.Form(`[A-Za-z0-9][\w.:/@+-]*`, "the name of an image")},
	}
	prepare = &Attribute{
		Name: "prepare", Help: "Commands run as root before the user exists", Widens: widen.OnChange(),
		Value: Scripts{func(h *gate.Host) *[]string { return &h.Prepare }},
	}
	sshFrom = &Attribute{
		Name: "ssh_from", Default: "anywhere, by key only", Help: "CIDRs that a cloud firewall lets in", Widens: widen.OnMoreAddresses().OrRemoval(),
		Value: List{Field: func(h *gate.Host) *[]string { return &h.SSHFrom }, Valid: cidr, NotEmpty: true},
	}
	// Labels can widen, because firewalls are attached by them.
	labels = &Attribute{
		Name: "labels", Help: "Keys that start with `gatekeeper-` are reserved", Widens: widen.OnChange(),
		Value: Map{func(h *gate.Host) *map[string]string { return &h.Labels }, notOurs(labelKey), labelValue},
	}
)

func hostTypes(h *gate.Host) *[]string { return &h.Types }

func hostLocations(h *gate.Host) *[]string { return &h.Locations }

const labelForm = `[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?`

var (
	cloudSlug  = text.Form(`[A-Za-z0-9][\w.-]*`, "a name that the cloud would know")
	labelKey   = text.Form(`([a-z0-9][a-z0-9.-]*/)?`+labelForm, "a label's key: use up to 63 letters, digits, _, - and ., with a letter or digit at each end")
	labelValue = text.Form(`(`+labelForm+`)?`, "a label's value: use up to 63 letters, digits, _, - and ., with a letter or digit at each end")
)

// notOurs keeps users from forging the marks by which leftovers are found.
func notOurs(valid Validator) Validator {
	return func(s string) error {
		if strings.HasPrefix(strings.ToLower(s), "gatekeeper-") {
			return fmt.Errorf("%q is reserved: gatekeeper marks what it creates with gatekeeper-…", s)
		}
		return valid(s)
	}
}

func cidr(s string) error {
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return fmt.Errorf(`%q is not a CIDR, such as "203.0.113.7/32"`, s)
	}
	if prefix != prefix.Masked() {
		return fmt.Errorf("%q has bits set after its prefix: write %q for the network", s, prefix.Masked())
	}
	return nil
}
