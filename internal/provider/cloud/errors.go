package cloud

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"gatekeeper/internal/gate"
)

// Cause is what a failed call means for the caller.
type Cause int

// The causes.
const (
	Unknown    Cause = iota // no answer, or the server's own failure: it may have been carried out
	Busy                    // not carried out, and may be later
	Throttled               // likewise, for the rate limit
	NotFound                // said by the API itself
	Exists                  // its name is taken
	NoCapacity              // this type cannot be had in this location
	Quota                   // the account's limit
	Denied                  // the token is wrong or lacks a scope
	Refused                 // for any other lasting reason
)

// Error is a cloud's refusal.
type Error struct {
	Cause      Cause
	Message    string
	retryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [*Error] that no single reply stated.
func Errorf(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// Refusal describes a reply by its status alone; the vendor knows finer causes.
func Refusal(reply *http.Response, message string) *Error {
	e := &Error{Cause: Refused, Message: fmt.Sprintf("%s (HTTP %d)", message, reply.StatusCode)}
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.Cause = Denied
	case status == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
		e.Cause, e.retryAfter = Throttled, time.Duration(min(max(seconds, 1), 60))*time.Second
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		e.Cause = Unknown
	}
	return e
}

// CauseOf returns the cause of a non-nil error.
func CauseOf(err error) Cause {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Cause
	}
	if _, ok := errors.AsType[gate.Reason](err); ok {
		return Refused
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return Busy
	}
	return Unknown
}

// passing reports whether the same call may yet succeed.
func passing(err error) bool {
	cause := CauseOf(err)
	return cause == Unknown || cause == Busy || cause == Throttled
}

// explain says what was tried and, where it can, what to do about err.
func (p *Provider) explain(tried string, err error) error {
	switch {
	case err == nil:
		return nil
	case CauseOf(err) == Denied:
		return gate.Reasonf(gate.BadHost, "%s: the token was refused: %v", tried, err).
			WithHint("set %s to a token that may read, create and delete", p.client.tokenVariable)
	}
	return fmt.Errorf("%s: %w", tried, err)
}

// Backoff is a series of pauses that starts short and grows to three seconds.
type Backoff struct{ pause time.Duration }

// Wait makes the next pause, or the longer one that the error last asks for.
func (b *Backoff) Wait(ctx context.Context, last error) error {
	b.pause = min(max(b.pause*2, 20*time.Millisecond), 3*time.Second)
	pause := b.pause - rand.N(b.pause/4)
	if e, ok := errors.AsType[*Error](last); ok {
		pause = max(pause, e.retryAfter)
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		if last != nil {
			return fmt.Errorf("%w; before that: %s", context.Cause(ctx), last.Error())
		}
		return context.Cause(ctx)
	}
}

// maxTries spreads the tries of a failing call over about ten seconds.
const maxTries = 10

// retry repeats a call that is safe to repeat while its failure may pass.
func retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var backoff Backoff
	for try := 1; ; try++ {
		value, err := call()
		if err == nil || !passing(err) || try == maxTries {
			return value, err
		}
		if err := backoff.Wait(ctx, err); err != nil {
			return value, err
		}
	}
}

// Poll calls look until it is done or fails for good, or ctx ends.
func Poll(ctx context.Context, look func() (done bool, err error)) error {
	var backoff Backoff
	for {
		done, err := look()
		if err == nil && done || err != nil && !passing(err) {
			return err
		}
		if err := backoff.Wait(ctx, err); err != nil {
			return err
		}
	}
}
