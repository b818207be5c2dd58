package cloud

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fault is what goes wrong with one call.
type Fault int

// The faults.
const (
	None         Fault = iota
	Fail               // 503, and not carried out
	Hang               // no answer until the caller gives up, and not carried out
	LoseReply          // carried out, and the connection is dropped
	Late               // the connection is dropped, and it is carried out LateBy afterwards
	Throttle           // 429
	Deny               // 403
	Backfire           // a server's create or delete is accepted, and then comes to nothing
	Maintenance        // Hetzner's 403 "maintenance", and not carried out
	ServiceError       // Hetzner's 422 "service_error", and not carried out
)

// LateBy is the delay of [Late].
const LateBy = 2 * time.Second

func (f Fault) String() string {
	return []string{"none", "error", "hang", "lost reply", "late", "429", "403", "backfire", "maintenance", "service error"}[f]
}

// Call is a request that a stand-in received.
type Call struct {
	N      int    // from 0
	Route  string // as in the vendor's schema, such as "DELETE /servers/{id}"
	Time   time.Time
	Fault  Fault
	Status int // 0 without an answer
}

func (c Call) String() string {
	return fmt.Sprintf("\n%s %s: %d, fault: %v", c.Time.Format("15:04:05.000"), c.Route, c.Status, c.Fault)
}

// CreatesServer reports whether the call orders a server.
func (c Call) CreatesServer() bool {
	return c.Route == "POST /servers" || c.Route == "POST /v2/droplets"
}

// DeletesServer reports whether the call deletes a server.
func (c Call) DeletesServer() bool {
	return c.Route == "DELETE /servers/{id}" || c.Route == "DELETE /v2/droplets/{droplet_id}"
}

// Inject has f choose each call's fault as it arrives; nil ends that. f is
// called concurrently. It may block, and use the stand-in.
func (a *API) Inject(f func(Call) Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inject = f
}

// Calls lists the calls so far.
func (a *API) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// Settled reports whether every call so far has had its effect, a [Late] one too.
// A deletion that hides its server has not had it until the server is gone.
func (a *API) Settled() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pending == 0 && !slices.ContainsFunc(a.objects, func(o *object) bool { return o.hidden && o.state == deleting })
}

// vendor is what differs between the clouds. All but routes are called with the lock held.
type vendor interface {
	prefix() string
	routes() map[string]handler
	// admit counts a call against the rate limits, and sets their headers.
	admit(route string, header http.Header) bool
	// refusal is the usual reply with status 401, 403, 404, 429 or 503.
	refusal(status int) reply
}

type handler func(*request) reply

type request struct {
	*http.Request
	body     []byte
	stranger bool // it has another project's token
	backfire bool
	late     bool // what it refers to was checked when it arrived
}

// reply has a body that is encoded as JSON, unless it is nil.
type reply struct {
	status int
	body   any
}

// one wraps a value in an object with a single field, as both APIs do.
func one[T any](status int, field string, value T) reply {
	return reply{status, map[string]T{field: value}}
}

func (a *API) endpoint(route string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the caller died while sending
		}
		a.mu.Lock()
		call, inject := Call{N: len(a.calls), Route: route, Time: time.Now()}, a.inject
		a.calls = append(a.calls, call)
		a.pending++
		a.mu.Unlock()
		if inject != nil {
			call.Fault = inject(call)
		}
		req := &request{Request: r.Clone(r.Context()), body: body, backfire: call.Fault == Backfire, late: call.Fault == Late}

		var encoded bytes.Buffer
		a.mu.Lock()
		switch call.Fault {
		case Hang:
		case Late:
			a.pending++
			a.after(LateBy, func() {
				a.answer(call, req, handle, http.Header{})
				a.pending--
			})
		case LoseReply:
			a.answer(call, req, handle, http.Header{})
		default:
			answer := a.answer(call, req, handle, w.Header())
			if call.Status = answer.status; answer.body != nil {
				w.Header().Set("Content-Type", "application/json")
				err = json.NewEncoder(&encoded).Encode(answer.body)
			}
		}
		a.calls[call.N] = call
		a.pending--
		a.mu.Unlock()

		if err == nil {
			err = a.checkSchema(route, req, call.Status, w.Header(), encoded.Bytes())
		}
		if err != nil {
			a.t.Errorf("%s stand-in: %s %s: %v", a.Name, r.Method, r.URL, err)
		}
		if call.Fault == Hang {
			select {
			case <-r.Context().Done():
			case <-a.closing:
			}
		}
		if call.Status == 0 {
			panic(http.ErrAbortHandler) // drops the connection
		}
		w.WriteHeader(call.Status)
		_, _ = encoded.WriteTo(w)
	}
}

func (a *API) answer(call Call, r *request, handle handler, header http.Header) reply {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	r.stranger = token == a.Tokens.OtherProject
	switch admitted := a.vendor.admit(call.Route, header); {
	case !slices.Contains([]string{a.Tokens.Full, a.Tokens.ReadOnly, a.Tokens.NoDelete, a.Tokens.OtherProject}, token):
		return a.vendor.refusal(http.StatusUnauthorized)
	case !admitted || call.Fault == Throttle:
		return a.vendor.refusal(http.StatusTooManyRequests)
	case call.Fault == Fail:
		return a.vendor.refusal(http.StatusServiceUnavailable)
	case call.Fault == Maintenance:
		return hetznerError(http.StatusForbidden, "maintenance", "cannot perform operation due to maintenance")
	case call.Fault == ServiceError:
		return hetznerError(http.StatusUnprocessableEntity, "service_error", "error within a service")
	case call.Fault == Deny,
		(token == a.Tokens.ReadOnly || r.stranger && r.Method == http.MethodPost) && r.Method != http.MethodGet,
		token == a.Tokens.NoDelete && r.Method == http.MethodDelete:
		return a.vendor.refusal(http.StatusForbidden)
	}
	return handle(r)
}

// shown returns the objects of a kind that a request can see.
func (a *API) shown(r *request, kind string) []*object {
	return slices.DeleteFunc(a.all(kind), func(o *object) bool { return !a.shows(r, o) })
}

func (a *API) shows(r *request, o *object) bool {
	_, lags := a.vendor.(*digitalOcean)
	return o != nil && !r.stranger && !o.hidden && (!lags || time.Since(o.born) >= a.options.Lag)
}

// with makes a handler of one that takes the object that the path names.
func (a *API) with(kind, parameter string, handle func(*request, *object) reply) handler {
	return func(r *request) reply {
		if o := a.find(kind, r.PathValue(parameter)); a.shows(r, o) {
			return handle(r, o)
		}
		return a.vendor.refusal(http.StatusNotFound)
	}
}

// page is the part of a listing that a request asks for.
type page struct{ number, size, last, total int }

func paginate[T, V any](r *request, items []T, usual, most int, view func(T) V) ([]V, page) {
	p := page{size: usual, total: len(items)}
	if size, _ := strconv.Atoi(r.FormValue("per_page")); size > 0 {
		p.size = min(size, most)
	}
	p.number, _ = strconv.Atoi(r.FormValue("page"))
	p.number, p.last = max(p.number, 1), max((p.total+p.size-1)/p.size, 1)
	views := []V{}
	for _, item := range items[min((p.number-1)*p.size, p.total):min(p.number*p.size, p.total)] {
		views = append(views, view(item))
	}
	return views, p
}

func itself[T any](value T) T { return value }

func rateHeaders(header http.Header, limit, left int, reset time.Time) {
	header.Set("RateLimit-Limit", strconv.Itoa(limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(max(left, 0)))
	header.Set("RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
}
