package cloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/time/rate"
)

const hetznerHourly = 3600

type hetzner struct {
	*API
	calls *rate.Limiter
}

func newHetzner(a *API) *hetzner {
	h := &hetzner{a, rate.NewLimiter(1, hetznerHourly)}
	h.calls.AllowN(time.Now(), hetznerHourly-cmp.Or(a.options.CallsLeft, hetznerHourly))
	return h
}

func (h *hetzner) prefix() string { return "/v1" }

func (h *hetzner) routes() map[string]handler {
	return map[string]handler{
		"GET /server_types":      func(r *request) reply { return hetznerPage(r, "server_types", hetznerTypes(), itself) },
		"GET /pricing":           func(*request) reply { return one(http.StatusOK, "pricing", hetznerPricing()) },
		"GET /images":            h.images,
		"GET /images/{id}":       h.image,
		"GET /actions":           h.actionsByID,
		"GET /servers/actions":   h.serverActions,
		"POST /servers":          h.createServer,
		"GET /servers":           func(r *request) reply { return hetznerPage(r, "servers", h.selected(r, Server), hetznerServer) },
		"GET /servers/{id}":      h.with(Server, "id", func(_ *request, o *object) reply { return one(http.StatusOK, "server", hetznerServer(o)) }),
		"DELETE /servers/{id}":   h.with(Server, "id", h.deleteServer),
		"POST /ssh_keys":         h.createKey,
		"GET /ssh_keys":          func(r *request) reply { return hetznerPage(r, "ssh_keys", h.selected(r, Key), hetznerKey) },
		"DELETE /ssh_keys/{id}":  h.with(Key, "id", h.deleteUnused),
		"POST /firewalls":        h.createFirewall,
		"GET /firewalls":         func(r *request) reply { return hetznerPage(r, "firewalls", h.selected(r, Firewall), hetznerFirewall) },
		"DELETE /firewalls/{id}": h.with(Firewall, "id", h.deleteUnused),
	}
}

func (h *hetzner) admit(_ string, header http.Header) bool {
	ok, left := h.calls.Allow(), int(h.calls.Tokens())
	rateHeaders(header, hetznerHourly, left, time.Now().Add(time.Duration(hetznerHourly-left)*time.Second))
	return ok
}

func (h *hetzner) refusal(status int) reply {
	code := map[int]string{401: "unauthorized", 403: "forbidden", 404: "not_found", 429: "rate_limit_exceeded", 503: "unavailable"}[status]
	return hetznerError(status, code, strings.ToLower(http.StatusText(status)))
}

func hetznerError(status int, code, message string) reply {
	return one(status, "error", schema.Error{Code: code, Message: message, DetailsRaw: json.RawMessage(`{}`)})
}

func invalidInput(message string) reply {
	return hetznerError(http.StatusUnprocessableEntity, "invalid_input", message)
}

var (
	hostName   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9.-]{0,61}[A-Za-z0-9])?$`)
	labelValue = regexp.MustCompile(`^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?$`)
	selection  = regexp.MustCompile(`\s*(!?)([^\s=!,()]+)\s*(?:(==?|!=)\s*([^,\s]*)|(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)`)
)

// selected applies a listing's name and label_selector.
func (h *hetzner) selected(r *request, kind string) []*object {
	terms := selection.FindAllStringSubmatch(r.FormValue("label_selector"), -1)
	return slices.DeleteFunc(h.shown(r, kind), func(o *object) bool {
		if name := r.FormValue("name"); name != "" && name != o.Name {
			return true
		}
		return slices.ContainsFunc(terms, func(term []string) bool {
			value, matches := o.Labels[term[2]]
			operator := term[3] + term[5]
			if operator != "" {
				matches = matches && slices.Contains(strings.Split(strings.ReplaceAll(term[4]+term[6], " ", ""), ","), value)
			}
			return matches == (term[1] == "!" || operator == "!=" || operator == "notin")
		})
	})
}

// named checks the name and labels of something new.
func (h *hetzner) named(kind, name string, labels *map[string]string) (Item, *reply) {
	item := Item{Kind: kind, Name: name}
	if labels != nil {
		item.Labels = *labels
	}
	for key, value := range item.Labels {
		if key == "" || strings.HasPrefix(key, "hetzner.cloud/") ||
			!labelValue.MatchString(key[strings.LastIndex(key, "/")+1:]) || !labelValue.MatchString(value) {
			return item, new(invalidInput("invalid input in field 'labels'"))
		}
	}
	if slices.ContainsFunc(h.all(kind), func(o *object) bool { return o.Name == name }) {
		return item, new(hetznerError(http.StatusConflict, "uniqueness_error", "name is already used"))
	}
	return item, nil
}

func (h *hetzner) createKey(r *request) reply {
	var order schema.SSHKeyCreateRequest
	if json.Unmarshal(r.body, &order) != nil || fingerprint(order.PublicKey) == "" {
		return invalidInput("invalid input in field 'public_key'")
	}
	item, refusal := h.named(Key, order.Name, order.Labels)
	if refusal != nil {
		return *refusal
	}
	if h.hasKey(order.PublicKey) {
		return hetznerError(http.StatusConflict, "uniqueness_error", "SSH key with the same fingerprint already exists")
	}
	key := h.add(item)
	key.publicKey = order.PublicKey
	return one(http.StatusCreated, "ssh_key", hetznerKey(key))
}

func (h *hetzner) createFirewall(r *request) reply {
	var order schema.FirewallCreateRequest
	if json.Unmarshal(r.body, &order) != nil {
		return invalidInput("invalid JSON")
	}
	item, refusal := h.named(Firewall, order.Name, order.Labels)
	if refusal != nil {
		return *refusal
	}
	for _, rule := range order.Rules {
		if rule.Direction == "in" && rule.Protocol == "tcp" && rule.Port != nil && *rule.Port == "22" {
			item.SSHFrom = append(item.SSHFrom, rule.SourceIPs...)
		}
	}
	return reply{http.StatusCreated, schema.FirewallCreateResponse{Firewall: hetznerFirewall(h.add(item)), Actions: []schema.Action{}}}
}

func (h *hetzner) deleteUnused(_ *request, o *object) reply {
	if o.owner != nil {
		return hetznerError(http.StatusUnprocessableEntity, "resource_in_use", "firewall is still in use")
	}
	h.remove(o)
	return reply{status: http.StatusNoContent}
}

func (h *hetzner) createServer(r *request) reply {
	var order schema.ServerCreateRequest
	if json.Unmarshal(r.body, &order) != nil || !hostName.MatchString(order.Name) || len(order.UserData) > 32<<10 {
		return invalidInput("invalid input in field 'name' or 'user_data'")
	}
	item, refusal := h.named(Server, order.Name, order.Labels)
	if refusal != nil {
		return *refusal
	}
	item.Type, item.Location, item.UserData = order.ServerType.Name, cmp.Or(order.Location, "fsn1"), order.UserData
	serverType := hetznerType(item.Type)
	images := slices.DeleteFunc(hetznerImages(), func(i schema.Image) bool {
		return i.Architecture != serverType.Architecture || i.ID != order.Image.ID && *i.Name != order.Image.Name
	})
	var firewall *object
	if len(order.Firewalls) > 0 {
		firewall = h.find(Firewall, strconv.FormatInt(order.Firewalls[0].Firewall, 10))
	}
	switch {
	case !slices.ContainsFunc(serverType.Locations, func(l schema.ServerTypeLocation) bool { return l.Name == item.Location && l.Deprecation == nil }):
		return invalidInput("unsupported location for server type")
	case len(images) == 0:
		return invalidInput("image not found for this architecture")
	case !r.late && slices.ContainsFunc(order.SSHKeys, func(id int64) bool { return h.find(Key, strconv.FormatInt(id, 10)) == nil }):
		return invalidInput("SSH key not found")
	case len(order.Firewalls) > 0 && firewall == nil:
		return invalidInput("firewall not found")
	case h.overQuota():
		return hetznerError(http.StatusForbidden, "resource_limit_exceeded", "server limit reached")
	case h.soldOut(item.Type, item.Location):
		return hetznerError(http.StatusPreconditionFailed, "resource_unavailable", "server type is currently unavailable")
	}
	item.ImageID, item.Address, item.PasswordExpired = images[0].ID, freeIP(), len(order.SSHKeys) == 0
	server := h.add(item)
	server.state = starting
	if firewall != nil {
		firewall.owner, server.SSHFrom = server, firewall.SSHFrom
	}
	create := h.act("create_server", server, h.options.CreateTime/2, r.backfire, func() {})
	start := h.act("start_server", server, h.options.CreateTime, r.backfire, func() {
		if server.state = running; r.backfire {
			server.state = off
		}
	})
	if !r.backfire {
		h.boot(server)
	}
	made := schema.ServerCreateResponse{Server: hetznerServer(server), Action: hetznerAction(create), NextActions: []schema.Action{hetznerAction(start)}}
	if item.PasswordExpired {
		made.RootPassword = new("expired")
	}
	return reply{http.StatusCreated, made}
}

func (h *hetzner) deleteServer(r *request, server *object) reply {
	switch {
	case server.Protected:
		return hetznerError(http.StatusLocked, "protected", "server is delete protected")
	case server.state == starting || server.state == deleting:
		return hetznerError(http.StatusLocked, "locked", "server is locked: an action is running")
	}
	before := server.state
	server.state, server.hidden = deleting, h.options.HideDeleting
	return one(http.StatusOK, "action", hetznerAction(h.act("delete_server", server, h.options.DeleteTime, r.backfire, func() {
		if r.backfire {
			server.state, server.hidden = before, false
			return
		}
		h.remove(server)
		h.after(h.options.DeleteTime, func() { // its firewall counts as used a while longer
			for _, firewall := range h.all(Firewall) {
				if firewall.owner == server {
					firewall.owner = nil
				}
			}
		})
	})))
}

func (h *hetzner) actionsByID(r *request) reply {
	found := []schema.Action{}
	for _, id := range r.URL.Query()["id"] {
		if act := h.findAction(id); act != nil && !r.stranger {
			found = append(found, hetznerAction(act))
		}
	}
	return one(http.StatusOK, "actions", found)
}

func (h *hetzner) serverActions(r *request) reply {
	status := r.FormValue("status")
	return hetznerPage(r, "actions", slices.DeleteFunc(slices.Clone(h.actions), func(act *action) bool {
		return r.stranger || status != "" && hetznerAction(act).Status != status
	}), hetznerAction)
}

func (h *hetzner) images(r *request) reply {
	name, arch := r.FormValue("name"), r.FormValue("architecture")
	return hetznerPage(r, "images", slices.DeleteFunc(hetznerImages(), func(i schema.Image) bool {
		return name != "" && *i.Name != name || arch != "" && i.Architecture != arch
	}), itself)
}

func (h *hetzner) image(r *request) reply {
	for _, image := range hetznerImages() {
		if strconv.FormatInt(image.ID, 10) == r.PathValue("id") {
			return one(http.StatusOK, "image", image)
		}
	}
	return h.refusal(http.StatusNotFound)
}
