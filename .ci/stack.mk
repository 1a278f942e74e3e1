.PHONY: rig bench-stack

# Runs a tenant's stack on emulators until Ctrl-C.
rig: tools build
	go test -c -tags 'withtools interactive' -o dist/stack.test ./pkg/internal/dev/stacktest
	dist/stack.test -test.run '^TestRunInteractive$$'

# Measures the figures in docs/deploy.md.
bench-stack: tools
	go test -tags withtools -run '^$$' -bench . -benchtime 20x ./pkg/internal/dev/stacktest
