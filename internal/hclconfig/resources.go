package hclconfig

import (
	"regexp"

	"github.com/docker/go-units"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"gatekeeper/internal/gate"
)

var (
	memoryType = valueType[gate.Bytes]{name: "size", read: (*block).memory, show: unlessZero[gate.Bytes]}
	cpusType   = valueType[float64]{name: "number", read: (*block).cpus, show: unlessZero[float64]}
)

// memory takes only units that mean one thing: tools disagree on whether 4GB is 4GiB.
func (b *block) memory(name string, fallback gate.Bytes) gate.Bytes {
	const least, most gate.Bytes = 8 << 20, 64 << 40
	v, ok := b.known(name)
	if !ok {
		return fallback
	}
	if v.Type() != cty.String || !regexp.MustCompile(`^\d{1,6}(\.\d+)? ?[MGT]iB$`).MatchString(v.AsString()) {
		b.errorf(name, `%s must be a size in MiB, GiB or TiB, such as "512MiB" or "4GiB"`, name)
		return fallback
	}
	size, err := units.RAMInBytes(v.AsString())
	if err != nil || gate.Bytes(size) < least || gate.Bytes(size) > most {
		b.errorf(name, "%s must be from %s to %s", name, least, most)
		return fallback
	}
	const mebibyte = 1 << 20
	return gate.Bytes(size / mebibyte * mebibyte)
}

func (b *block) cpus(name string, fallback float64) float64 {
	const least, most = 0.01, 4096 // The kernel rations no less than a hundredth.
	v, ok := b.known(name)
	if !ok {
		return fallback
	}
	if n, ok := numberBetween(v, least, most); ok {
		return n
	}
	b.errorf(name, "%s must be a number from %v to %v, such as 2 or 0.5", name, least, most)
	return fallback
}

// numberBetween returns a value as a number, and whether it is one from least to most.
func numberBetween(v cty.Value, least, most float64) (float64, bool) {
	v, err := convert.Convert(v, cty.Number)
	if err != nil {
		return 0, false
	}
	n, _ := v.AsBigFloat().Float64()
	return n, n >= least && n <= most
}
