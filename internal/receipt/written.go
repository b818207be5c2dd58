package receipt

import "gatekeeper/internal/gate"

// Receipt returns a copy of r as it is written out: times are in UTC, and every
// list is a list, so that no reader meets a null.
func (r Result) Receipt() *Result {
	r.Format = Format
	r.Started, r.Ended = r.Started.UTC(), r.Ended.UTC()
	r.Reasons, r.Warnings, r.Rules = list(r.Reasons), list(r.Warnings), list(r.Rules)
	r.Steps, r.Checks, r.Teardown.Actions = list(r.Steps), list(r.Checks), list(r.Teardown.Actions)
	for i := range r.Steps {
		r.Steps[i].Started = r.Steps[i].Started.UTC()
	}
	if r.Patch != nil {
		patch := *r.Patch
		patch.Paths = list(patch.Paths)
		r.Patch = &patch
	}
	r.Proof = list(r.Proof)
	if r.Inputs.Variables == nil {
		r.Inputs.Variables = map[string]gate.Variable{}
	}
	if r.Inputs.Files == nil {
		r.Inputs.Files = map[string]string{}
	}
	if r.Files == nil {
		r.Files = map[string]string{}
	}
	return &r
}

// list returns a copy of s that is never nil.
func list[T any](s []T) []T { return append([]T{}, s...) }
