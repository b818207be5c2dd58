package resume

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"gatekeeper/internal/provider"
)

const (
	firstPause = 20 * time.Millisecond
	// firstAnswer is how long a runner may take to start.
	firstAnswer = 10 * time.Second
)

var errRunnerGone = provider.Mark(errors.New("the runner is no longer there"), provider.ErrGone)

// Dialer makes the controller's end of a stream.
type Dialer struct {
	// Connect starts a runner on the host, as [provider.Host] does.
	Connect func(context.Context) (io.ReadWriteCloser, error)
	// Limit is how long the stream outlives a lost connection.
	Limit time.Duration
	// Until ends when no further connection is wanted. The present one is left alone.
	Until context.Context
	// Lost is told why a connection was lost, and Back for how long.
	Lost func(error)
	Back func(time.Duration)
}

type controller struct {
	*Stream
	Dialer
	hello hello
}

// Dial makes the first connection; ctx bounds only that. It tries again only
// after [provider.ErrDropped], so that a wrong address or key is reported at once.
// If the runner cannot start, the stream's first Read says why.
func (d Dialer) Dial(ctx context.Context) (*Stream, error) {
	c := &controller{Stream: newStream(d.Limit), Dialer: d, hello: hello{First: FirstByte, MayStart: true, Limit: d.Limit}}
	rand.Read(c.hello.Key[:])
	var giveUp time.Time
	for pause := firstPause; ; pause = c.longer(pause) {
		raw, err := d.Connect(ctx)
		if err == nil {
			var conn *connection
			if conn, err = c.greetFirst(ctx, raw); err == nil {
				c.start(conn)
				return c.Stream, nil
			}
			if !errors.Is(err, provider.ErrDropped) && ctx.Err() == nil {
				c.end(err)
				return c.Stream, nil
			}
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(d.Limit)
		}
		if !errors.Is(err, provider.ErrDropped) || time.Now().After(giveUp) || !sleep(ctx, pause) {
			return nil, err
		}
	}
}

func (c *controller) greetFirst(ctx context.Context, raw io.ReadWriteCloser) (*connection, error) {
	silent := provider.Mark(errors.New("the runner did not answer"), provider.ErrDropped)
	ctx, cancel := context.WithTimeoutCause(ctx, firstAnswer, silent)
	defer cancel()
	conn, err := c.greet(ctx, raw)
	if errors.Is(err, io.EOF) {
		err = errors.New("it ended without a word, as one of another build of gatekeeper does")
	}
	return conn, err
}

// greet makes raw the stream's connection, or closes it.
func (c *controller) greet(ctx context.Context, raw io.ReadWriteCloser) (conn *connection, err error) {
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	defer func() {
		if err != nil {
			raw.Close()
		}
	}()
	c.mu.Lock()
	c.hello.Number++
	c.hello.Received = c.received()
	c.mu.Unlock()
	_, _ = raw.Write(encode(c.hello)) // If this fails, the read says why.
	answer, err := decode[welcome](raw)
	switch {
	case !keep():
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case answer.First != FirstByte:
		return nil, errProtocol
	case answer.Gone:
		return nil, errRunnerGone
	}
	c.hello.MayStart = false
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attach(raw, answer.Received, nil)
}

func (c *controller) start(conn *connection) {
	c.Answered = true
	c.mu.Lock()
	c.offline = 0 // Waiting for the first connection is no outage.
	c.mu.Unlock()
	stalled := fmt.Errorf("the host sent nothing for %v", stallTicks*c.tick)
	go c.everyTick(func() {
		if c.silentTicks >= stallTicks {
			c.dropLocked(c.conn, stalled)
		}
	})
	go func() { c.end(c.keepUp(conn)) }()
}

// keepUp replaces each connection that is lost, and returns why it could not.
func (c *controller) keepUp(conn *connection) error {
	wanted, cancel := context.WithCancel(c.Until)
	defer cancel()
	go func() {
		<-c.ended
		cancel()
	}()
	for {
		<-conn.dropped
		lost, since := conn.err, time.Now()
		c.mu.Lock()
		over := c.leaving || c.err != nil
		c.mu.Unlock()
		if over || wanted.Err() != nil || errors.Is(lost, provider.ErrGone) {
			return lost
		}
		c.Lost(lost)
		var err error
		switch conn, err = c.redial(wanted); {
		case err == nil:
			c.Back(time.Since(since))
		case wanted.Err() != nil:
			return lost
		case errors.Is(err, provider.ErrGone), errors.Is(err, errProtocol):
			return fmt.Errorf("%w; %w", lost, err)
		default:
			return fmt.Errorf("%w; it was not back within reconnect = %q: %w", lost, c.Limit, err)
		}
	}
}

func (c *controller) redial(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Limit)
	defer cancel()
	// A try may stall as any connection does, so each has a time limit. That grows,
	// for a host on which a login is always slow.
	patience := stallTicks * c.tick
	var last error
	for pause := firstPause; ; pause = c.longer(pause) {
		started := time.Now()
		conn, err := c.try(ctx, patience)
		if err == nil || errors.Is(err, provider.ErrGone) || errors.Is(err, errProtocol) {
			return conn, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if time.Since(started) >= patience {
			patience *= 2
		}
		if !sleep(ctx, pause) {
			return nil, last
		}
	}
}

func (c *controller) try(ctx context.Context, patience time.Duration) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the host did not answer"))
	defer cancel()
	raw, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return c.greet(ctx, raw)
}

func (c *controller) longer(pause time.Duration) time.Duration { return min(2*pause, 2*c.tick) }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
