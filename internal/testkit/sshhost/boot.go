package sshhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"strings"
	"sync"
	"time"
)

// Option changes how a server boots.
type Option func(*boot)

type boot struct {
	cloudInit string // the script that `cloud-init status --wait` runs
	log       string
	runner    string
}

// CloudInit makes `cloud-init status --wait` run a shell script.
func CloudInit(script string) Option { return func(b *boot) { b.cloudInit = script } }

// SlowCloudInit makes cloud-init finish that long after it is first asked.
func SlowCloudInit(d time.Duration) Option { return CloudInit(fmt.Sprintf("sleep %.3f", d.Seconds())) }

// FailingCloudInit makes cloud-init fail, leaving log as its output.
func FailingCloudInit(log string) Option {
	return func(b *boot) { b.cloudInit, b.log = "echo status: error; exit 1", log+"\n" }
}

// CachedRunner boots an image that already holds the runner at path. That
// spares a server the upload's time, and the memory for its copy.
func CachedRunner(path string) Option { return func(b *boot) { b.runner = path } }

// Boot starts a cloud's server on port 22 of a loopback address. It takes the
// keys from the user data, and runs nothing of it.
func Boot(ip, userData string, options ...Option) (*Machine, error) {
	if !net.ParseIP(ip).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address", ip)
	}
	b := boot{cloudInit: "echo status: done"}
	for _, option := range options {
		option(&b)
	}
	config, err := readUserData(userData)
	if err != nil {
		return nil, fmt.Errorf("read the user data: %w", err)
	}
	var keys []string
	for _, user := range config.Users {
		if user.Name == "root" {
			keys = append(keys, user.Keys...)
		}
	}
	m, err := create(b.runner)
	if err != nil {
		return nil, err
	}
	err = m.write(
		file{"/usr/bin/cloud-init", "#!/bin/sh\n[ \"$2\" = --wait ] || exit 0\n" + b.cloudInit + "\n", 0o755},
		file{"/var/log/cloud-init-output.log", b.log, 0o640},
	)
	if err == nil {
		err = m.serve(ip+":22", config.HostKeys.Private, strings.Join(keys, "\n"))
	}
	if err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

type cloudConfig struct {
	Users []struct {
		Name string   `json:"name"`
		Keys []string `json:"ssh_authorized_keys"`
	} `json:"users"`
	HostKeys struct {
		Private string `json:"ed25519_private"`
	} `json:"ssh_keys"`
}

// readUserData reads a multipart message whose cloud-config is spelt as JSON.
func readUserData(userData string) (config cloudConfig, err error) {
	message, err := mail.ReadMessage(strings.NewReader(userData))
	if err != nil {
		return config, err
	}
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return config, err
	}
	for parts := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := parts.NextPart()
		if err != nil {
			return config, errors.Join(errors.New("no cloud-config part"), err)
		}
		body, err := io.ReadAll(part)
		if err != nil {
			return config, err
		}
		if text, ok := strings.CutPrefix(string(body), "#cloud-config\n"); ok {
			err := json.Unmarshal([]byte(text), &config)
			return config, err
		}
	}
}

var addresses struct {
	sync.Mutex
	block  string
	used   int
	claims []net.Listener
}

// FreeIP returns a loopback address that no running test process has been given.
func FreeIP() string {
	addresses.Lock()
	defer addresses.Unlock()
	for tries := 0; addresses.block == "" || addresses.used == 254; tries++ {
		// A block is claimed by an abstract socket, which the kernel frees with the process.
		block := fmt.Sprintf("127.%d.%d", 16+rand.IntN(224), rand.IntN(256))
		claim, err := net.Listen("unix", "@gatekeeper-test-"+block)
		if err == nil {
			addresses.block, addresses.used, addresses.claims = block, 0, append(addresses.claims, claim)
		} else if tries > 1000 {
			panic(err)
		}
	}
	addresses.used++
	return fmt.Sprintf("%s.%d", addresses.block, addresses.used)
}
