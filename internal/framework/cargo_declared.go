package framework

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/testreport"
)

// cargoWorkspace is what cargo metadata and cargo locate-project say.
type cargoWorkspace struct {
	Packages []struct {
		Name, ID string
		Manifest string `json:"manifest_path"`
		Targets  []cargoTarget
	}
	DefaultMembers []string `json:"workspace_default_members"` // from Cargo 1.71 on
	Manifest       string   `json:"root"`                      // the one that the command started from
}

type cargoTarget struct {
	Name     string
	Kind     []string
	Root     string `json:"src_path"`
	Test     bool
	Features []string `json:"required-features"`
}

// cutCargoWorkspace splits the lines about the workspace from the rest of what cargo said.
func cutCargoWorkspace(said []byte) (cargoWorkspace, []byte) {
	var workspace cargoWorkspace
	for range 2 {
		line, rest, _ := bytes.Cut(said, []byte("\n"))
		if json.Unmarshal(line, &workspace) == nil {
			said = rest
		}
	}
	return workspace, said
}

// cargoValueFlags are the flags of cargo test, and of the harness, that take a value.
var cargoValueFlags = strings.Fields(`-p --package --exclude --bin --test --example --bench -F --features -j --jobs --profile
	--target --target-dir --manifest-path --lockfile-path --message-format --color --config -Z --skip --test-threads --logfile --shuffle-seed`)

// parseCargoArgs returns the values of each flag. The filters are under "filter".
func parseCargoArgs(args []string) url.Values {
	flags := url.Values{}
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		switch {
		case !strings.HasPrefix(flag, "-"):
			flag, value = "filter", args[i]
		case strings.HasPrefix(flag, "-p") && len(flag) > 2:
			flag, value = "-p", flag[2:]
		case !joined && slices.Contains(cargoValueFlags, flag) && i+1 < len(args):
			i++
			value = args[i]
		}
		flags.Add(flag, value)
	}
	return flags
}

func anyNameMatches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, _, _ = strings.Cut(pattern, "@")
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// loadFailures returns an entry for each target that the command would have
// tested, because cargo runs none of them when one does not compile. The
// entry's own id ends with the command's filters, which Declared needs.
func (w cargoWorkspace) loadFailures(args []string, top, message string) []testreport.Test {
	flags := parseCargoArgs(args)
	filters := url.Values{}
	for _, name := range []string{"filter", "--skip", "--exact", "--ignored"} {
		filters[name] = flags[name]
	}
	entry := func(class, file string) testreport.Test {
		return testreport.Test{
			Suite: class, Class: class, Name: "[build failed]", Native: strings.TrimSpace(url.PathEscape(class) + " " + filters.Encode()),
			File: file, Failed: true, LoadFailure: true, Message: message,
		}
	}
	inPackage := false
	for _, pkg := range w.Packages {
		inPackage = inPackage || pkg.Manifest == w.Manifest
	}
	named := slices.Concat(flags["-p"], flags["--package"])
	var entries []testreport.Test
	for _, pkg := range w.Packages {
		var chosen bool
		switch {
		case flags.Has("--workspace") || flags.Has("--all"):
			chosen = !anyNameMatches(flags["--exclude"], pkg.Name)
		case len(named) > 0:
			chosen = anyNameMatches(named, pkg.Name)
		case w.DefaultMembers != nil:
			chosen = slices.Contains(w.DefaultMembers, pkg.ID)
		default:
			chosen = pkg.Manifest == w.Manifest || !inPackage
		}
		dir, _ := inCheckout(top, path.Dir(pkg.Manifest))
		for _, target := range pkg.Targets {
			if root, ok := inCheckout(top, target.Root); ok && chosen && target.tested(flags) {
				entries = append(entries, entry(cargoClass(pkg.Name, dir, root), root))
			}
		}
	}
	if len(entries) == 0 {
		return []testreport.Test{entry("cargo", "")}
	}
	return entries
}

// tested reports whether a command with these flags surely tests the target.
func (t cargoTarget) tested(flags url.Values) bool {
	kind := "lib"
	if len(t.Kind) == 1 && slices.Contains([]string{"bin", "test", "example", "bench", "custom-build"}, t.Kind[0]) {
		kind = t.Kind[0]
	}
	picks := strings.Fields("--lib --doc --bin --bins --test --example --examples --bench --benches")
	switch {
	case anyNameMatches(flags["--"+kind], t.Name), kind == "lib" && flags.Has("--lib"):
		return true
	case len(t.Features) > 0 && !flags.Has("--all-features"):
		return false
	case flags.Has("--tests"), flags.Has("--all-targets"), kind == "bin" && flags.Has("--bins"):
		return t.Test
	}
	return t.Test && !slices.ContainsFunc(picks, flags.Has)
}

func (cargoTest) Declared(failure testreport.Test, _ testreport.Report, sources Sources) ([]testreport.Test, error) {
	_, settings, _ := strings.Cut(failure.Native, " ")
	filters, err := url.ParseQuery(settings)
	if err != nil {
		return nil, fmt.Errorf("the filters of %s are malformed: %w", failure.Class, err)
	}
	runs := func(name string) bool {
		matches := func(filter string) bool {
			return filter == name || !filters.Has("--exact") && strings.Contains(name, filter)
		}
		return (!filters.Has("filter") || slices.ContainsFunc(filters["filter"], matches)) && !slices.ContainsFunc(filters["--skip"], matches)
	}
	exists := func(name string) string {
		if _, found := slices.BinarySearch(sources.Paths(), name); found {
			return name
		}
		return ""
	}
	var declared []testreport.Test
	var visit func(name, dir string, modules []string) error
	visit = func(name, dir string, modules []string) error {
		if name == "" {
			return nil
		}
		file, err := readSource(sources, name)
		if err != nil {
			return err
		}
		for _, item := range rustItems(string(file.Data)) {
			full := append(slices.Clone(modules), item.path...)
			id := strings.Join(full, "::")
			switch {
			case item.uncertain:
			case item.isModule:
				below := path.Join(dir, path.Join(item.path...))
				if err := visit(cmp.Or(exists(below+".rs"), exists(below+"/mod.rs")), below, full); err != nil {
					return err
				}
			case item.ignored == filters.Has("--ignored") && runs(id):
				declared = append(declared, testreport.Test{Suite: failure.Class, Class: failure.Class, Name: id, Native: id, File: name})
			}
		}
		return nil
	}
	err = visit(exists(failure.File), path.Dir(failure.File), nil)
	return declared, err
}
