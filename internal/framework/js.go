package framework

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/framework/jssource"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// javaScript is a framework that runs on Node. A preload finds the runner among
// the command's processes, and adds a reporter that writes to [OutputDir].
type javaScript struct {
	title    string // as messages name it
	usual    Usual
	attach   []byte // the script that recognises the runner's process
	reporter []byte
	dialect  jssource.Dialect
}

var (
	//go:embed js/preload.cjs
	jsPreload []byte
	//go:embed js/results.cjs
	jsResults []byte
)

// jsShim is first on PATH as node. It brings the preload back where a script
// has set NODE_OPTIONS to a value of its own.
const jsShim = `#!/bin/sh
option=%s
case $NODE_OPTIONS in
*"$option"*) ;;
*) export NODE_OPTIONS="$option $NODE_OPTIONS" ;;
esac
IFS=:
set -f
for dir in $PATH; do
  if [ -f "$dir/node" ] && [ -x "$dir/node" ] && ! [ "$dir/node" -ef "$0" ]; then
    exec "$dir/node" "$@"
  fi
done
echo "node: command not found" >&2
exit 127
`

// jsPaths returns the globs that every JavaScript framework pins: scripts whose
// name before the extension is one of stems, the usual folders, and more.
func jsPaths(stems []string, more ...string) []string {
	var globs []string
	for _, stem := range append([]string{"*.test", "*.spec"}, stems...) {
		globs = append(globs, stem+".[jt]s", stem+".[jt]sx", stem+".[cm][jt]s")
	}
	return slices.Concat(globs,
		[]string{"**/test/**", "**/tests/**", "__tests__/", "__fixtures__/", "__mocks__/", "__snapshots__/"},
		more,
		[]string{"!package.json", "!package-lock.json", "!npm-shrinkwrap.json", "!yarn.lock", "!pnpm-lock.yaml"})
}

func (j javaScript) Usual() Usual { return j.usual }

// jsSettings is what the scripts read from settings.json.
type jsSettings struct {
	Option string   `json:"option"` // what NODE_OPTIONS gains
	Top    string   `json:"top"`
	Out    string   `json:"out"`
	Only   []jsOnly `json:"only"`
	NoLint bool     `json:"noLint"`
}

type jsOnly struct {
	File  string `json:"file"`
	Title string `json:"title"` // empty for every test of the file
}

func (j javaScript) Prepare(run Run) Prepared {
	preload := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path.Join(run.Scratch, "preload.cjs"))
	settings := jsSettings{Option: `--require "` + preload + `"`, Top: run.Top, Out: path.Join(run.Scratch, OutputDir), Only: []jsOnly{}}
	settings.NoLint = len(run.Only) > 0 || len(run.Planted) > 0
	for _, t := range run.Only {
		titles := strings.Split(t.Name, jssource.Separator)
		settings.Only = append(settings.Only, jsOnly{File: t.File, Title: titles[len(titles)-1]})
	}
	encoded, _ := json.Marshal(settings) // strings always encode
	option := text.ShellQuote(settings.Option)
	return Prepared{
		Script: fmt.Sprintf("export NODE_OPTIONS=%s\" ${NODE_OPTIONS-}\" PATH=%s:\"$PATH\"\n%s",
			option, text.ShellQuote(path.Join(run.Scratch, "bin")), run.Script),
		Files: []gate.File{
			{Path: "settings.json", Mode: gate.ModeFile, Data: encoded},
			{Path: "preload.cjs", Mode: gate.ModeFile, Data: jsPreload},
			{Path: "results.cjs", Mode: gate.ModeFile, Data: jsResults},
			{Path: "attach.cjs", Mode: gate.ModeFile, Data: j.attach},
			{Path: "reporter.cjs", Mode: gate.ModeFile, Data: j.reporter},
			{Path: "bin/node", Mode: gate.ModeExecutable, Data: fmt.Appendf(nil, jsShim, option)},
		},
	}
}
