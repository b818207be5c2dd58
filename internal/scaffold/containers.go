package scaffold

import (
	"os/exec"
	"path"
	"regexp"
)

// lookForContainers gives the rooms an engine if the project's tests use
// Testcontainers. A Compose file gets only a note, because many are not for tests.
func (p *project) lookForContainers() {
	ownFiles := func(names ...string) (found []string) {
		for _, name := range names {
			for _, file := range p.find("**/" + name) {
				if dir, _ := path.Split(file); !notAProject.MatchString(dir) || inTests.MatchString(file) {
					found = append(found, file)
				}
			}
		}
		return found
	}
	manifests := ownFiles("go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "requirements*.txt", "pom.xml", "build.gradle*")
	// A module that Go marks as indirect is another project's need.
	user := p.firstWith(`(?m)testcontainers[^/\n]*(/[^/\n]+)*$`, manifests)
	compose := ownFiles("compose.y*ml", "compose.*.y*ml", "docker-compose*.y*ml")
	switch {
	case user != "" && p.docker:
		p.note("%s names Testcontainers: tests that use it need containers = true, on an ssh or cloud host", user)
	case user != "":
		p.Containers = true
		p.note("%s names Testcontainers, so each room gets a container engine: add the hosts of the images' registries to network.check", user)
		if !onPath("dockerd") && !onPath("podman") {
			p.Packages = appendNew(p.Packages, "docker.io")
		}
	case len(compose) > 0:
		p.note("%s was not used: if the tests need its services, add containers = true and a setup that starts them", compose[0])
	}
}

var inTests = regexp.MustCompile(`^tests?/[^/]+$`)

// onPath also looks where Debian keeps the commands that only root's PATH has.
func onPath(command string) bool {
	_, err := exec.LookPath(command)
	_, sbinErr := exec.LookPath("/usr/sbin/" + command)
	return err == nil || sbinErr == nil
}
