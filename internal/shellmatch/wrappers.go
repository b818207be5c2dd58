package shellmatch

import (
	"slices"
	"strings"
)

// wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	valued   string // its options that take a value, with spaces between
	scripts  string // those whose value is a command line
	inert    string // those with which it runs nothing
	operands int    // how many words stand between its options and the command
	user     bool   // a user's name may stand in place of the command, with more after it
	joins    bool   // it hands the words to a shell
}

func wrapperFor(program string) (wrapper, bool) {
	switch program {
	case "nohup", "setsid", "builtin", "busybox", "unbuffer", "fakeroot", "chronic":
		return wrapper{}, true
	case "command":
		return wrapper{inert: "-v -V"}, true
	case "ssh-agent":
		return wrapper{valued: "-a -E -O -P -t"}, true
	case "exec":
		return wrapper{valued: "-a"}, true
	case "env":
		return wrapper{valued: "-u -C -a --unset --chdir --argv0", scripts: "-S --split-string"}, true
	case "sudo", "doas":
		return wrapper{valued: "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot --role --type"}, true
	case "su", "runuser":
		return wrapper{valued: "-u -g -G -s -w --user --group --shell", scripts: "-c --command", user: true}, true
	case "xargs":
		return wrapper{valued: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"}, true
	case "timeout":
		return wrapper{valued: "-k -s --kill-after --signal", operands: 1}, true
	case "nice", "ionice":
		return wrapper{valued: "-n -c --adjustment --class --classdata"}, true
	case "stdbuf":
		return wrapper{valued: "-i -o -e --input --output --error"}, true
	case "time":
		return wrapper{valued: "-f -o --format --output"}, true
	case "strace", "ltrace":
		return wrapper{valued: "-e -o -p -s -u -E -P"}, true
	case "unshare":
		return wrapper{valued: "-R -w -S -G --root --wd --setuid --setgid"}, true
	case "chroot", "taskset", "chrt":
		return wrapper{operands: 1}, true
	case "flock":
		return wrapper{valued: "-w -E --timeout --conflict-exit-code", scripts: "-c --command", operands: 1}, true
	case "script":
		return wrapper{scripts: "-c --command", operands: 1}, true
	case "npx", "uvx":
		return wrapper{valued: "-p --package --from --with --python", scripts: "-c --call"}, true
	case "watch":
		return wrapper{valued: "-n --interval", joins: true}, true
	case "ssh":
		return wrapper{valued: "-b -c -D -E -e -F -i -J -L -l -m -o -p -R -S -W", operands: 1, joins: true}, true
	}
	return wrapper{}, false
}

// unwrap searches what the program runs in its turn.
func (s *search) unwrap(program string, args, input []string) {
	switch program {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "source", ".":
		s.shell(args, input)
	case "eval":
		s.nested(strings.Join(args, " "))
	case "trap":
		s.nested(strings.Join(args, "\n"))
	case "alias":
		for _, arg := range args {
			_, value, _ := strings.Cut(arg, "=")
			s.nested(value)
		}
	case "find":
		s.find(args)
	case "uv", "poetry", "pipenv", "pipx", "bundle", "npm", "pnpm", "yarn":
		if len(args) > 0 && (args[0] == "run" || args[0] == "exec") {
			s.unwrap("npx", args[1:], input)
		}
	case "xargs":
		args = append(slices.Clip(args), unknown) // what it reads
		fallthrough
	default:
		if w, ok := wrapperFor(program); ok {
			s.wrapped(w, args, input)
		}
	}
}

func (s *search) wrapped(w wrapper, args, input []string) {
	placeholder := unknown // where xargs puts what it reads
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case strings.HasPrefix(arg, "-"):
			name, value, attached := w.option(arg)
			if among(w.inert, name) {
				return
			}
			if name != "" && !attached && len(args) > 1 {
				args = args[1:]
				value = args[0]
			}
			if name == "-I" && value != "" {
				placeholder = value
			}
			if among(w.scripts, name) {
				s.nested(value + " " + strings.Join(args[1:], " "))
				return
			}
		case w.operands > 0:
			w.operands--
		case strings.Contains(arg, "=") && !w.joins: // a variable for the command
		case w.joins:
			s.nested(strings.Join(args, " "))
			return
		default:
			s.call(blanked(args, placeholder), input)
			if !w.user {
				return
			}
			w.user = false
		}
	}
	for _, text := range input { // with no command, several of them start a shell
		s.nested(text)
	}
}

// option returns the option in arg that the wrapper's table knows, if any, and
// the value that is attached to it.
func (w wrapper) option(arg string) (name, value string, attached bool) {
	known := func(name string) bool { return among(w.valued, name) || among(w.scripts, name) || among(w.inert, name) }
	if strings.HasPrefix(arg, "--") {
		if name, value, attached = strings.Cut(arg, "="); known(name) {
			return name, value, attached
		}
		return "", "", false
	}
	for i := 1; i < len(arg); i++ {
		if name := "-" + arg[i:i+1]; known(name) {
			return name, arg[i+1:], i+1 < len(arg)
		}
	}
	return "", "", false
}

func among(list, name string) bool {
	for option := range strings.FieldsSeq(list) {
		if option == name {
			return true
		}
	}
	return false
}

// shell searches what a shell is told to run: its -c, or its standard input.
// A script in a file is out of sight.
func (s *search) shell(args, input []string) {
	var command, stdin bool
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		option := args[0]
		args = args[1:]
		short := !strings.HasPrefix(option, "--")
		command = command || short && strings.Contains(option, "c") || option == "--command"
		stdin = stdin || short && strings.Contains(option, "s")
		if len(args) > 0 && (short && strings.ContainsAny(option, "oO") || option == "--rcfile" || option == "--init-file") {
			args = args[1:]
		}
	}
	switch {
	case command && len(args) > 0:
		s.nested(args[0])
	case stdin || len(args) == 0 || strings.HasPrefix(args[0], "/dev/") || args[0] == unknown:
		s.unsure = s.unsure || len(input) == 0 // a pipe
		for _, text := range input {
			s.nested(text)
		}
	}
}

func (s *search) find(args []string) {
	for i := 0; i < len(args); i++ {
		if among("-exec -execdir -ok -okdir", args[i]) {
			start := i + 1
			for i < len(args) && args[i] != ";" && args[i] != "+" {
				i++
			}
			s.call(blanked(args[start:i], "{}"), nil)
		}
	}
}

// blanked returns args with a placeholder made unknown.
func blanked(args []string, placeholder string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, placeholder, unknown)
	}
	return args
}
