package hclconfig

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"gatekeeper/internal/gate"
)

// The limits on modules.
const (
	maxModuleDepth = 16
	maxModules     = 10_000 // each key of a for_each counts
	// moduleByteCost is what a byte of a module's file takes from the budget.
	moduleByteCost = 16
)

// moduleAttributes belong to the module block itself. Any other is an argument.
var moduleAttributes = []string{"source", "for_each", "host"}

// module is a parsed gate file. All that call it share it.
type module struct {
	body      hcl.Body // nil after a syntax error
	fileName  string   // what messages call the file
	real      string   // its path, once links are followed
	files     *files
	functions map[string]function.Function
}

func (l *loader) newModule(name, real string, raw []byte, f *files) *module {
	return &module{body: l.parse(name, raw), fileName: name, real: real, files: f, functions: f.functions(l.budget)}
}

// callers returns the module blocks that lead to this file, the innermost first.
func (l *loader) callers() (calls []*block) {
	for call := l.call; call != nil; call = call.call {
		calls = append(calls, call)
	}
	return calls
}

// root returns the loader of the file that the command names.
func (l *loader) root() *loader {
	if l.call == nil {
		return l
	}
	return l.call.root()
}

// pathValue is what "path" stands for. Its folders are relative, so that a gate
// is the same in every checkout.
func (l *loader) pathValue() cty.Value {
	root, _ := filepath.Rel(l.files.dir, l.root().files.dir) // both are absolute
	return cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal("."), "root": cty.StringVal(root)})
}

func (l *loader) openModuleBlock(def *hcl.Block) *block {
	attrs, diags := def.Body.JustAttributes()
	l.report.add(diags)
	b := l.newScope().emptyBlock(schema{name: "module"}, def.Labels[0])
	b.header = def.DefRange
	b.content.Attributes = attrs
	b.values = map[string]cty.Value{}
	return b
}

// expandModule returns the gates of a module block.
func (l *loader) expandModule(def *hcl.Block) []*gate.Gate {
	b := l.openModuleBlock(def)
	m := b.findModule()
	if m == nil || m.body == nil {
		return nil
	}
	return b.expand(l.prefix+b.name, maxModules-l.moduleCount, func(call *block, name string) []*gate.Gate {
		if l.moduleCount++; l.moduleCount > maxModules {
			l.report.errorf(call.header, "a file may call modules at most %d times", maxModules)
			return nil
		}
		inner := &loader{shared: l.shared, module: m, call: call, prefix: name + ".", callPath: l.callPath + b.name + "."}
		inner.givenHost = l.givenHost
		if host := call.namedHost(); inner.givenHost == nil {
			inner.givenHost = host
		}
		if l.firstCalls[inner.callPath] == nil {
			l.firstCalls[inner.callPath] = inner
		}
		return inner.decode()
	})
}

// findModule returns the file that a module block names, or nil after a mistake.
func (b *block) findModule() *module {
	source := b.moduleSource()
	if source == "" {
		return nil
	}
	m, err := b.readModule(filepath.Join(source, DefaultName))
	if err != nil {
		b.errorf("source", "module %q: %v", b.name, err).hint("source is a folder that holds a %s, from this file's folder", DefaultName)
		return nil
	}
	chain := []string{m.fileName}
	for l := b.loader; ; l = l.call.loader {
		chain = append(chain, l.fileName)
		if l.real == m.real {
			slices.Reverse(chain)
			b.errorf("source", "module %q makes a cycle: %s", b.name, strings.Join(chain, " calls ")).hint("a module may not call itself, or a file that leads to it")
			return nil
		}
		if l.call == nil {
			break
		}
	}
	if len(b.callers()) >= maxModuleDepth {
		b.errorf("source", "modules are nested more than %d deep", maxModuleDepth)
		return nil
	}
	return m
}

// moduleSource is a constant, so that no variable chooses what is loaded.
func (b *block) moduleSource() string {
	a, written := b.content.Attributes["source"]
	if !written {
		b.missing("module needs source").hint(`add source = "./FOLDER"`)
		return ""
	}
	value, diags := a.Expr.Value(nil)
	if diags.HasErrors() {
		b.errorf("source", "source must be a constant").hint(`write the folder out, as in source = "./modules/ticket"`)
		return ""
	}
	source, _ := b.text(value, a.Expr.Range(), "source", localFolder)
	return source
}

func localFolder(s string) error {
	if first, _, _ := strings.Cut(s, "/"); first != "." && first != ".." {
		return fmt.Errorf(`%q is not a local folder, which starts with "./" or "../"`, s)
	}
	return nil
}

// readModule reads and parses each file once.
func (b *block) readModule(name string) (*module, error) {
	path := b.files.abs(name)
	if m, ok := b.modules[path]; ok {
		return m, nil
	}
	raw, err := b.files.read(name)
	if err != nil {
		return nil, err
	}
	if !b.budget.spend(float64(moduleByteCost*len(raw)), b.at("source")) {
		return nil, errTooMuchWork
	}
	shown := filepath.Join(filepath.Dir(b.fileName), name)
	b.modules[path] = b.newModule(shown, b.files.reals[path], raw, b.files.in(filepath.Dir(path)))
	return b.modules[path], nil
}

// takeArguments gives a module's variables their values. Nothing else does: the
// flags and the environment are for the root file alone.
func (l *loader) takeArguments() {
	call := l.call
	for name, a := range call.content.Attributes {
		v := l.variables[name]
		switch {
		case slices.Contains(moduleAttributes, name):
		case v == nil:
			l.report.errorf(a.NameRange, "module %q has no variable %q", call.name, name).
				hint("%s", choose(name, slices.Sorted(maps.Keys(l.variables))))
		case call.has(name):
			v.argument = a
			v.assign(call.value(name), "an argument", "this value", a.Expr.Range())
		}
	}
	for name, v := range l.variables {
		if slices.Contains(moduleAttributes, name) {
			l.report.errorf(v.block.header, "a module's variable cannot be called %q", name).hint("the module block has that attribute itself, so choose another name")
		} else if v.source == "" {
			call.missing("module %q needs the argument %q", call.name, name).hint("add %s = …, or give the variable a default in %s", name, l.fileName)
		}
	}
}

// Files returns the gate file that a command's PATH names, and the file of
// each module that it leads to. A module that cannot be read is left out.
func Files(path string) ([]string, error) {
	l := newLoader(Options{})
	start, err := l.open(path)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{start.real: true}
	found := []*module{l.newModule(start.name, start.real, start.raw, start.files)}
	var names []string
	for i := 0; i < len(found); i++ {
		l.module = found[i]
		names = append(names, l.fileName)
		if l.body == nil {
			continue
		}
		for _, def := range l.newScope().block(l.body, fileSchema).blocks("module") {
			if m := l.openModuleBlock(def).findModule(); m != nil && !seen[m.real] {
				seen[m.real] = true
				found = append(found, m)
			}
		}
	}
	return names, nil
}
