package cloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/digitalocean/godo"
)

const digitalOceanHourly = 5000

// window admits a number of calls in any stretch of time.
type window struct {
	limit int
	span  time.Duration
	times []time.Time
}

// wait is how long until a call is admitted.
func (w *window) wait() time.Duration {
	for len(w.times) > 0 && time.Since(w.times[0]) >= w.span {
		w.times = w.times[1:]
	}
	if len(w.times) < w.limit {
		return 0
	}
	return w.span - time.Since(w.times[0])
}

type digitalOcean struct {
	*API
	hour, minute, keyListings window
}

func newDigitalOcean(a *API) *digitalOcean {
	spent := slices.Repeat([]time.Time{time.Now()}, digitalOceanHourly-cmp.Or(a.options.CallsLeft, digitalOceanHourly))
	return &digitalOcean{a, window{digitalOceanHourly, time.Hour, spent}, window{250, time.Minute, nil}, window{10, time.Minute, nil}}
}

func (d *digitalOcean) prefix() string { return "" }

func (d *digitalOcean) routes() map[string]handler {
	remove := func(_ *request, o *object) reply {
		d.remove(o)
		return reply{status: http.StatusNoContent}
	}
	return map[string]handler{
		"GET /v2/sizes":               func(r *request) reply { return oceanPage(r, "sizes", oceanSizes(), itself) },
		"GET /v2/images":              func(r *request) reply { return oceanPage(r, "images", oceanImages(), itself) },
		"GET /v2/images/{image_id}":   d.image,
		"GET /v2/actions/{action_id}": d.action,

		"POST /v2/droplets":                d.createDroplet,
		"GET /v2/droplets":                 d.droplets,
		"GET /v2/droplets/{droplet_id}":    d.with(Server, "droplet_id", func(_ *request, o *object) reply { return one(http.StatusOK, "droplet", d.droplet(o)) }),
		"DELETE /v2/droplets/{droplet_id}": d.with(Server, "droplet_id", d.deleteDroplet),

		"POST /v2/account/keys":                        d.createKey,
		"GET /v2/account/keys":                         func(r *request) reply { return oceanPage(r, "ssh_keys", d.shown(r, Key), oceanKey) },
		"GET /v2/account/keys/{ssh_key_identifier}":    d.with(Key, "ssh_key_identifier", func(_ *request, o *object) reply { return one(http.StatusOK, "ssh_key", oceanKey(o)) }),
		"DELETE /v2/account/keys/{ssh_key_identifier}": d.with(Key, "ssh_key_identifier", remove),

		"POST /v2/firewalls":                 d.createFirewall,
		"GET /v2/firewalls":                  func(r *request) reply { return oceanPage(r, "firewalls", d.shown(r, Firewall), oceanFirewall) },
		"GET /v2/firewalls/{firewall_id}":    d.with(Firewall, "firewall_id", func(_ *request, o *object) reply { return one(http.StatusOK, "firewall", oceanFirewall(o)) }),
		"DELETE /v2/firewalls/{firewall_id}": d.with(Firewall, "firewall_id", remove),

		"GET /v2/tags": func(r *request) reply {
			return oceanPage(r, "tags", d.shown(r, Tag), func(o *object) godo.Tag { return godo.Tag{Name: o.Name} })
		},
		"DELETE /v2/tags/{tag_id}": d.with(Tag, "tag_id", func(r *request, tag *object) reply {
			for _, o := range d.all(Server) { // they stay, untagged
				o.Tags = slices.DeleteFunc(slices.Clone(o.Tags), func(name string) bool { return name == tag.Name })
			}
			return remove(r, tag)
		}),
	}
}

func (d *digitalOcean) admit(route string, header http.Header) bool {
	windows := []*window{&d.hour, &d.minute}
	if route == "GET /v2/account/keys" {
		windows = append(windows, &d.keyListings)
	}
	var wait time.Duration
	for _, w := range windows {
		wait = max(wait, w.wait())
	}
	if wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
	} else {
		for _, w := range windows {
			w.times = append(w.times, time.Now())
		}
	}
	rateHeaders(header, d.hour.limit, d.hour.limit-len(d.hour.times), d.hour.times[0].Add(time.Hour))
	return wait == 0
}

func (d *digitalOcean) refusal(status int) reply {
	text := http.StatusText(status)
	return oceanError(status, strings.ReplaceAll(strings.ToLower(text), " ", "_"), text)
}

func oceanError(status int, id, message string) reply {
	return reply{status, map[string]string{"id": id, "message": message}}
}

func unprocessable(message string) reply {
	return oceanError(http.StatusUnprocessableEntity, "unprocessable_entity", message)
}

func (d *digitalOcean) image(r *request) reply {
	if image, ok := oceanImage(r.PathValue("image_id")); ok {
		return one(http.StatusOK, "image", image)
	}
	return d.refusal(http.StatusNotFound)
}

func (d *digitalOcean) action(r *request) reply {
	if act := d.findAction(r.PathValue("action_id")); act != nil && !r.stranger {
		return one(http.StatusOK, "action", oceanAction(act))
	}
	return d.refusal(http.StatusNotFound)
}

func (d *digitalOcean) createKey(r *request) reply {
	var order godo.KeyCreateRequest
	if json.Unmarshal(r.body, &order) != nil || fingerprint(order.PublicKey) == "" {
		return unprocessable("Key invalid, key should be of the format `type key [comment]`")
	}
	if d.hasKey(order.PublicKey) {
		return unprocessable("SSH Key is already in use on your account")
	}
	key := d.add(Item{Kind: Key, Name: order.Name})
	key.publicKey = order.PublicKey
	return one(http.StatusCreated, "ssh_key", oceanKey(key))
}

func (d *digitalOcean) createFirewall(r *request) reply {
	var order godo.FirewallRequest
	if json.Unmarshal(r.body, &order) != nil || len(order.DropletIDs) != 1 {
		return unprocessable("this stand-in's firewalls take one droplet")
	}
	droplet := d.find(Server, strconv.Itoa(order.DropletIDs[0]))
	if !d.shows(r, droplet) {
		return unprocessable("invalid droplet id")
	}
	for _, rule := range order.OutboundRules {
		if first, _, _ := strings.Cut(rule.PortRange, "-"); first == "0" || (first == "") != (rule.Protocol == "icmp") {
			return unprocessable("You must specify a positive value for ports.")
		}
	}
	firewall := d.add(Item{Kind: Firewall, Name: order.Name})
	firewall.ID, firewall.state = fmt.Sprintf("00000000-0000-4000-8000-%012d", firewall.number), starting
	d.after(d.options.CreateTime/2, func() {
		firewall.state, droplet.NoEgress = running, len(order.OutboundRules) == 0
		for _, rule := range order.InboundRules {
			if rule.Protocol == "tcp" && rule.PortRange == "22" {
				droplet.SSHFrom = append(droplet.SSHFrom, rule.Sources.Addresses...)
			}
		}
	})
	return one(http.StatusAccepted, "firewall", oceanFirewall(firewall))
}

var (
	dropletName = regexp.MustCompile(`^[A-Za-z0-9.-]{0,254}[A-Za-z0-9]$`)
	tagName     = regexp.MustCompile(`^[A-Za-z0-9:_-]{1,255}$`)
)

func (d *digitalOcean) createDroplet(r *request) reply {
	var order struct {
		Name, Region, Size string
		Image              json.RawMessage // an id or a slug
		Keys               []int           `json:"ssh_keys"`
		UserData           string          `json:"user_data"`
		Tags               []string
	}
	if json.Unmarshal(r.body, &order) != nil || !dropletName.MatchString(order.Name) || len(order.UserData) > 64<<10 {
		return unprocessable("invalid name or user data")
	}
	image, known := oceanImage(strings.Trim(string(order.Image), `"`))
	switch {
	case !known:
		return unprocessable("You specified an invalid image for Droplet creation.")
	case slices.ContainsFunc(order.Tags, func(tag string) bool { return !tagName.MatchString(tag) }):
		return unprocessable("invalid tag")
	case !r.late && slices.ContainsFunc(order.Keys, func(id int) bool { return !d.shows(r, d.find(Key, strconv.Itoa(id))) }):
		return unprocessable("invalid key identifiers for Droplet creation")
	case d.overQuota():
		return unprocessable("creating this/these droplet(s) will exceed your droplet limit")
	case !slices.Contains(oceanSize(order.Size).Regions, order.Region) || d.soldOut(order.Size, order.Region):
		return unprocessable("Size is not available in this region.")
	}
	droplet := d.add(Item{
		Kind: Server, Name: order.Name, Type: order.Size, Location: order.Region, ImageID: int64(image.ID),
		Tags: order.Tags, UserData: order.UserData, Address: freeIP(), PasswordExpired: len(order.Keys) == 0,
	})
	fails := r.backfire || strings.ContainsFunc(order.UserData, func(r rune) bool { return r > unicode.MaxASCII })
	droplet.state, droplet.hidden = starting, fails
	create := d.act("create", droplet, d.options.CreateTime, fails, func() {
		if droplet.state = running; fails {
			d.remove(droplet)
		}
	})
	if !fails {
		d.boot(droplet)
	}
	return reply{http.StatusAccepted, struct {
		Droplet oceanDroplet `json:"droplet"`
		Links   godo.Links   `json:"links"`
	}{d.droplet(droplet), godo.Links{Actions: []godo.LinkAction{{ID: int(create.id), Rel: "create", HREF: fmt.Sprintf("%s/v2/actions/%d", d.URL, create.id)}}}}}
}

func (d *digitalOcean) droplets(r *request) reply {
	name, tag := r.FormValue("name"), r.FormValue("tag_name")
	if name != "" && tag != "" {
		return unprocessable("name and tag_name cannot be used together")
	}
	return oceanPage(r, "droplets", slices.DeleteFunc(d.shown(r, Server), func(o *object) bool {
		return name != "" && !strings.EqualFold(name, o.Name) || tag != "" && !slices.Contains(d.tags(o), tag)
	}), d.droplet)
}

// tags are applied some time after the droplet shows.
func (d *digitalOcean) tags(o *object) []string {
	if time.Since(o.born) < 2*d.options.Lag {
		return []string{}
	}
	return append([]string{}, o.Tags...)
}

// deleteDroplet refuses a droplet in the first half of its creation, and in the
// second says yes and does nothing.
func (d *digitalOcean) deleteDroplet(r *request, droplet *object) reply {
	switch {
	case droplet.Protected:
		return d.refusal(http.StatusForbidden)
	case droplet.state == starting && time.Since(droplet.born) < d.options.CreateTime/2:
		return unprocessable("Droplet already has a pending event.")
	case droplet.state != starting && !r.backfire:
		droplet.state = deleting
		d.after(d.options.DeleteTime, func() { d.remove(droplet) })
	}
	return reply{status: http.StatusNoContent}
}
