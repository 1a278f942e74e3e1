package backup_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// newLargeWorkspace returns a workspace of incompressible text, and a constructor of servers that share one checkpoint, as in a
// deployed stack.
func newLargeWorkspace(t testing.TB, memories, words int) (w *servicetest.Harness, server func() *servicetest.Harness) {
	w = servicetest.New(t, func(c *service.Config) { c.Rules.Secrets = memory.IgnoreSecrets })
	random := rand.New(rand.NewPCG(1, 2))
	w.ImportRows(memories, func(int) importer.Row {
		var text []byte
		for range words {
			text = fmt.Appendf(text, "%x ", random.Uint64())
		}
		return importer.Row{Draft: memory.Draft{Content: string(text)}}
	})
	signed, err := w.Checkpoint(nil)
	w.RequireNoError(err)
	return w, func() *servicetest.Harness {
		other := w.NewInstance()
		other.Service.Checkpoints = func(context.Context, string, string) (*checkpoint.Checkpoint, error) { return signed, nil }
		other.Caller.Owner = false
		return other
	}
}

func fetchPackPage(w *servicetest.Harness, cursor string) (backup.EvidencePage, error) {
	return backup.Evidence(w.Context(), w.Service, w.Caller, backup.EvidenceRequest{Agent: servicetest.Matter, Cursor: cursor})
}

func TestEvidence_PagesSurviveWritesButNotErasure(t *testing.T) {
	w, server := newLargeWorkspace(t, 400, 500)
	one := server()
	first, err := fetchPackPage(one, "")
	w.RequireNoError(err)
	id := w.Remember("Written between two pages.")
	for _, at := range []*servicetest.Harness{server(), one} {
		second, err := fetchPackPage(at, first.NextCursor)
		w.RequireNoError(err)
		file := append(bytes.Clone(first.Data), second.Data...)
		report, err := pack.Verify(bytes.NewReader(file), int64(len(file)), &servicetest.SigningKey.PublicKey)
		w.Expect("report.Entries", 401, report.Entries)
		w.RequireNoError(err)
	}
	first, err = fetchPackPage(one, "")
	w.RequireNoError(err)
	w.CallTool("redact_memory", servicetest.Object{"memory_id": id, "reason": "r"})
	_, err = fetchPackPage(one, first.NextCursor)
	w.Expect("Code", apierror.VersionConflict, apierror.From(err).Code)
}

func TestEvidence_ShowsWorkspaceNameAndStaleMemories(t *testing.T) {
	w := servicetest.New(t).WithSigning()
	notice := w.Remember("Served on 2 April.")
	w.Remember("Termination was valid.", servicetest.Object{"based_on": notice})
	w.CallTool("update_memory", servicetest.Object{"memory_id": notice, "retract": true})
	_, err := w.CallOperation("update_workspace", servicetest.Object{"scope": servicetest.Matter, "name": "Acme <v> Globex"})
	w.RequireNoError(err)
	whole, err := fetchPackPage(w, "")
	w.RequireNoError(err)
	files, err := zip.NewReader(bytes.NewReader(whole.Data), int64(whole.Size))
	w.RequireNoError(err)
	html, err := fs.ReadFile(files, "index.html")
	w.RequireNoError(err)
	for _, expected := range []string{"Acme &lt;v&gt; Globex", "eeds review"} {
		if !bytes.Contains(html, []byte(expected)) {
			t.Errorf("the page lacks %q", expected)
		}
	}
}

func BenchmarkEvidence_Pages(b *testing.B) {
	for _, size := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w, server := newLargeWorkspace(b, size, 8)
			one := server()
			for b.Loop() {
				started := time.Now()
				first, err := fetchPackPage(one, "")
				w.RequireNoError(err)
				archive := time.Now()
				_, err = fetchPackPage(one, first.NextCursor)
				w.RequireNoError(err)
				b.ReportMetric(archive.Sub(started).Seconds(), "s-first")
				b.ReportMetric(time.Since(archive).Seconds(), "s-second")
			}
		})
	}
}
