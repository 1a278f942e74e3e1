package erasure_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestExportSubjectAndErase_Paginate(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(700, func(i int) importer.Row {
		return importer.Row{AgentID: fmt.Sprint("acme:m:", i%3), Draft: memory.Draft{Content: fmt.Sprint("Jane Roe ", i, strings.Repeat(" x", 1200))}}
	})
	var calls int
	call := w.NewPagedClient(&calls)

	var file bytes.Buffer
	w.RequireNoError(api.Export(t.Context(), call, "", &file))
	report, err := evidence.Export{Open: func() (io.Reader, error) { return bytes.NewReader(file.Bytes()), nil }}.Verify(nil, nil)
	w.Expect("report.Entries", w.ExpectValidStore().Entries, report.Entries)
	w.RequireNoError(err)
	w.Expect("calls", 2, calls)

	subject, err := api.Subject(t.Context(), call, matching("jane roe"))
	w.Expect("len(subject.Memories)", 700, len(subject.Memories))
	w.Expect("subject.Searched", 4, subject.Searched)
	w.RequireNoError(err)
	w.Expect("calls", 5, calls)

	buildEntries, err := api.Preview[erasure.EraseResult](t.Context(), call, "erase", &erasure.EraseRequest{SubjectQuery: matching("jane roe")})
	w.RequireNoError(err)
	w.Expect("len(buildEntries.Preview.Preview)", 700, len(buildEntries.Preview.Preview))
	w.Expect("calls", 8, calls)
	done, err := buildEntries.Confirm(t.Context())
	w.Expect("len(done.Erased)", 700, len(done.Erased))
	w.Expect("done.Searched", 4, done.Searched)
	w.Expect("done.DryRun", false, done.DryRun)
	w.RequireNoError(err)
	w.ExpectErased("jane roe")
}

func TestErase_RejectsTokenOfDifferentPreview(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Roe, Jane called.")
	w.Remember("Jane Doe called.")
	preview := func(arguments obj) (page erasure.EraseResult, err error) {
		return api.Invoke[erasure.EraseResult](t.Context(), w.Client(), "erase", arguments)
	}
	first, err := preview(obj{"matching": "Roe, Jane"}) // one text, with its comma
	w.Expect("len(first.Erased)", 1, len(first.Erased))
	w.RequireNoError(err)
	_, err = preview(obj{"matching": "called", "confirm": first.Confirm})
	if !errors.Is(err, paging.ErrPreviewChanged) {
		w.Errorf("error = %v, expected %v", err, paging.ErrPreviewChanged)
	}
	w.Remember("Roe, Jane wrote.")
	_, err = preview(obj{"matching": "Roe, Jane", "confirm": first.Confirm})
	if !errors.Is(err, paging.ErrPreviewChanged) {
		w.Errorf("error = %v, expected %v", err, paging.ErrPreviewChanged)
	}
	w.Expect("w.Verifies().Erasures", 0, w.ExpectValidStore().Erasures)
}

func TestSubjectAndErase_LimitPageSizeForLongHistory(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Jane Roe called.")
	for i := range 400 {
		w.CallTool("update_memory", obj{"memory_id": id, "content": fmt.Sprint("Jane Roe ", i, strings.Repeat(" xyz", 2400))})
	}
	var calls, largest int
	measured := func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		page, err := w.NewPagedClient(&calls)(ctx, name, arguments)
		largest = max(largest, len(page))
		return page, err
	}
	report, err := api.Subject(t.Context(), measured, matching("jane roe"))
	w.RequireNoError(err)
	w.Expect("len(report.Memories)", 1, len(report.Memories))
	w.Expect("len(report.Memories[0].Versions)", 401, len(report.Memories[0].Versions))
	w.Expect("calls", 3, calls)
	_, done := erase(w, measured, matching("jane roe"))
	w.Expect("len(done.Erased[0].Versions)", 401, len(done.Erased[0].Versions))
	if largest > 2_000_000 {
		t.Errorf("a page has %d bytes", largest)
	}
}

// BenchmarkSecondPage measures the second page of each paginated operation, at two agent sizes.
func BenchmarkSecondPage(b *testing.B) {
	for _, size := range []int{5_000, 50_000} {
		w := servicetest.New(b, func(c *service.Config) { c.NoReceipts = true })
		w.ImportRows(size, func(i int) importer.Row {
			return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("Jane Roe called about bill ", i)}}
		})
		call := w.NewPagedClient(new(int))
		for name, arguments := range map[string]obj{
			"subject": {"matching": "Jane Roe"}, "erase": {"matching": "Jane Roe"}, "rollback": {"principal": "os:test", "since": "2020-01-01"},
		} {
			first, err := api.Invoke[paging.ConfirmResult](b.Context(), call, name, arguments)
			w.RequireNoError(err)
			arguments["cursor"] = first.NextCursor
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					_, err := api.Invoke[paging.ConfirmResult](b.Context(), call, name, arguments)
					w.RequireNoError(err)
				}
			})
		}
	}
}
