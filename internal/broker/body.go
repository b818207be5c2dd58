package broker

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"gatekeeper/internal/gate"
)

var errRequestTooLarge = gate.Reasonf(gate.BadModel, "the request is larger than %d MiB", maxRequest>>20).
	WithHint("have the agent send less in one call")

// readBody waits until the request's body fits within [maxHeld], and then reads
// it. The caller must call free when it is done, even after an error.
func (b *Broker) readBody(ctx context.Context, r *http.Request) (body []byte, free func(), err error) {
	held := r.ContentLength
	if held > maxRequest {
		return nil, func() {}, errRequestTooLarge
	}
	if held < 0 { // the length is not known yet
		held = maxRequest
	}
	if err := b.memory.Acquire(ctx, held); err != nil {
		return nil, func() {}, err
	}
	free = func() { b.memory.Release(held) }
	body, err = io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	switch {
	case err != nil:
		return nil, free, fmt.Errorf("cannot read the request: %w", err)
	case len(body) > maxRequest:
		return nil, free, errRequestTooLarge
	}
	b.memory.Release(held - int64(len(body)))
	held = int64(len(body))
	return body, free, nil
}
