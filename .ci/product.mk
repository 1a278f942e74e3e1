# Release archives, generated docs, long fault runs, and the browser for the console's test.
.PHONY: dist docs fuzz kills browser

dist:
	go run ./pkg/internal/dev/dist -out dist/release

docs:
	go test ./pkg/internal/api -run 'Reference|Snapshot' -update

FUZZTIME ?= 2m
fuzz:
	git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|/[^/]*:func (Fuzz[A-Za-z]*).*| \1|' | while read -r dir name; do \
		go test -tags withtools "./$$dir" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME); \
	done

kills:
	go test -tags withtools ./pkg/internal/dev/e2e/local -run Kills -kills 200 -v -count=1

TEST_DEPS += browser
browser: .tools/bin/chromium
.tools/bin/chromium: | node_modules
	bash .ci/browser.sh
