package source

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestSubmodules(t *testing.T) {
	t.Parallel()
	dir, lib := withSubmodules(t)
	// The pinned commit is on no branch, and was never pushed.
	shell(t, dir+"/lib", "git checkout -q --detach; echo pinned > lib.txt; git commit -qam pinned")
	testkit.Commit(t, dir, nil)
	testkit.Git(t, dir+"/lib", "checkout", "-q", "main")
	must(t, os.RemoveAll(lib))

	check := func(t *testing.T, from string) {
		snap := resolve(t, from, gate.Source{})
		wantList(t, "Files", snap.Files(), ".gitmodules", "lib/.gitmodules", "lib/deep/deep.key", "lib/deep/deep.txt", "lib/lib.txt", "main.txt")
		room := checkOut(t, snap)
		if got := read(t, room, "lib/lib.txt") + read(t, room, "lib/deep/deep.txt"); got != "pinned\ndeep\n" {
			t.Errorf("the submodules hold %q", got)
		}
	}
	t.Run("checked out", func(t *testing.T) { check(t, dir) })
	t.Run("from a linked work tree", func(t *testing.T) {
		linked := tempDir(t) + "/linked"
		testkit.Git(t, dir, "worktree", "add", "-q", linked)
		check(t, linked)
	})
	t.Run("with an excluded file", func(t *testing.T) {
		room := checkOut(t, resolve(t, dir, gate.Source{Exclude: []string{"*.key"}}))
		if objects := allObjects(t, room+"/lib/deep"); strings.Contains(objects, "DEEP SECRET") || !strings.Contains(objects, "deep.txt") {
			t.Errorf("the submodule's objects are\n%s", objects)
		}
		if status := testkit.Git(t, room, "status", "--porcelain"); status != "" {
			t.Errorf("status = %q", status)
		}
	})
	t.Run("not to be had", func(t *testing.T) {
		clone := tempDir(t)
		testkit.Git(t, clone, "clone", "-q", dir, ".")
		_, err := tryResolve(t, clone, gate.Source{})
		wantReason(t, err, gate.BadSource, "submodule lib", `exclude = ["/lib"]`)
		for _, pattern := range []string{"/lib", "lib/"} {
			snap := resolve(t, clone, gate.Source{Exclude: []string{pattern}})
			wantList(t, "Files", snap.Files(), ".gitmodules", "main.txt")
			if w := snap.Warnings(t.Context()); len(w) > 0 {
				t.Errorf("Warnings = %v", w)
			}
			checkOut(t, snap)
		}
	})
}

// A commit must not be able to name any repository on the operator's disk.
func TestASubmodulesURLMayNotBeALocalPath(t *testing.T) {
	dir, _ := withSubmodules(t)
	_, err := tryResolve(t, dir, gate.Source{Repo: "file://" + dir})
	wantReason(t, err, gate.BadSource, "submodule lib", "not allowed")
	t.Setenv("GIT_CONFIG_GLOBAL", testkit.Write(t, t.TempDir(), "config", "[protocol \"file\"]\nallow = always\n"))
	if got := read(t, checkOut(t, resolve(t, dir, gate.Source{Repo: "file://" + dir})), "lib/deep/deep.txt"); got != "deep\n" {
		t.Errorf("deep.txt = %q", got)
	}
}

// The server has only static files, so it gives neither a shallow fetch nor a
// commit by its id, and it asks for a password.
func TestAPlainWebServer(t *testing.T) {
	t.Setenv("no_proxy", "127.0.0.1")
	site := tempDir(t)
	lib, pinned := newRepo(t, files{"lib.txt": "pinned\n"})
	testkit.Commit(t, lib, files{"lib.txt": "later\n"})
	dir, _ := newRepo(t, files{".gitmodules": "[submodule \"x\"]\npath = lib\nurl = ../lib.git\n"})
	shell(t, dir, "git update-index --add --cacheinfo 160000,"+pinned+",lib; git commit -qm lib")
	for name, from := range map[string]string{"lib.git": lib, "app.git": dir} {
		testkit.Git(t, site, "clone", "-q", "--bare", from, name)
		testkit.Git(t, site+"/"+name, "update-server-info")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(site)).ServeHTTP(w, r)
	}))
	defer server.Close()
	url := server.URL + "/app.git"

	prompt := testkit.Write(t, site, "prompt", "#!/bin/sh\necho right\n")
	must(t, os.Chmod(prompt, 0o755))
	t.Setenv("GIT_ASKPASS", prompt)
	_, err := tryResolve(t, site, gate.Source{Repo: url})
	wantReason(t, err, gate.BadSource, "cannot fetch "+url, "credential helper")

	_, err = tryResolve(t, site, gate.Source{Repo: strings.Replace(url, "//", "//me:hunter2@", 1)})
	if wantReason(t, err, gate.BadSource, url); strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows the password: %v", err)
	}

	t.Setenv("GIT_CONFIG_GLOBAL", testkit.Write(t, site, "config", "[credential]\nhelper = \"!echo username=me; echo password=right; :\"\n"))
	snap := resolve(t, site, gate.Source{Repo: url})
	if got := read(t, checkOut(t, snap), "lib/lib.txt"); got != "pinned\n" || snap.WorkTree != "" {
		t.Errorf("lib.txt = %q, WorkTree = %q", got, snap.WorkTree)
	}
}

func TestJoinURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://host/org/app.git", "../lib.git", "https://host/org/lib.git"},
		{"https://host/org/app/", "./../../other/lib", "https://host/other/lib"},
		{"git@host:org/app.git", "../../other/lib.git", "git@host:other/lib.git"},
		{"git@host:app", "../lib", "git@host:lib"},
		{"/srv/app", "./lib", "/srv/app/lib"},
	} {
		if got := joinURL(c[0], c[1]); got != c[2] {
			t.Errorf("joinURL(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
