// Package broker is the only way from a room to a model. It runs in the
// controller and holds the key, which never reaches the host. It passes known
// requests to one endpoint, reads the trace from the replies, and keeps the
// agent within its budgets.
package broker

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"gatekeeper/internal/gate"
)

// Recorder takes the trace.
type Recorder interface {
	// Model records a step, and reports whether it may reach the agent. After
	// the first that may not, the broker serves nothing more.
	Model(step gate.TraceStep) (allowed bool)
	// Tokens records how many tokens the run has used so far.
	Tokens(total int)
}

// Config is what a broker needs for one agent's run.
type Config struct {
	Model  gate.Model
	Key    string // empty for none
	Limits gate.Limits
	// Spent is what earlier attempts used. It counts against the limits on tokens and cost.
	Spent    gate.Usage
	Recorder Recorder
	// Stop is called at most once, when a budget is spent or the endpoint will
	// not serve this run. It should end the agent, and must not block.
	Stop func(gate.Reason)
}

// Broker is the [http.Handler] that an agent takes for its model's endpoint.
type Broker struct {
	endpoint *endpoint
	config   Config
	standIn  string
	ctx      context.Context // ends when nothing more may be served
	cancel   context.CancelFunc
	slots    chan struct{}       // bounds the requests in flight
	memory   *semaphore.Weighted // bounds the bytes of their bodies
	parsing  sync.Mutex          // parsing takes several times a body's size, so requests take turns
	conns    chan struct{}       // bounds the connections
	closed   chan struct{}
	closing  sync.Once
	handlers sync.WaitGroup

	mu         sync.Mutex
	budget     budget
	health     health
	refusals   refusals
	lastFormat *format // of the last call that was answered
}

const maxInFlight = 16

// New returns a broker with a new stand-in key. Close it when the agent ends.
func New(config Config) *Broker {
	b := &Broker{
		endpoint: newEndpoint(config.Model, config.Key),
		config:   config,
		standIn:  "gatekeeper-" + rand.Text(),
		slots:    make(chan struct{}, maxInFlight),
		memory:   semaphore.NewWeighted(maxHeld),
		conns:    make(chan struct{}, maxConns),
		closed:   make(chan struct{}),
		budget:   budget{changed: make(chan struct{})},
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b
}

// StandIn returns the key that the agent uses. It opens only this broker.
func (b *Broker) StandIn() string { return b.standIn }

// Close refuses all later requests, ends those in flight and waits until they
// are recorded.
func (b *Broker) Close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.closing.Do(func() { close(b.closed) })
	b.handlers.Wait()
	b.endpoint.client.CloseIdleConnections()
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !b.enter() {
		b.writeStopped(w)
		return
	}
	defer b.handlers.Done()
	if !b.authorised(r) {
		b.refuseKey(w, r)
		return
	}
	to, ok := findRoute(b.config.Model.API, r)
	if !ok {
		b.refuseRoute(w, r)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(b.ctx, cancel)()
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-ctx.Done():
		b.writeStopped(w)
		return
	}
	body, free, err := b.readBody(ctx, r)
	defer free()
	if err == nil {
		b.parsing.Lock()
		err = vet(body, to, b.config.Model.Name)
		b.parsing.Unlock()
	}
	if ctx.Err() != nil {
		b.writeStopped(w)
		return
	}
	if err != nil {
		b.refuseBody(w, err)
		return
	}
	c := &call{broker: b, to: to, w: w, size: len(body)}
	if !to.counts {
		if !c.admit(ctx) {
			b.writeStopped(w)
			return
		}
		defer c.release()
	}
	c.forward(ctx, r.Header, body)
}

func (b *Broker) enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return false
	}
	b.handlers.Add(1)
	return true
}

func (b *Broker) authorised(r *http.Request) bool {
	offered := []string{
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
		r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"),
	}
	return slices.ContainsFunc(offered, func(key string) bool {
		return subtle.ConstantTimeCompare([]byte(key), []byte(b.standIn)) == 1
	})
}

// stop ends the service for a reason, unless it has ended. b.mu is held.
func (b *Broker) stop(reason gate.Reason) {
	if b.ctx.Err() == nil {
		b.cancel()
		b.config.Stop(reason)
	}
}

// writeStopped uses the status at which each API's agents give up at once. The
// text avoids "limit" and "token", which OpenCode takes for a full context and
// answers by asking again.
func (b *Broker) writeStopped(w http.ResponseWriter) {
	status := http.StatusBadRequest
	if b.config.Model.API == gate.Anthropic {
		status = http.StatusPaymentRequired
	}
	b.writeError(w, status, errWithheld.Error())
}

// writeError answers in a shape that the SDKs of all three APIs read.
func (b *Broker) writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"gatekeeper_error","code":"%d","message":%s}}`+"\n",
		status, quote("gatekeeper: "+b.endpoint.mask.String(message)))
}
