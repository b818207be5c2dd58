package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

const (
	repository = "debian"
	tag        = "test"
)

// The image's settings. All but its ENV would break a host that obeyed them.
const imageConfig = `{
	"Env": ["PATH=/opt/image/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "FROM_IMAGE=yes"],
	"User": "nobody", "Entrypoint": ["/bin/false"], "Cmd": ["no"], "WorkingDir": "/srv"
}`

var bootstrap = []string{
	"--quiet", "--variant=apt", "--include=git,passwd,curl,procps",
	"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=path-exclude=/usr/share/man/*",
}

// unpacked returns the files of Debian packages. They are not installed, which
// would add users and services to the machine.
func unpacked(t testing.TB, packages ...string) string {
	t.Helper()
	return testkit.Cached(t, packages[0], strings.Join(packages, " "), func(dir string) {
		testkit.Tool(t, "apt-get", "apt")
		run(t, dir, append([]string{"sh", "-ec", `apt-get -qq download "$@"; for f in *.deb; do dpkg -x "$f" .; rm "$f"; done`, "sh"}, packages...)...)
	})
}

// rootFS returns a tar file of this machine's Debian release, from its own apt sources.
func rootFS(t testing.TB) string {
	t.Helper()
	return filepath.Join(testkit.Cached(t, "rootfs", strings.Join(bootstrap, " "), func(dir string) {
		sources := "/etc/apt/sources.list.d/debian.sources"
		if _, err := os.Stat(sources); err != nil {
			sources = "/etc/apt/sources.list"
		}
		release := run(t, dir, "sh", "-ec", `. /etc/os-release; echo "$VERSION_CODENAME"`)
		run(t, dir, slices.Concat(
			[]string{"unshare", "--mount", "--propagation=private", testkit.Tool(t, "mmdebstrap", "mmdebstrap")},
			bootstrap, []string{release, "root.tar", sources})...)
	}), "root.tar")
}

// image is an image of one layer.
type image struct {
	repository string
	config     string
	recipe     string                  // changes when its files do
	layer      func(testing.TB) string // returns a tar file
}

var debian = image{repository, imageConfig, strings.Join(bootstrap, " "), rootFS}

// registryStore returns a registry's storage folder that holds an image, and its digest.
func registryStore(t testing.TB, im image) (dir, digest string) {
	t.Helper()
	repo := filepath.Join("docker/registry/v2/repositories", im.repository)
	tagLink := filepath.Join(repo, "_manifests/tags", tag, "current/link")
	dir = testkit.Cached(t, "registry", im.config+im.recipe, func(dir string) {
		// store moves a file in among the blobs, and links the repository to it.
		store := func(path, links, mediaType string) descriptor {
			d := describe(t, path, mediaType)
			sum := strings.TrimPrefix(d.Digest, "sha256:")
			blob := filepath.Join(dir, "docker/registry/v2/blobs/sha256", sum[:2], sum)
			check(t, os.MkdirAll(blob, 0o755))
			check(t, os.Rename(path, filepath.Join(blob, "data")))
			testkit.Write(t, dir, filepath.Join(repo, links, "sha256", sum, "link"), d.Digest)
			return d
		}
		draft := filepath.Join(dir, "draft")
		check(t, os.Link(im.layer(t), draft))
		layer := store(draft, "_layers", "application/vnd.oci.image.layer.v1.tar")
		config := store(testkit.Write(t, dir, "draft", fmt.Sprintf(
			`{"architecture": %q, "os": "linux", "config": %s, "rootfs": {"type": "layers", "diff_ids": [%q]}, "history": [{}]}`,
			runtime.GOARCH, im.config, layer.Digest)), "_layers", "application/vnd.oci.image.config.v1+json")
		const manifestType = "application/vnd.oci.image.manifest.v1+json"
		text, err := json.Marshal(manifest{2, manifestType, config, []descriptor{layer}})
		check(t, err)
		testkit.Write(t, dir, tagLink, store(testkit.Write(t, dir, "draft", string(text)), "_manifests/revisions", manifestType).Digest)
	})
	link, err := os.ReadFile(filepath.Join(dir, tagLink))
	check(t, err)
	return dir, string(link)
}

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

func describe(t testing.TB, path, mediaType string) descriptor {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	check(t, err)
	return descriptor{mediaType, fmt.Sprintf("sha256:%x", sum.Sum(nil)), size}
}

func run(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
