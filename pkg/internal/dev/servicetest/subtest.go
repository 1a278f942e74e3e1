package servicetest

import "testing"

// InSubtest returns a copy of w that uses the same service and reports failures to t.
func (w *Harness) InSubtest(t testing.TB) *Harness {
	other := *w
	other.TB = t
	return &other
}
