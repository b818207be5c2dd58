package engine

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"gatekeeper/internal/testkit"
)

// RegistryName is the name in a [Registry]'s certificate. The test must make it mean 127.0.0.1.
const RegistryName = "images.test"

// Registry is a docker-registry behind TLS on the loopback, for the engines in rooms.
type Registry struct {
	Host   string // with its port
	Image  string // busybox, with the user app (999) and the page /www/index.html
	CAFile string
}

const busyboxRecipe = `mkdir -p root/bin root/etc root/www; mkdir -m 1777 root/tmp
	cp "$1" root/bin/busybox; for name in $("$1" --list | grep -vx busybox); do ln -s busybox "root/bin/$name"; done
	printf 'root:x:0:0::/:/bin/sh\napp:x:999:999::/:/bin/sh\n' >root/etc/passwd; printf 'root:x:0:\napp:x:999:\n' >root/etc/group
	echo hello >root/www/index.html; tar -C root --numeric-owner -cf root.tar .`

var busybox = image{"busybox", `{"Env": ["PATH=/bin"], "Cmd": ["sh"]}`, busyboxRecipe, func(t testing.TB) string {
	program := filepath.Join(unpacked(t, "busybox-static"), "bin/busybox")
	if _, err := os.Stat(program); err != nil {
		program = filepath.Join(unpacked(t, "busybox-static"), "usr/bin/busybox")
	}
	return filepath.Join(testkit.Cached(t, "busybox", busyboxRecipe, func(dir string) {
		run(t, dir, "sh", "-ec", busyboxRecipe, "sh", program)
	}), "root.tar")
}}

// StartRegistry starts a registry that ends with the test.
func StartRegistry(t testing.TB) Registry {
	t.Helper()
	store, _ := registryStore(t, busybox)
	dir, err := os.MkdirTemp("", "registry") // Not t.TempDir: a socket's path is short.
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	config := testkit.Write(t, dir, "config.yml", fmt.Sprintf(`{version: 0.1, http: {net: unix, addr: %q},
		storage: {filesystem: {rootdirectory: %q}, maintenance: {readonly: {enabled: true}, uploadpurging: {enabled: false}}}}`, socket, store))
	cmd := exec.CommandContext(t.Context(), filepath.Join(unpacked(t, "docker-registry"), "usr/bin/docker-registry"), "serve", config)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's end kills it.
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil {
			break
		} else if time.Now().After(giveUp) {
			t.Fatalf("the registry does not listen: %v", err)
		}
	}

	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "registry"
		},
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }},
	})
	certificate := selfSigned(t, RegistryName)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	front.StartTLS()
	t.Cleanup(front.Close)
	host := fmt.Sprint(RegistryName, ":", front.Listener.Addr().(*net.TCPAddr).Port)
	check(t, os.Chmod(dir, 0o755)) // An ordinary user may be the one to read the certificate.
	caFile := testkit.Write(t, dir, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})))
	return Registry{Host: host, Image: host + "/" + busybox.repository + ":" + tag, CAFile: caFile}
}

func selfSigned(t testing.TB, name string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	about := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true}
	about.Subject.CommonName = name
	signed, err := x509.CreateCertificate(rand.Reader, about, about, key.Public(), key)
	check(t, err)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
}
