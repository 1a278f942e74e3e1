package dynamo

import (
	"bytes"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// The blob is as large as the persisted index of 100,000 memories. A partition allows 1,000 write units a second.
func TestLargeBlob_IsPartitionedAndCheapToRemove(t *testing.T) {
	meter := awstest.NewMeter()
	defer meter.Close()
	s := New(meter.Config())
	parts := append([][]byte{[]byte("head")}, slices.Repeat([][]byte{bytes.Repeat([]byte{7}, ledger.MaxBlobPartBytes)}, 77)...)
	cost := func(what string, work func() error) (usage awstest.Usage, busiest int) {
		if err := work(); err != nil {
			t.Fatal(err)
		}
		busiest, usage = meter.MaxPartitionWriteUnits(), meter.TakeUsage()
		t.Logf("%s: %+v, and %d write units on one partition", what, usage, busiest)
		return usage, busiest
	}
	if _, busiest := cost("storing", func() error { return s.PutBlob(t.Context(), "f", "claim", parts) }); busiest > 1000 {
		t.Errorf("storing it takes %d write units of one partition", busiest)
	}
	var requested []ledger.BlobPart
	for n := range parts {
		requested = append(requested, ledger.BlobPart{File: "f", Number: n})
	}
	if actual, err := s.GetBlobParts(t.Context(), requested); err != nil || !slices.EqualFunc(actual, parts, bytes.Equal) || meter.TakeUsage().Requests != 2 {
		t.Errorf("it was not read back whole in two requests: %v", err)
	}
	if usage, _ := cost("removing", func() error { return s.PutBlob(t.Context(), "f", "claim", nil) }); usage.WriteUnits > 4 {
		t.Errorf("removing it takes %d write units", usage.WriteUnits)
	}
}
