# Runs every test of the JavaScript frameworks against one set of runners from
# npm. Set JS_RUNNERS to try other versions.
JS_RUNNERS ?= jest@30 vitest@4 vite@7 mocha@11 ts-jest@29 typescript@5 @types/jest@30 tsx@4 c8@10 eslint@9 pnpm@9 yarn@1

.PHONY: test-js
test-js:
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	npm install --prefix="$$dir" --no-audit --no-fund --ignore-scripts --legacy-peer-deps chai@4 $(JS_RUNNERS) && \
	GATEKEEPER_NODE_MODULES="$$dir/node_modules" go test -count=1 -run 'TestJS|TestNode' ./internal/framework
