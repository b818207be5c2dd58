package scaffold

import (
	"regexp"
	"strings"
)

var (
	makefiles  = []string{"GNUmakefile", "makefile", "Makefile"}
	cSources   = []string{"**/*.[ch]", "**/*.cc", "**/*.[ch]pp", "**/*.cxx"}
	cmakeFiles = []string{"**/CMakeLists.txt", "**/*.cmake"}
)

// makefile returns the text of the project's Makefile, or nothing.
func (p *project) makefile() string {
	for _, name := range makefiles {
		if text := p.read(name); text != "" {
			return text
		}
	}
	return ""
}

// makeTarget returns the target that runs the tests, or nothing.
func (p *project) makeTarget() string {
	for _, target := range []string{"test", "check", "tests"} {
		if regexp.MustCompile(`(?m)^([\w-]+ +)*` + target + `( +[\w-]+)* *:($|[^=])`).MatchString(p.makefile()) {
			return target
		}
	}
	return ""
}

func (p *project) make() {
	p.runOn("debian:stable")
	p.useToolOrPackage("make", "make")
	if p.has(cSources...) {
		p.useToolOrPackage("cc", "build-essential")
	}
	p.lookForVersion(makefiles...)
	target := p.makeTarget()
	run := "make " + target
	// Otherwise make would take the folder of that name for the finished target, and run nothing.
	if p.has(target, target+"/**") && !regexp.MustCompile(`(?m)^\.PHONY.*\s`+target+`(\s|$)`).MatchString(p.makefile()) {
		run = "make --always-make " + target
	}
	p.testsByExitCode(run, "gatekeeper does not know the test runner behind the Makefile")
}

func (p *project) cmakeHasTests() bool {
	return p.firstWith(`(?i)enable_testing|include *\( *CTest`, p.find(cmakeFiles...)) != ""
}

func (p *project) cmake() {
	p.runOn("debian:stable")
	p.useToolOrPackage("cmake", "cmake")
	p.useToolOrPackage("ctest", "cmake")
	p.useToolOrPackage("make", "make")
	p.useToolOrPackage("cc", "build-essential")
	p.lookForVersion(cmakeFiles...)
	p.coversFoldersWith("CMakeLists.txt")
	for _, file := range p.find(cmakeFiles...) {
		p.reachAfter(`(?m)(^|FetchContent_Declare.*?)[ \t]*\b(GIT_REPOSITORY|URL)\s+"?`, p.read(file))
	}

	// Many projects build their tests only on request.
	folder := "~/" + p.named("build")
	configure := []string{"cmake -S . -B " + folder}
	option := regexp.MustCompile(`(?im)^\s*option *\(\s*((\w+_)?(BUILD|ENABLE|WITH)_(UNIT_?)?TEST(S|ING)?|[a-z0-9]+_TEST(S|ING)?)\s`)
	for _, match := range option.FindAllStringSubmatch(p.read("CMakeLists.txt"), -1) {
		configure = appendNew(configure, "-D"+match[1]+"=ON")
	}
	p.setup("configure", strings.Join(configure, " "), nil)
	build := "cmake --build " + folder + ` --parallel "$(nproc)"`
	if !p.cmakeHasTests() {
		p.testsByExitCode(build, "no tests were found")
		return
	}
	p.testsByExitCode(build+" && cd "+folder+" && ctest --output-on-failure --no-tests=error", "gatekeeper does not know CTest")
}
