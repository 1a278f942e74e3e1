package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// importWords imports one row for each word, named by that word.
func importWords(w *servicetest.Harness, req importer.ImportRequest, created, words string) (importer.ImportResult, error) {
	req.Rows = func(yield func(importer.Row, error) bool) {
		for word := range strings.FieldsSeq(words) {
			row := importer.Row{Location: word, AgentID: jdoe, CreatedAt: created, Draft: memory.Draft{Content: word}}
			if word == "elsewhere" {
				row.AgentID = "acme:a:first"
			}
			if !yield(row, nil) {
				return
			}
		}
	}
	return importer.Import(w.Context(), w.Service, w.Caller, req)
}

func TestImport_DoesNotRestoreErasedFields(t *testing.T) {
	for _, c := range []struct {
		created string
		erase   []int
	}{{"", []int{0}}, {"", []int{1, 2}}, {"", []int{0, 1, 3}}, {"2025-01-01", []int{0, 1, 2, 3}}} {
		t.Run(fmt.Sprint("erase ", c.erase), func(t *testing.T) {
			w := servicetest.New(t)
			row := func(i int) importer.Row {
				return importer.Row{CreatedAt: c.created, Draft: memory.Draft{Content: fmt.Sprint("row", i), Tags: []string{"t"}}}
			}
			w.ImportRows(4, row)
			for _, i := range c.erase {
				id := w.CallTool("recall", obj{"query": fmt.Sprint("row", i)}).Results[0].ID
				w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r", "fields": []string{"content", "tags"}[i%2]})
			}
			entries := w.ExpectValidStore().Entries
			result, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: func(yield func(importer.Row, error) bool) {
				for i := 0; i < 4; i++ {
					r := row(i)
					r.AgentID, r.Location = jdoe, fmt.Sprint("line ", i)
					yield(r, nil)
				}
			}})
			isRejected := err != nil && strings.Contains(err.Error(), "option 'allow-erased'")
			if !isRejected {
				w.Expect("erased row count", len(c.erase), len(result.Erased))
			}
			w.Expect("entry count", entries, w.ExpectValidStore().Entries)
		})
	}
}

func TestImport_RejectsRowThatMayBeErased(t *testing.T) {
	const rejected = "refused"
	for _, c := range []struct {
		earlier       []string
		file, leftOut string
		imported      int
	}{
		{[]string{"alpha bravo secret"}, "alpha bravo secret", rejected, 0},
		{[]string{"alpha bravo", "alpha bravo secret"}, "alpha bravo secret", rejected, 0},
		{[]string{"alpha secret bravo"}, "first alpha secret bravo last", rejected, 0},
		{[]string{"alpha secret bravo"}, "alpha bravo secret", rejected, 0},
		{[]string{"alpha bravo", "secret alpha bravo"}, "secret alpha bravo", rejected, 0},
		{[]string{"alpha bravo", "secret alpha bravo"}, "secret alpha bravo delta", rejected, 0},
		{[]string{"alpha secret bravo"}, "alpha bravo elsewhere", "", 1},
		{[]string{"alpha secret bravo"}, "secret bravo alpha", rejected, 0},
		{[]string{"alpha bravo secret"}, "alpha bravo delta", rejected, 0},
		{[]string{"alpha bravo secret"}, "alpha bravo delta secret", rejected, 0},
		{[]string{"alpha bravo secret"}, "elsewhere alpha bravo secret delta", rejected, 0},
	} {
		t.Run(c.file, func(t *testing.T) {
			for _, created := range []string{"", "2025-06-01"} {
				w := servicetest.New(t)
				for _, file := range c.earlier {
					_, err := importWords(w, importer.ImportRequest{}, created, file)
					w.RequireNoError(err)
				}
				w.CallTool("redact_memory", obj{"memory_id": w.CallTool("recall", obj{"query": "secret"}).Results[0].ID, "reason": "request 14"})
				result, err := importWords(w, importer.ImportRequest{}, created, c.file)
				actual := strings.Join(result.Erased, " ")
				if err != nil && strings.Contains(err.Error(), "option 'allow-erased'") {
					actual = rejected
				}
				if actual != c.leftOut || result.Imported != c.imported {
					t.Errorf("%q after %q: %+v, %v", c.file, c.earlier, result, err)
				}
				w.ExpectHits("recall", obj{"query": "secret"})
				_, err = importWords(w, importer.ImportRequest{AllowErased: true}, created, "alpha bravo delta")
				w.RequireNoError(err)
				w.ExpectHits("recall", obj{"query": "delta"}, "delta/current")
			}
		})
	}
}

func TestImport_RejectsErasedRowInMultiAgentFile(t *testing.T) {
	w := servicetest.New(t)
	const file = "agent_id,content\nacme:crm:ann,Ann likes tea\nacme:crm:ann,Ann lives in Oslo\nacme:crm:jane,Jane Roe has diabetes\n"
	mustImport(w, "", file)
	w.EraseText("Jane Roe")
	_, err := importText(w, "", file, false)
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
	w.ExpectErased("Jane Roe")
}

func TestImport_RejectsErasedRowEqualToLaterVersion(t *testing.T) {
	w := servicetest.New(t)
	mustImport(w, jdoe, "content,confidence\nalpha,0.8\nJane Roe has diabetes,0.5\n")
	w.CallTool("update_memory", obj{"memory_id": w.CallTool("recall", obj{"query": "diabetes"}).Results[0].ID, "confidence": 0.9})
	const file = "content,confidence\nalpha,0.8\nJane Roe has diabetes,0.9\n"
	w.Expect("mustImport.Duplicates", 2, mustImport(w, jdoe, file).Duplicates)
	w.EraseText("Jane Roe")
	_, err := importText(w, jdoe, file, false)
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
	w.ExpectErased("Jane Roe")
}

func TestImport_RejectsErasedCitationAfterNewRow(t *testing.T) {
	w := servicetest.New(t)
	const header, old = "content,source_uri,quote\n", "The light was red,file:a,Jane Roe saw it\n"
	mustImport(w, jdoe, header+old)
	w.EraseText("Jane Roe")
	_, err := importText(w, jdoe, header+"The light was red,file:b,The camera shows it\n"+old, false)
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
	w.ExpectErased("Jane Roe")
}

func TestImport_AllowErasedUpdatesRowWithIntactContent(t *testing.T) {
	w := servicetest.New(t)
	const header = "content,source_uri,quote\n"
	mustImport(w, jdoe, header+"The light was red,file:a,Jane Roe saw it\n")
	w.EraseText("Jane Roe")
	result, err := importText(w, jdoe, header+"The light was red,file:b,The camera shows it\n", true)
	if err != nil || result.Imported+result.Updated != 1 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestImport_AllowErasedDoesNotRevertUpdate(t *testing.T) {
	w := servicetest.New(t)
	const header = "content,source_uri,quote\n"
	mustImport(w, jdoe, header+"Notice is 60 days,file:a,Jane Roe said so\nJane Roe has diabetes,,\n")
	w.CallTool("update_memory", obj{"memory_id": w.CallTool("recall", obj{"query": "days"}).Results[0].ID, "content": "Notice is 90 days"})
	w.EraseText("Jane Roe")
	const scrubbed = header + "Notice is 60 days,file:a,[removed] said so\nnew one,,\nnew two,,\n"
	_, err := importText(w, jdoe, scrubbed, false)
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
	_, err = importText(w, jdoe, scrubbed, true)
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{"query": "days"}, "Notice is 90 days/current")
}
