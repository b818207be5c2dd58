package hclconfig

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// The limits on evaluating a gate file, which may come from a stranger.
const (
	maxGates = 10_000
	// maxWork bounds the size, in bytes, of all the values that the file's
	// expressions make, those on the way to a result included.
	maxWork = 128 << 20
	// valueCost is what a value counts for, besides its text.
	valueCost = 64
	// maxExponent is in bits. It keeps a number short enough to write out.
	maxExponent = 4096
	// maxLoadTime is for the work that no size foretells, such as matching a
	// regular expression. It is processor time, so a busy machine refuses no more than an idle one.
	maxLoadTime = 20 * time.Second
)

var errTooMuchWork = fmt.Errorf("the expressions pass the limit of %d MiB on all the values that they make", maxWork>>20)

// processorTime returns how much of it this process has used.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// budget is the work that expressions may still do. Once it is spent, every
// expression is unknown at no cost, so that evaluation ends quickly.
type budget struct {
	left    float64
	spentAt *hcl.Range  // nil until it is spent
	expired atomic.Bool // set from another goroutine after maxLoadTime

	// The gates of a file share its expressions, so their assertions take turns.
	turn      sync.Mutex
	asserting bool
}

// spend reports whether there was enough left.
func (b *budget) spend(cost float64, at hcl.Range) bool {
	b.left -= cost
	if b.spentAt == nil && (b.left < 0 || b.expired.Load()) {
		b.spentAt = new(at)
	}
	return b.spentAt == nil
}

// forAssertion runs evaluate with a new budget, which grows with the facts. It
// reports whether that was enough.
func (b *budget) forAssertion(facts cty.Value, evaluate func()) bool {
	const passes = 64 // how often an assertion may go over all the facts
	b.turn.Lock()
	defer b.turn.Unlock()
	b.asserting = true
	b.spentAt = nil
	b.left = math.Inf(1)
	b.left = maxWork + passes*b.size(facts)
	evaluate()
	return b.spentAt == nil
}

// size is what a value costs. It stops counting at what is left, because a
// value that holds another twice can be far larger than its memory.
func (b *budget) size(v cty.Value) float64 {
	total := float64(valueCost)
	switch t := v.Type(); {
	case !v.IsKnown() || v.IsNull():
		return b.typeSize(t)
	case t == cty.String:
		total += float64(len(v.AsString()))
	case t == cty.Number:
		if exponent := v.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxExponent {
			return math.Inf(1)
		}
	case v.CanIterateElements():
		n := float64(v.LengthInt())
		if n == 0 {
			return b.typeSize(t)
		}
		// To find the items' common type, HCL compares each with every other.
		// An assertion is spared that cost, since a large patch is no mistake.
		if !t.IsCollectionType() && !b.asserting {
			total += n * n / 8
		}
		for items := v.ElementIterator(); total <= b.left && items.Next(); {
			key, item := items.Element()
			total += b.size(item)
			if key.Type() == cty.String && !t.IsSetType() {
				total += float64(len(key.AsString()))
			}
		}
	}
	return total
}

func (b *budget) typeSize(t cty.Type) float64 {
	total := float64(valueCost)
	switch {
	case t.IsCollectionType():
		total += b.typeSize(t.ElementType())
	case t.IsTupleType():
		for _, inner := range t.TupleElementTypes() {
			total += b.typeSize(inner)
		}
	case t.IsObjectType():
		for _, inner := range t.AttributeTypes() {
			total += b.typeSize(inner)
		}
	}
	return total
}

// metered is an expression that pays for its value. It is built on
// parentheses, so that HCL's walks of the syntax still reach what is inside.
type metered struct {
	*hclsyntax.ParenthesesExpr
	budget *budget
	// indexed is set where only one item of the value is used.
	indexed bool
}

func (m metered) UnwrapExpression() hcl.Expression { return m.Expression }

func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	const diagnosticCost = 16 * valueCost
	b := m.budget
	if !b.spend(0, m.SrcRange) {
		return cty.DynamicVal, nil
	}
	v, diags := m.Expression.Value(ctx)
	cost := float64(valueCost)
	if !m.indexed {
		cost = b.size(v)
	}
	if !b.spend(cost+float64(len(diags)*diagnosticCost), m.SrcRange) {
		return cty.DynamicVal, nil
	}
	if b.asserting {
		v = composed(v)
	}
	return v, diags
}

// meterBody makes every expression in a body pay for its value.
func (b *budget) meterBody(body *hclsyntax.Body) {
	for _, a := range body.Attributes {
		a.Expr = b.meter(a.Expr)
	}
	for _, inner := range body.Blocks {
		b.meterBody(inner.Body)
	}
}

// meter makes an expression, and each part of it, pay for its value.
func (b *budget) meter(expr hclsyntax.Expression) metered {
	parts := func(parts ...*hclsyntax.Expression) {
		for _, part := range parts {
			if *part != nil {
				*part = b.meter(*part)
			}
		}
	}
	list := func(items []hclsyntax.Expression) {
		for i := range items {
			parts(&items[i])
		}
	}
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		parts(&e.Expression)
	case *hclsyntax.RelativeTraversalExpr:
		parts(&e.Source)
	case *hclsyntax.FunctionCallExpr:
		list(e.Args)
	case *hclsyntax.ConditionalExpr:
		parts(&e.Condition, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.IndexExpr:
		collection := b.meter(e.Collection)
		_, collection.indexed = e.Collection.(*hclsyntax.ScopeTraversalExpr)
		e.Collection = collection
		parts(&e.Key)
	case *hclsyntax.TupleConsExpr:
		list(e.Exprs)
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			parts(&e.Items[i].KeyExpr, &e.Items[i].ValueExpr)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		if _, isName := e.Wrapped.(*hclsyntax.ScopeTraversalExpr); !isName {
			parts(&e.Wrapped)
		}
	case *hclsyntax.ForExpr:
		parts(&e.CollExpr, &e.KeyExpr, &e.ValExpr, &e.CondExpr)
	case *hclsyntax.SplatExpr:
		parts(&e.Source, &e.Each)
	case *hclsyntax.BinaryOpExpr:
		parts(&e.LHS, &e.RHS)
	case *hclsyntax.UnaryOpExpr:
		parts(&e.Val)
	case *hclsyntax.TemplateExpr:
		list(e.Parts)
	case *hclsyntax.TemplateJoinExpr:
		parts(&e.Tuple)
	case *hclsyntax.TemplateWrapExpr:
		parts(&e.Wrapped)
	}
	return metered{ParenthesesExpr: &hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}, budget: b}
}
