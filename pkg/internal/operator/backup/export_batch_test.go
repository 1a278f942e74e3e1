package backup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
)

func TestExport_HasEitherTextOrItsErasure(t *testing.T) {
	const secret = "xyzzy"
	export := func(w *servicetest.Harness) evidence.Export { return w.Export(matter) }
	for tool, action := range map[string]string{"redact_memory": "redact", "delete_agent": "delete_agent"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			erasedCount := 0
			forEachInterleavingOf(t, export, func(w *servicetest.Harness) func() {
				arguments := obj{"memory_id": w.Remember(secret), "reason": "r"}
				w.CallTool("update_memory", obj{"memory_id": arguments["memory_id"], "content": secret + " again"})
				if tool == "delete_agent" {
					arguments = nil
				}
				return func() { w.CallTool(tool, arguments) }
			}, func(text string, _ *servicetest.Harness) {
				hasTombstone, hasText := strings.Contains(text, `"action":"`+action+`"`), strings.Contains(text, secret)
				if hasTombstone == hasText {
					t.Errorf("the export has the tombstone: %t, and the text: %t; expected exactly one", hasTombstone, hasText)
				}
				if hasTombstone {
					erasedCount++
				}
			})
			if erasedCount == 0 {
				t.Error("no export has the tombstone")
			}
		})
	}
}

func TestExport_HandlesRedactionBetweenPagesOfOneLedger(t *testing.T) {
	const early, late = "xyzzy", "plugh"
	for name, test := range map[string]struct {
		redacted          []string
		hasLate, isFailed bool
	}{
		"in a sent page":  {redacted: []string{early}, hasLate: true},
		"in a later page": {redacted: []string{late}},
		"in both":         {redacted: []string{early, late}, isFailed: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			ids := map[string]string{early: w.Remember(early)}
			w.ImportRows(200, func(i int) importer.Row {
				return importer.Row{AgentID: servicetest.Jdoe, Draft: memory.Draft{Content: fmt.Sprint(i, strings.Repeat(" x", 4500))}}
			})
			ids[late] = w.Remember(late)
			first, err := backup.Export(t.Context(), w.Service, w.Caller, backup.ExportRequest{Agent: servicetest.Jdoe})
			w.RequireNoError(err)
			for _, text := range test.redacted {
				w.CallTool("redact_memory", obj{"memory_id": ids[text], "reason": "r"})
			}
			second, err := backup.Export(t.Context(), w.Service, w.Caller, backup.ExportRequest{Agent: servicetest.Jdoe, Cursor: first.NextCursor})
			if test.isFailed {
				w.Expect("Code", apierror.Unavailable, apierror.From(err).Code)
				return
			}
			w.RequireNoError(err)
			_, err = exportOf(first.Data+second.Data).Verify(nil, nil)
			w.Expect("strings.Contains(second.Data, late)", test.hasLate, strings.Contains(second.Data, late))
			w.RequireNoError(err)
		})
	}
}
