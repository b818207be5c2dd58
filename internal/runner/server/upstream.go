//go:build linux

package server

import (
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/egress"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/wire"
)

// roomBundle is where a room finds the host's certificates together with those of ca_file.
const roomBundle = gate.RoomRoot + "/ca-certificates.crt"

// systemBundles are where distributions keep the certificates that they trust.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}

// bundleVariables point the usual tools at a bundle. Many bring their own list, and ignore the system's.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
}

// wayOut is how connections leave a host, and whom they trust beyond the host's own certificates.
type wayOut struct {
	proxy   *wire.Upstream
	ca      []byte
	network egress.Network
}

func newWayOut(p *wire.Prepare) (w wayOut, err error) {
	w = wayOut{proxy: p.Upstream, ca: p.CA, network: egress.HostNetwork()}
	if w.proxy != nil {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(w.bundle())
		w.network.Upstream, err = egress.NewUpstream(*w.proxy, roots)
	}
	return w, err
}

// systemBundle returns the real path of the host's bundle, or "" if it has none.
func systemBundle() string {
	for _, path := range systemBundles {
		if real, err := filepath.EvalSymlinks(path); err == nil {
			return real
		}
	}
	return ""
}

func (w wayOut) bundle() []byte {
	system, _ := os.ReadFile(systemBundle()) // A small image has none.
	return slices.Concat(system, []byte("\n"), w.ca)
}

// showCertificates gives every room the bundle, also in place of the system's. It
// comes after the packages, which may have installed that.
func (h *host) showCertificates() error {
	if len(h.out.ca) == 0 {
		return nil
	}
	file := filepath.Join(h.dir, "ca-certificates.crt")
	h.tools = append(h.tools, room.Bind{From: file, To: roomBundle})
	if system := systemBundle(); system != "" {
		h.tools = append(h.tools, room.Bind{From: file, To: system})
	}
	// Its time is fixed, because a kept cache is rebuilt when a file that the rooms are shown is newer.
	return errors.Join(os.WriteFile(file, h.out.bundle(), 0o644), os.Chmod(file, 0o644), os.Chtimes(file, time.Time{}, time.Unix(1, 0)))
}

// roomEnv returns the variables that make a room's tools trust ca_file.
func (w wayOut) roomEnv() (env []string) {
	if len(w.ca) == 0 {
		return nil
	}
	for _, name := range bundleVariables {
		env = append(env, name+"="+roomBundle)
	}
	return env
}

// forApt returns what sends apt-get the same way, until done is called. The
// proxy goes in its environment, because other users can see its arguments.
func (w wayOut) forApt() (env, options []string, done func(), _ error) {
	if p := w.proxy; p != nil {
		env = []string{"http_proxy=" + p.HTTP, "https_proxy=" + p.HTTPS, "no_proxy=" + p.NoProxy}
	}
	if len(w.ca) == 0 {
		return env, nil, func() {}, nil
	}
	file, err := os.CreateTemp("/tmp", "gatekeeper-ca-") // apt downloads as a user who cannot enter the scratch folder
	if err != nil {
		return nil, nil, nil, err
	}
	_, err = file.Write(w.bundle())
	done = func() { os.Remove(file.Name()) }
	return env, []string{"-o", "Acquire::https::CaInfo=" + file.Name()}, done, errors.Join(err, file.Chmod(0o644), file.Close())
}
