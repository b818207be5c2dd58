package hclconfig

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// estimate bounds the cost of a call from its arguments, before it is made.
type estimate func(b *budget, args []cty.Value) float64

// estimates has the functions whose result, or work, can be far larger than
// their arguments.
var estimates = map[string]estimate{
	"setproduct": func(b *budget, args []cty.Value) float64 {
		rows := 1.0
		rowSize := float64(valueCost)
		for _, arg := range args {
			rows *= max(1, itemCount(arg))
			rowSize += b.size(arg) / max(1, itemCount(arg))
		}
		return rows * rowSize
	},
	"indent": func(_ *budget, args []cty.Value) float64 {
		if !args[0].IsKnown() {
			return 0
		}
		spaces, _ := args[0].AsBigFloat().Float64()
		return math.Abs(spaces) * (1 + occurrences(args[1], "\n"))
	},
	"format": formatCost,
	"formatlist": func(b *budget, args []cty.Value) float64 {
		rows := 1.0
		for _, arg := range args {
			rows = max(rows, itemCount(arg))
		}
		// A row is made of one item of each list.
		var lists float64
		row := []cty.Value{args[0]}
		for _, arg := range args[1:] {
			if t := arg.Type(); t.IsListType() || t.IsTupleType() || t.IsSetType() {
				lists += b.size(arg)
			} else {
				row = append(row, arg)
			}
		}
		return rows*formatCost(b, row) + lists*occurrences(args[0], "%")
	},
	"join": func(_ *budget, args []cty.Value) float64 {
		var items float64
		for _, list := range args[1:] {
			items += itemCount(list)
		}
		return items * textLength(args[0])
	},
	"replace": func(_ *budget, args []cty.Value) float64 {
		old := knownText(args[1])
		if !isRegexp(old) {
			return occurrences(args[0], old) * textLength(args[2])
		}
		re, err := regexp.Compile(old[1 : len(old)-1])
		if err != nil {
			return 0
		}
		var matches float64
		re.ReplaceAllStringFunc(knownText(args[0]), func(string) string { matches++; return "" })
		return matches*textLength(args[2]) + occurrences(args[2], "$")*textLength(args[0])
	},
	"regex": func(_ *budget, args []cty.Value) float64 {
		groups := occurrences(args[0], "(")
		return groups * (groups*valueCost + textLength(args[1]))
	},
	"regexall": func(b *budget, args []cty.Value) float64 {
		re, err := regexp.Compile(knownText(args[0]))
		if err != nil {
			return 0
		}
		perMatch := float64((1 + re.NumSubexp()) * valueCost)
		matches := re.FindAllStringIndex(knownText(args[1]), int(b.left/perMatch)+1)
		return float64(len(matches)) * perMatch
	},
	"split": func(_ *budget, args []cty.Value) float64 {
		return occurrences(args[1], knownText(args[0])) * valueCost
	},
	"csvdecode": func(_ *budget, args []cty.Value) float64 {
		return (occurrences(args[0], ",") + 8*occurrences(args[0], "\n")) * valueCost
	},
	"jsondecode": func(_ *budget, args []cty.Value) float64 {
		if jsonDepth(knownText(args[0])) > maxNesting {
			return math.Inf(1)
		}
		return (occurrences(args[0], ",") + occurrences(args[0], "[") + occurrences(args[0], "{")) * valueCost
	},
	"jsonencode": func(b *budget, args []cty.Value) float64 {
		const longestEscape = 6
		return longestEscape * b.size(args[0])
	},
	"distinct": func(_ *budget, args []cty.Value) float64 { return 8 * itemCount(args[0]) * itemCount(args[0]) },
	"parseint": func(_ *budget, args []cty.Value) float64 { return textLength(args[0]) * textLength(args[0]) },
}

var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(\[)?`)

func formatCost(b *budget, args []cty.Value) float64 {
	var values float64
	for _, arg := range args[1:] {
		values += b.size(arg)
	}
	total := textLength(args[0]) + values
	if verbs := occurrences(args[0], "%") * 4 * valueCost; verbs > b.left {
		return verbs
	}
	for _, verb := range formatVerb.FindAllStringSubmatch(knownText(args[0]), -1) {
		width, _ := strconv.ParseFloat(verb[1], 64) // zero if there is none
		precision, _ := strconv.ParseFloat(verb[2], 64)
		total += width + precision
		if verb[3] != "" { // it names an argument, which may so be used again
			total += values
		}
	}
	return total
}

func knownText(v cty.Value) string {
	if !v.IsKnown() || v.IsNull() || v.Type() != cty.String {
		return ""
	}
	return v.AsString()
}

func textLength(v cty.Value) float64 { return float64(len(knownText(v))) }

func occurrences(v cty.Value, part string) float64 { return float64(strings.Count(knownText(v), part)) }

func itemCount(v cty.Value) float64 {
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return 0
	}
	return float64(v.LengthInt())
}

// jsonDepth returns how deep the brackets of a JSON text are nested.
func jsonDepth(text string) int {
	var depth, deepest int
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth = max(0, depth-1)
		}
	}
	return deepest
}

// guard makes the functions that have an estimate pay it before they run.
func (b *budget) guard(functions map[string]function.Function) map[string]function.Function {
	for name, cost := range estimates {
		inner := functions[name]
		functions[name] = function.New(&function.Spec{
			Params:   inner.Params(),
			VarParam: inner.VarParam(),
			// HCL asks for the type first, and finding it can be as costly as the call.
			Type: func(args []cty.Value) (cty.Type, error) {
				if amount := cost(b, args); amount > b.left {
					b.left = -1 // the metered call around this one notes where
					return cty.NilType, errTooMuchWork
				}
				return inner.ReturnTypeForValues(args)
			},
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return inner.Call(args) },
		})
	}
	return functions
}
