package hclconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"gatekeeper/internal/gate"
)

// Place is a block of a gate or a host.
type Place struct {
	Owner string
	Block string // such as "network" or "check.unit"; empty for the owner's own
}

// GatePlace is the place of a gate's own attributes.
func GatePlace(name string) Place { return Place{Owner: "gate." + name} }

// HostPlace is the place of a host's attributes.
func HostPlace(h gate.Host) Place { return Place{Owner: "host." + h.Ref()} }

// Origin says how an attribute gets its value.
type Origin struct {
	// Variables are those that it depends on, sorted. With any, it is open:
	// whoever starts the run has a say in it.
	Variables []string
	// Unknown is set if the value waits for a variable, or for the run's facts.
	Unknown bool
	// Formula is the expression without its layout and with locals written
	// out. The same formula gives the same value for the same variables.
	Formula string
	// An open list is the Fixed items and whatever the Parts, which are
	// formulas, add to them.
	Fixed, Parts []string
}

// Variable is a variable block, with its parts as HCL.
type Variable struct {
	Name, Description, Type, Default string
	Conditions, Messages             []string
}

type attribute struct {
	place Place
	name  string
}

// written is an attribute as the file has it.
type written struct {
	scope scope
	expr  hcl.Expression
	known bool
}

func (s scope) remember(name string, expr hcl.Expression, known bool) {
	if s.opts.Inspect {
		s.written[attribute{s.place, name}] = written{s, expr, known}
	}
}

// Origin explains an attribute of a file that was loaded with Inspect. It is
// zero for one that is not written.
func (f *File) Origin(place Place, name string) Origin {
	w, ok := f.loader.written[attribute{place, name}]
	if !ok {
		return Origin{}
	}
	e := newExplainer(!w.known)
	formula := e.formula(w.scope, w.expr)
	if len(formula.variables) > 1 {
		// Setting one of them can bring out another's value, which the present
		// result may not show.
		e = newExplainer(true)
		formula = e.formula(w.scope, w.expr)
	}
	origin := Origin{Variables: formula.variables, Unknown: !w.known, Formula: formula.text}
	if len(origin.Variables) > 0 {
		e.split(w.scope, w.expr, &origin, map[string]bool{})
	}
	return origin
}

// Variables returns the file's variables, by name.
func (f *File) Variables() []Variable {
	var out []Variable
	for _, name := range slices.Sorted(maps.Keys(f.loader.variables)) {
		v := f.loader.variables[name]
		described := Variable{Name: name, Description: v.description, Type: "any", Default: v.fallback}
		if a, ok := v.block.content.Attributes["type"]; ok { // as written, for the defaults of optional attributes
			described.Type = newExplainer(false).formula(v.block.scope, a.Expr).text
		}
		for _, b := range v.validations {
			described.Conditions = append(described.Conditions, newExplainer(false).formula(b.scope, b.content.Attributes["condition"].Expr).text)
			if message := b.str("error_message", anyText); message != "" {
				described.Messages = append(described.Messages, message)
			}
		}
		out = append(out, described)
	}
	return out
}
