.PHONY: gate gate-fix

# gatekeeper gates itself. GATE_FLAGS goes to apply, as in: make gate GATE_FLAGS=--sudo
gate: build
	bin/gatekeeper apply --var "goproxy=$$(go env GOPROXY)" --var "gosumdb=$$(go env GOSUMDB)" $(GATE_FLAGS)

# One of its own bug fixes goes from red to green.
gate-fix: build
	bin/gatekeeper apply examples/self-fix $(GATE_FLAGS)
