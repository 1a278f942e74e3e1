package servicetest

import "strings"

// ExpectContains reports an error, with text under name, unless text contains substring.
func (w *Harness) ExpectContains(name, text, substring string) {
	w.Helper()
	if !strings.Contains(text, substring) {
		w.Errorf("%s = %.2000q, expected it to contain %q", name, text, substring)
	}
}

// ExpectOmits reports an error, with text under name, if text contains substring.
func (w *Harness) ExpectOmits(name, text, substring string) {
	w.Helper()
	if strings.Contains(text, substring) {
		w.Errorf("%s = %.2000q, expected it not to contain %q", name, text, substring)
	}
}
