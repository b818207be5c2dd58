package cloud

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit/sshhost"
)

// The kinds of item.
const (
	Server    = "server"
	Key       = "ssh key"
	Firewall  = "firewall"
	Tag       = "tag"
	PrimaryIP = "primary ip"
)

// Item is something that an account holds.
type Item struct {
	Kind, ID, Name string
	Labels         map[string]string // on Hetzner
	Tags           []string          // on DigitalOcean
	Foreign        bool              // one of Options.Foreign, or seeded as such

	// of a server
	Type, Location, Address string
	ImageID                 int64
	UserData                string
	Protected               bool     // against deletion
	PasswordExpired         bool     // it was ordered without a key
	SSHFrom                 []string // what its firewall lets in
	NoEgress                bool     // its firewall lets nothing out
}

func (i Item) String() string { return fmt.Sprintf("%s %s (%s)", i.Kind, i.Name, i.ID) }

type state int

const (
	running state = iota
	starting
	deleting
	off
)

type object struct {
	Item
	number    int64
	born      time.Time // zero if it was seeded
	state     state
	hidden    bool // it reads as absent
	privateIP string
	publicKey string
	owner     *object // the server of a primary IP, or that a firewall guards
	machine   *sshhost.Machine
	halt      func()
	stopped   bool
}

// Ledger lists what exists and is not foreign: all that would be billed, and
// the keys, firewalls and gatekeeper's tags, which are free.
func (a *API) Ledger() (items []Item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range a.objects {
		if !o.Foreign {
			items = append(items, o.Item)
		}
	}
	return items
}

// Servers lists the servers of the ledger.
func (a *API) Servers() []Item {
	return slices.DeleteFunc(a.Ledger(), func(i Item) bool { return i.Kind != Server })
}

// Deleted lists what has gone. Deleting a foreign item also fails the test.
func (a *API) Deleted() []Item {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.deleted)
}

// Seed adds an item, with no machine behind it, and returns it with its id.
func (a *API) Seed(item Item) Item {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seed(item)
}

func (a *API) seed(item Item) Item {
	before := len(a.objects)
	o := a.add(item)
	for _, added := range a.objects[before:] { // with its address or tags
		added.born = time.Time{}
	}
	return o.Item
}

// SeedRun adds the server and the key that a run would leave, with its marks.
func (a *API) SeedRun(run string, expires time.Time) (server, key Item) {
	expiry := strconv.FormatInt(expires.Unix(), 10)
	server = Item{Kind: Server, Name: provider.NamePrefix + run + "-1"}
	key = Item{Kind: Key, Name: server.Name}
	if _, ok := a.vendor.(*hetzner); ok {
		server.Labels = map[string]string{provider.LabelRun: run, provider.LabelExpires: expiry}
		key.Labels = server.Labels
	} else {
		server.Tags = []string{provider.LabelRun + ":" + run, provider.LabelExpires + ":" + expiry}
		key.Name += "-expires-" + expiry
	}
	return a.Seed(server), a.Seed(key)
}

// seedForeign adds other people's servers, some of which look much like gatekeeper's.
func (a *API) seedForeign(n int) {
	for i := range n {
		item := Item{Kind: Server, Foreign: true, Name: fmt.Sprintf("web-%d", i)}
		marks := map[string]string{"team": "web"}
		switch i {
		case 0:
			item.Name = "gatekeeper-unmarked-1"
		case 1:
			item.Name, marks[provider.LabelRun] = "gatekeeper-half-1", "half"
		case 2:
			item.Name, marks[provider.LabelRun], marks[provider.LabelExpires] = "gatekeeper-kept-1", "kept", "never"
		case 3:
			marks[provider.LabelRun], marks[provider.LabelExpires] = "renamed", "1"
		}
		item.Labels = marks
		for key, value := range marks {
			item.Tags = append(item.Tags, key+":"+value)
		}
		a.seed(item)
	}
}

func (a *API) nextID() int64 {
	a.lastID++
	return a.lastID
}

func (a *API) add(item Item) *object {
	o := &object{Item: item, number: a.nextID(), born: time.Now()}
	o.ID = strconv.FormatInt(o.number, 10)
	a.objects = append(a.objects, o)
	if o.Kind == Tag {
		o.ID = o.Name
	}
	if o.Kind != Server {
		return o
	}
	if o.Type == "" {
		o.Type, o.Location = a.Host().Types[0], a.Host().Locations[0]
	}
	if o.Address == "" {
		o.Address = "127.0.0.2"
	}
	o.privateIP = "127.0.0.3"
	if _, ok := a.vendor.(*hetzner); ok {
		o.Tags = nil
		if !o.Foreign {
			a.add(Item{Kind: PrimaryIP, Name: o.Address}).owner = o
		}
	}
	for _, tag := range o.Tags {
		if a.find(Tag, tag) == nil {
			a.add(Item{Kind: Tag, Name: tag, Foreign: o.Foreign || !strings.HasPrefix(tag, provider.NamePrefix)})
		}
	}
	return o
}

func (a *API) remove(o *object) {
	if !slices.Contains(a.objects, o) {
		return
	}
	if o.Foreign {
		a.t.Errorf("someone else's %v was deleted", o.Item)
	}
	a.stop(o)
	a.deleted = append(a.deleted, o.Item)
	a.objects = slices.DeleteFunc(a.objects, func(other *object) bool { return other == o || other.Kind == PrimaryIP && other.owner == o })
}

func (a *API) all(kind string) (found []*object) {
	for _, o := range a.objects {
		if o.Kind == kind {
			found = append(found, o)
		}
	}
	return found
}

func (a *API) find(kind, id string) *object {
	if i := slices.IndexFunc(a.objects, func(o *object) bool { return o.Kind == kind && o.ID == id }); i >= 0 {
		return a.objects[i]
	}
	return nil
}

func (a *API) overQuota() bool { return a.options.Quota > 0 && len(a.all(Server)) >= a.options.Quota }

func (a *API) soldOut(serverType, location string) bool {
	return slices.Contains(a.options.NoCapacity, serverType) || slices.Contains(a.options.NoCapacity, location)
}

func (a *API) hasKey(publicKey string) bool {
	return slices.ContainsFunc(a.all(Key), func(o *object) bool { return fingerprint(o.publicKey) == fingerprint(publicKey) })
}

// fingerprint is empty for what is not a public key.
func fingerprint(publicKey string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(publicKey))
	if err != nil {
		return ""
	}
	return ssh.FingerprintLegacyMD5(key)
}

// Expire rewrites the marks of all that was made through the API, as if it had
// been made long ago.
func (a *API) Expire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	mark := regexp.MustCompile(`(expires[:-])\d+$`)
	age := func(name string) string { return mark.ReplaceAllString(name, "${1}1000") }
	for _, o := range a.objects {
		if o.born.IsZero() {
			continue
		}
		o.Name, o.ID, o.Tags, o.Labels = age(o.Name), age(o.ID), slices.Clone(o.Tags), maps.Clone(o.Labels)
		for i, tag := range o.Tags {
			o.Tags[i] = age(tag)
		}
		if o.Labels[provider.LabelExpires] != "" {
			o.Labels[provider.LabelExpires] = "1000"
		}
	}
}
