package telemetry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
)

func TestLogCall_IncludesMetricsOnlyWhenEnabled(t *testing.T) {
	type line struct {
		Tenant, Tool                   string
		Duration, Refused, Unavailable float64
	}
	for _, c := range []struct {
		outcome  string
		metrics  bool
		expected line
	}{
		{"ok", true, line{"acme", "t", 2, 0, 0}},
		{"forbidden", true, line{"acme", "t", 2, 1, 0}},
		{"unavailable", true, line{"acme", "t", 2, 0, 1}},
		{"unavailable", false, line{"acme", "t", 0, 0, 0}},
	} {
		t.Run(fmt.Sprint(c.outcome, ", metrics ", c.metrics), func(t *testing.T) {
			var written bytes.Buffer
			NewLog(&written, "acme", c.metrics).LogCall(t.Context(), api.Record{Tool: "t", Outcome: c.outcome, Duration: 2 * time.Millisecond})
			var actual line
			if err := json.Unmarshal(written.Bytes(), &actual); err != nil || actual != c.expected {
				t.Errorf("%s: %v (-expected +actual):\n%s", c.outcome, err, cmp.Diff(c.expected, actual))
			}
		})
	}
}
