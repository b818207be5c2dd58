package scaffold

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
)

// scriptText is what a test script runs, with the scripts that it calls.
type scriptText struct {
	commands string
	names    []string
}

var (
	// callsScripts matches a command that runs scripts of package.json by name.
	callsScripts = regexp.MustCompile(`\b(npm|pnpm|yarn|run-[sp]|npm-run-all2?|concurrently|nr|turbo|lerna|nx|node --run)\b([^&|;\n]*)`)
	// inWorkspaces matches the words that send such a command to the workspace's packages.
	inWorkspaces = regexp.MustCompile(`(^|\s)(-r|-F|-w|-ws|--recursive|--filter|--workspaces?|workspaces?|turbo|lerna|nx)\b`)
)

// expandScripts follows the test script of each package to all that it calls,
// in that package and in the members of its workspace.
func expandScripts(packages, members []packageJSON) (all scriptText) {
	type script struct{ name, body string }
	seen := map[script]bool{}
	var follow func(in packageJSON, pattern string)
	follow = func(in packageJSON, pattern string) {
		for _, name := range slices.Sorted(maps.Keys(in.Scripts)) {
			s := script{name, in.Scripts[name]}
			if matched, _ := path.Match(pattern, name); seen[s] || !matched && name != "pre"+pattern && name != "post"+pattern {
				continue
			}
			seen[s] = true
			all.names = append(all.names, name)
			// A script's name is no runner, even if it is "test:jest".
			all.commands += "\n" + regexp.MustCompile(`\w+:[\w:*-]+`).ReplaceAllString(s.body, "")
			for _, call := range callsScripts.FindAllStringSubmatch(s.body, -1) {
				targets := []packageJSON{in}
				if inWorkspaces.MatchString(call[0]) {
					targets = members
				}
				for _, word := range regexp.MustCompile(`[\w:*./-]+`).FindAllString(strings.ReplaceAll(call[2], "npm:", ""), -1) {
					for _, target := range targets {
						follow(target, word)
					}
				}
			}
		}
	}
	for _, p := range packages {
		follow(p, "test")
	}
	return all
}

// command returns an expression for one of these programs, as a word of a command line.
func command(names string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^|[\s;&|("']|bin/)(` + names + `)(?:\.[cm]?js)?(?:$|[\s;&|)"'])`)
}

// nodeFramework returns the framework that the commands run, or else why there is none.
func (p *project) nodeFramework(commands string) (name, whyNot string) {
	if !p.has("**/*test*", "**/*test*/**", "**/*spec*", "**/*spec*/**", "**/*Test*", "**/*Spec*") {
		return "", "no tests were found"
	}
	if match := command("turbo|nx|lerna").FindStringSubmatch(commands); match != nil {
		return "", match[1] + " may answer from its cache, with no results for each test"
	}
	var found []string
	for _, runner := range []struct{ framework, command string }{
		{"vitest", "vitest"},
		{"jest", "jest|(?:react-scripts|craco|tsdx|dts) test"},
		{"mocha", "_?mocha|ts-mocha"},
		{"node", `(?:node|tsx)(?: [^&|;\n]*)? --test`},
	} {
		if command(runner.command).MatchString(commands) {
			found = append(found, runner.framework)
		}
	}
	if len(found) > 1 {
		p.note("the test script runs %s, but only the tests of %s are judged one by one: give each its own tests block", strings.Join(found, " and "), found[0])
	}
	if len(found) > 0 {
		return found[0], ""
	}
	if match := command("ava|tap|tape|uvu|borp|jasmine|karma|qunit|lab|playwright|cypress|bun test").FindStringSubmatch(commands); match != nil {
		return "", "gatekeeper does not know the test runner " + match[1]
	}
	return "", "the test script runs none of node --test, Jest, Vitest and Mocha"
}

// usualNodeCommand is for a package that has no test script.
func (p *project) usualNodeCommand() string {
	name := "node"
	if match := regexp.MustCompile(`"(vitest|jest|mocha)"\s*:`).FindStringSubmatch(p.read("package.json")); match != nil {
		name = match[1]
	}
	f, _ := framework.For(name)
	p.note("package.json has no test script, so the gate runs %s", f.Usual().Run)
	return f.Usual().Run
}

// testsNeedBuild reports whether the tests load what the build script makes: a
// folder that is not committed, or the package itself if it starts in one.
func (p *project) testsNeedBuild(manifest packageJSON, commands string) bool {
	tests := p.find("**/*.test.*", "**/*.spec.*", "test.*", "test/**/*.*[jt]s", "tests/**/*.*[jt]s", "**/__tests__/**")
	for _, output := range []string{"dist", "build", "lib", "out"} {
		if p.has("**/" + output + "/**") {
			continue
		}
		loads := `\./` + output + `[/'"]`
		if regexp.MustCompile(`"(\./)?` + output + `/`).MatchString(p.read("package.json")) {
			loads += `|(from |require\()['"](\.[./]*|` + regexp.QuoteMeta(manifest.Name) + `)['"]`
		}
		if p.firstWith(loads, tests) != "" || regexp.MustCompile(`\s['"]?(\./)?`+output+`/`).MatchString(commands) {
			return true
		}
	}
	return false
}
