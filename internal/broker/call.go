package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"gatekeeper/internal/gate"
)

// call is one request on its way to the endpoint and back.
type call struct {
	broker *Broker
	to     route
	w      http.ResponseWriter
	size   int // of the request, in bytes
	began  time.Time

	tokens  int        // counted so far
	charged gate.Usage // priced so far
	steps   int        // recorded so far
	started bool       // the agent has been sent a status
}

var errAgentGone = errors.New("the agent closed the connection")

func (c *call) forward(ctx context.Context, header http.Header, body []byte) {
	b := c.broker
	c.began = time.Now()
	resp, err := b.endpoint.post(ctx, c.to.path, header, body)
	switch {
	case err != nil && ctx.Err() != nil:
		c.abandoned()
		b.writeStopped(c.w)
		return
	case err != nil:
		c.failed(failure{what: "cannot be reached: " + err.Error()})
		b.writeError(c.w, http.StatusBadGateway, "cannot reach the model: "+err.Error())
		return
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode/100 == 3:
		c.failed(failure{status: resp.StatusCode, what: fmt.Sprintf("answered with a redirect to %.200q, which is never followed", resp.Header.Get("Location"))})
		b.writeError(c.w, http.StatusBadGateway, "the model answered with a redirect")
	case resp.StatusCode/100 != 2 || c.to.counts:
		c.passWithoutSteps(resp)
	default:
		c.passReply(ctx, resp)
	}
}

// passWithoutSteps passes on an error or a count of tokens.
func (c *call) passWithoutSteps(resp *http.Response) {
	e := c.broker.endpoint
	data, err := readAll(resp.Body)
	if err != nil {
		data = []byte(err.Error()) // half a key would not be masked
	}
	text := e.mask.String(string(data))
	if resp.StatusCode/100 != 2 {
		c.failed(e.errorReply(resp.StatusCode, data))
	}
	e.copyHeaders(c.w.Header(), resp.Header)
	c.w.WriteHeader(resp.StatusCode)
	_, _ = io.WriteString(c.w, text) // an agent that has gone needs no answer
}

func (c *call) passReply(ctx context.Context, resp *http.Response) {
	b := c.broker
	rep := &reply{sink: c.record}
	pass := func(data []byte) error {
		if !c.started {
			b.endpoint.copyHeaders(c.w.Header(), resp.Header)
			c.started = true
		}
		if _, err := c.w.Write(b.endpoint.scrub(data)); err != nil || http.NewResponseController(c.w).Flush() != nil {
			return errAgentGone
		}
		return nil
	}
	var err error
	var generated int // a guess at the reply's tokens
	if strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream") {
		err = readStream(resp.Body, c.to.format, rep, pass)
		generated = rep.events
	} else {
		var data []byte
		if data, err = readWhole(resp.Body, c.to.format, rep); err == nil {
			if err = rep.report(); err == nil {
				err = pass(data)
			}
		}
		generated = len(data) / bytesPerToken
	}

	// Agents run what they have of a call when its stream breaks.
	rep.closeAll()
	rep.ended = true
	if rep.failure == "" || c.steps+len(rep.ready) > 0 { // an endpoint that only says "overloaded" bills nothing
		rep.estimate(c.size, generated)
	}
	ended := errors.Is(err, errWithheld) || errors.Is(err, errAgentGone) || ctx.Err() != nil
	answered := rep.recognised && rep.failure == "" && (err == nil || ended)
	if answered && c.steps == 0 && len(rep.ready) == 0 {
		rep.ready = []gate.TraceStep{{Source: gate.ByModel}}
	}
	if withheld := rep.report(); withheld != nil && err == nil {
		err = withheld
		ended = true
	}
	switch {
	case answered:
		c.answered()
	case rep.failure != "":
		what := fmt.Sprintf("failed during its reply: %.300s", b.endpoint.mask.String(errorMessage([]byte(rep.failure))))
		c.failed(failure{status: resp.StatusCode, what: what, body: rep.failure})
	case !ended:
		c.failed(failure{status: resp.StatusCode, what: "sent a reply that was not passed on whole: " + err.Error()})
	}
	switch {
	case err == nil:
	case c.started:
		panic(http.ErrAbortHandler) // the only way to tell a client that a stream is cut
	case ended:
		b.writeStopped(c.w)
	default:
		b.writeError(c.w, http.StatusBadGateway, "the model's reply was not passed on: "+err.Error())
	}
}
