package lifecycle

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// maxCAFile is the size limit of ca_file. A system's whole bundle is a twentieth of it.
const maxCAFile = 4 << 20

// wayOut returns the operator's proxy and certificates, as far as a host asks for them.
func (r *run) wayOut(h gate.Host) (proxy *wire.Upstream, ca []byte, err error) {
	if h.Proxy {
		if proxy, err = r.upstream(); err != nil {
			return nil, nil, err
		}
	}
	if h.CAFile != "" {
		if ca, err = certificates(h); err != nil {
			return nil, nil, gate.Reasonf(gate.BadConfig, "cannot use the ca_file %s: %v", h.CAFile, err).
				WithHint(`it must hold certificates in PEM; "openssl x509 -inform der -in FILE" converts the binary form`)
		}
	}
	return proxy, ca, nil
}

// upstream reads the proxy variables. With none set, connections leave directly, as they do for any tool.
func (r *run) upstream() (*wire.Upstream, error) {
	variable := func(name string) string {
		return strings.TrimSpace(cmp.Or(r.getenv(name), r.getenv(strings.ToLower(name))))
	}
	http, httpErr := proxyURL("HTTP_PROXY", variable("HTTP_PROXY"))
	https, httpsErr := proxyURL("HTTPS_PROXY", variable("HTTPS_PROXY"))
	if err := cmp.Or(httpsErr, httpErr); err != nil || http+https == "" {
		return nil, err
	}
	return &wire.Upstream{HTTP: http, HTTPS: https, NoProxy: variable("NO_PROXY")}, nil
}

// proxyURL checks a proxy's address. Its error never repeats the value, which may hold a password.
func proxyURL(name, value string) (string, error) {
	if value == "" {
		return "", nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	// A password with a bare / or # in it would be taken for a port and a path.
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", gate.Reasonf(gate.BadConfig, "the host has proxy = true, and %s is not the address of an HTTP proxy", name).
			WithHint("write it as http://[user:password@]host:port, and percent-encode the password; SOCKS is not supported")
	}
	return u.String(), nil
}

// certificates returns those in a host's ca_file. Nothing else in it, such as a key, is passed on.
func certificates(h gate.Host) (found []byte, err error) {
	rest := h.CAText
	if rest == nil {
		if rest, err = readCAFile(h.CAFile); err != nil {
			return nil, err
		}
	}
	rest = bytes.TrimPrefix(rest, []byte("\ufeff"))
	for n := 1; ; {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		if block.Type != "CERTIFICATE" {
			continue
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("certificate %d: %w", n, err)
		}
		found = append(found, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		n++
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	return found, nil
}

func readCAFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file")
	case info.Size() > maxCAFile:
		return nil, fmt.Errorf("it is larger than %d MiB", maxCAFile>>20)
	}
	return os.ReadFile(path)
}
