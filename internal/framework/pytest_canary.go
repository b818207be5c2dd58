package framework

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

var (
	// A failure in a test with one of these decorators would not be reported.
	pythonMayFail = regexp.MustCompile(`\b(xfail|expectedFailure)\b`)
	pythonName    = regexp.MustCompile(`^[\pL\pN_]+$`)
)

func (pytest) Plant(candidates []testreport.Test, sources Sources, token string) (Canary, error) {
	read := map[string]gate.File{}
	var beside Canary
	for _, test := range candidates {
		_, name, _ := strings.Cut(pytestFunction(test.Native), "::")
		function := name[strings.LastIndex(name, ":")+1:]
		_, exists := slices.BinarySearch(sources.Paths(), test.File)
		// A doctest is named after its module, and its file need not be searched for tests.
		if !exists || !strings.HasSuffix(test.File, ".py") || !pythonName.MatchString(function) || test.LoadFailure {
			continue
		}
		file, known := read[test.File]
		if !known {
			files, err := sources.Read([]string{test.File})
			if err != nil {
				return Canary{}, err
			}
			if len(files) == 1 {
				file = files[0]
			}
			read[test.File] = file
		}
		if file.Mode == gate.ModeSymlink || len(file.Data) == 0 {
			continue
		}
		source := string(file.Data)
		found := pythonFunctions(source, name)
		fits := len(found) > 0 && !slices.ContainsFunc(found, func(f pythonFunction) bool { return pythonMayFail.MatchString(f.decorators) })
		if fits {
			return newPytestCanary(source, token).plant(file, source, found, test), nil
		}
		if beside.Files == nil {
			beside = newPytestCanary(source, token).plantBeside(file, function, test)
		}
	}
	if beside.Files == nil {
		return Canary{}, errors.New("none of the tests is a function in a Python file of the repository")
	}
	return beside, nil
}

// pytestCanary is the code that is wrapped around a test's body.
//
// The body runs first, so whatever the code under test does to the runner or to
// the assertions has been done when they are tried. If the body raised an
// exception, that same exception ends the test, with the canary's failure as
// its cause. A runner that hides only some exceptions therefore hides the canary.
type pytestCanary struct {
	forms []string
	// The mark is start, plus step for each form that failed.
	start, step uint64
	// The names of its variables, which are ordinary words that the file lacks.
	total, raised, caught string
	newline               string
}

func newPytestCanary(source, token string) pytestCanary {
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(token))))
	words := strings.Fields("value result actual item entry outcome current previous first last other state size offset amount found")
	random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	unused := func(word string) string {
		name := word
		for n := 2; strings.Contains(source, name); n++ {
			name = word + strconv.Itoa(n)
		}
		return name
	}
	c := pytestCanary{
		forms:   pythonForms(source, unused(words[0])),
		start:   1e18 + random.Uint64N(1e18),
		step:    1e12 + random.Uint64N(1e13),
		total:   unused(words[1]),
		raised:  unused(words[2]),
		caught:  unused(words[3]),
		newline: "\n",
	}
	if strings.Contains(source, "\r\n") {
		c.newline = "\r\n"
	}
	return c
}

func (c pytestCanary) plant(file gate.File, source string, functions []pythonFunction, only testreport.Test) Canary {
	for _, function := range slices.Backward(functions) {
		source = c.wrap(source, function)
	}
	file.Data = []byte(source)
	return Canary{
		Test:  only,
		Files: []gate.File{file},
		Only:  []testreport.Test{only},
		Mark:  strconv.FormatUint(c.start+c.step*uint64(len(c.forms)), 10),
	}
}

// plantBeside adds a test to the end of the file. Its name starts with that of
// its neighbour, so that a command which selects the one also selects the other.
func (c pytestCanary) plantBeside(file gate.File, function string, neighbour testreport.Test) Canary {
	name := function + "_" + c.total
	source := string(file.Data) + c.newline + c.newline + "def " + name + "(): pass" + c.newline
	path, _, _ := strings.Cut(neighbour.Native, "::")
	test := pytestNamed(path + "::" + name)
	test.File = file.Path
	canary := c.plant(file, source, pythonFunctions(source, name), test)
	canary.Test = neighbour
	return canary
}

// wrap puts a function's body into a try statement, with the canary after it.
func (c pytestCanary) wrap(source string, function pythonFunction) string {
	const level = "    "
	var out strings.Builder
	indent := function.header.indent + level
	write := func(format string, args ...any) {
		out.WriteString(indent + fmt.Sprintf(format, args...) + c.newline)
	}
	out.WriteString(source[:function.header.colon+1] + c.newline)
	if len(function.body) > 0 {
		indent = function.body[0].indent
	}
	write("%s = None", c.raised)
	write("try:")
	end := function.header.end
	if len(function.body) == 0 {
		out.WriteString(indent + level + strings.TrimLeft(source[function.header.colon+1:end], " \t"))
	}
	// Only the start of a logical line moves, so strings of several lines keep their text.
	for _, line := range function.body {
		code := line.start + min(len(indent), len(line.indent))
		out.WriteString(source[end:code] + level + source[code:line.end])
		end = line.end
	}
	if !strings.HasSuffix(out.String(), "\n") {
		out.WriteString(c.newline)
	}
	write("except BaseException as %s:", c.caught)
	write("    %s = %s", c.raised, c.caught)
	write("finally:")
	write("    %s = %d", c.total, c.start)
	for _, form := range c.forms {
		write("    try:")
		write("        %s", form)
		write("    except BaseException:")
		write("        %s += %d", c.total, c.step)
	}
	write("    try:")
	write("        assert %[1]s == 0, '%%d' %% %[1]s", c.total)
	write("    except BaseException as %s:", c.caught)
	write("        if %s is None:", c.raised)
	write("            raise")
	write("        raise %s from %s", c.raised, c.caught)
	return out.String() + source[end:]
}
