// Package debuglog writes the log that GATEKEEPER_LOG asks for.
//
// Two things keep secrets out of it. Callers log no header, query, body,
// command, variable or output. And every secret that gatekeeper knows of is
// masked in what they do log, since an error may quote anything.
package debuglog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"gatekeeper/internal/redact"
)

// Variable names the file.
const Variable = "GATEKEEPER_LOG"

// The logger is not slog's default one, so that no library can write to it.
var (
	logger atomic.Pointer[slog.Logger] // nil while there is no log
	mask   atomic.Pointer[redact.Masker]

	hiding sync.Mutex
	hidden []string
)

// Open starts the log, if the environment asks for one. It adds to the file, so
// that apply and its reaper can share one.
func Open(getenv func(string) string) error {
	path := getenv(Variable)
	if path == "" || path == os.DevNull {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write the debug log that %s names: %w", Variable, err)
	}
	// A pipe or a terminal could stop reading, and so hold up a teardown.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return errors.New(Variable + ` must name an ordinary file, which "tail -f" can follow`)
	}
	handler := slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: masked})
	logger.Store(slog.New(handler).With(slog.Int("pid", os.Getpid())))
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		Hide(proxyPassword(getenv(name)))
	}
	return nil
}

func masked(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.LevelKey || a.Key == "" {
		return slog.Attr{}
	}
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		return slog.String(a.Key, mask.Load().String(a.Value.String()))
	}
	return a
}

// proxyPassword also finds the password in an address that is not a valid URL.
func proxyPassword(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	_, password, _ := strings.Cut(address[:max(strings.LastIndex(address, "@"), 0)], ":")
	if decoded, err := url.PathUnescape(password); err == nil {
		return decoded // The masker knows the encoded form.
	}
	return password
}

// Hide masks secrets in all that is logged from now on.
func Hide(secrets ...string) {
	if logger.Load() == nil {
		return
	}
	hiding.Lock()
	defer hiding.Unlock()
	known := len(hidden)
	for _, secret := range secrets {
		if !slices.Contains(hidden, secret) {
			hidden = append(hidden, secret)
		}
	}
	if len(hidden) > known {
		mask.Store(redact.New(hidden...))
	}
}

// Print adds a line to the log, if there is one.
func Print(message string, attrs ...slog.Attr) {
	if l := logger.Load(); l != nil {
		l.LogAttrs(context.Background(), slog.LevelDebug, message, attrs...)
	}
}

// Error describes an error. For nil it adds nothing to the line.
func Error(err error) slog.Attr {
	if err == nil {
		return slog.Attr{}
	}
	return slog.String("error", err.Error())
}
