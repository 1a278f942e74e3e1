package importer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func mustRunImport(w *servicetest.Harness, line, text string) importer.ImportResult {
	w.Helper()
	result, err := runImport(w, line, text)
	w.RequireNoError(err)
	return result
}

// checkNoChange fails if importing text appends an entry.
func checkNoChange(w *servicetest.Harness, line, text string) {
	w.Helper()
	before := w.ExpectValidStore().Entries
	if result := mustRunImport(w, line, text); w.ExpectValidStore().Entries != before {
		w.Errorf("the import appended entries: %+v", result)
	}
}

func TestImport_MergesRowWithStoredMemory(t *testing.T) {
	const due, later = "2031-03-04" + endOfDay, "2031-04-01" + endOfDay
	for name, test := range map[string]struct {
		first      string
		update     obj
		path, next string
		expected   currentMemory
	}{
		"new text keeps done and tags": {
			"id,content,due\n1,File return,2031-03-04", obj{"done": true, "tags": []string{"vat"}},
			"a.csv", "id,content,due\n1,File the return,2031-03-04",
			currentMemory{Content: "File the return", DueAt: due, Done: true, Tags: []string{"vat"}},
		},
		"unchanged cells undo no update": {
			"id,content,due,done,tags\n1,File return,2031-03-04,no,tax", obj{"done": true, "due_at": "2031-04-01", "tags": []string{"vat"}},
			"a.csv", "id,content,due,done,tags\n1,File the return,2031-03-04,no,tax",
			currentMemory{Content: "File the return", DueAt: later, Done: true, Tags: []string{"vat"}},
		},
		"changed cells apply": {
			"id,content,due,tags\n1,File return,2031-03-04,tax", obj{"tags": []string{"tax", "vat"}},
			"a.csv", "id,content,due,tags\n1,File return,2031-04-01,urgent",
			currentMemory{Content: "File return", DueAt: later, Tags: []string{"urgent", "vat"}},
		},
		"another file without the columns clears nothing": {
			"id,content,due,done,tags\n1,File return,2031-03-04,yes,tax", nil,
			"--replace b.csv", "id,content\n1,File the return",
			currentMemory{Content: "File the return", DueAt: due, Done: true, Tags: []string{"tax"}},
		},
		"emptied cells clear what an import set": {
			"id,content,due,done,tags\n1,File return,2031-03-04,yes,tax", nil,
			"b.csv", "id,content,due,done,tags\n1,File return,no deadline,,",
			currentMemory{Content: "File return"},
		},
		"a row without an id follows its file": {
			"content,due,done\nFile return,2031-03-04,yes", nil,
			"a.csv", "content,due\nFile return,2031-03-04",
			currentMemory{Content: "File return", DueAt: due},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			mustRunImport(w, "a.csv", test.first)
			if test.update != nil {
				test.update["memory_id"] = findMemoryID(w, "return")
				w.SetDate("2026-01-11").CallTool("update_memory", test.update)
				checkNoChange(w, "a.csv", test.first)
			}
			mustRunImport(w.SetDate("2026-01-12"), test.path, test.next)
			checkCurrentMemories(w, test.expected)
			checkNoChange(w, test.path, test.next)
		})
	}
}

func TestImport_KeepsEndThatWasSetInStore(t *testing.T) {
	w := servicetest.New(t)
	mustRunImport(w, "a.csv", "id,content\n1,The rate is 300")
	w.CallTool("update_memory", obj{"memory_id": findMemoryID(w, "rate"), "valid_to": "2026-01-11"})
	mustRunImport(w.SetDate("2026-01-15"), "a.csv", "id,content\n1,The rate is 300.")
	checkCurrentMemories(w)
}

func inZone(w *servicetest.Harness, offsetHours float64) *servicetest.Harness {
	return w.NewInstance(func(c *service.Config) { c.Rules.Zone = time.FixedZone("", int(offsetHours*3600)) })
}

func TestImport_MovesNoDateInAnotherTimeZone(t *testing.T) {
	for name, text := range map[string]string{
		"deadline":             "content,due\nFile,2031-03-04\nServe,2031-03-04 09:30",
		"validity":             "id,content,valid_from,valid_to\n1,Rate,2025-01-01,2031-03-04",
		"citation":             "content,source_uri,captured_at\nRate,dms://1,2025-01-01",
		"dates of recording":   "content,date\nCalled,2025-03-04\nCalled,2025-03-05",
		"times of recording":   "content,date\nCalled,2025-03-04 08:00\nMet,2025-03-04 20:00",
		"versions of a memory": "id,content,updated_at\n1,Rate 300,2025-03-04 08:00\n1,Rate 350,2025-03-04 09:00",
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			mustRunImport(inZone(w, 1), "a.csv", text)
			for _, offsetHours := range []float64{-8, 0, 5.5, 13} {
				checkNoChange(inZone(w, offsetHours), "a.csv", text)
			}
		})
	}
}

func TestImport_AppliesEditedDateInAnotherTimeZone(t *testing.T) {
	w := servicetest.New(t)
	mustRunImport(w, "a.csv", "id,content,due\n1,File,2031-03-04 09:00\n2,Serve,2031-03-04 09:00\n3,Pay,2031-03-04T09:00:00Z")
	mustRunImport(inZone(w, -5), "a.csv", "id,content,due\n1,File,2031-03-04 09:00\n2,Serve,2031-03-04 10:00\n3,Pay,2031-03-04T09:00:00-05:00")
	checkCurrentMemories(w,
		currentMemory{Content: "File", DueAt: "2031-03-04T09:00:00Z"},
		currentMemory{Content: "Pay", DueAt: "2031-03-04T09:00:00-05:00"},
		currentMemory{Content: "Serve", DueAt: "2031-03-04T10:00:00-05:00"})
}

func TestImport_TellsSecondEventFromTimeZoneChange(t *testing.T) {
	const doses = "content,date\nTook the pill,2025-03-04 08:00\nTook the pill,2025-03-04 09:00"
	for name, line := range map[string]string{"same file": "a.csv", "same file with --add": "--add a.csv", "standard input": "-"} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			mustRunImport(inZone(w, 1), line, doses)
			for _, offsetHours := range []float64{-8, 0, 2, 5.5} {
				checkNoChange(inZone(w, offsetHours), line, doses)
			}
			if diff := cmp.Diff(1, mustRunImport(inZone(w, -8), line, doses+"\nTook the pill,2025-03-04 20:00").Imported); diff != "" {
				t.Errorf("imported (-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestImport_AppliesEditedTimeOfRecording(t *testing.T) {
	const unchanged = "content,date\nMet,2025-03-03 08:00\n"
	w := servicetest.New(t)
	mustRunImport(w, "a.csv", unchanged+"Called,2025-03-04 08:00")
	mustRunImport(w, "a.csv", unchanged+"Called,2025-03-04 09:00")
	var recorded []string
	for _, hit := range w.CallTool("recall_current", obj{"query": "called"}).Results {
		recorded = append(recorded, hit.Metadata.CreatedAt)
	}
	if diff := cmp.Diff([]string{"2025-03-04T09:00:00Z"}, recorded); diff != "" {
		t.Errorf("created_at (-expected +actual):\n%s", diff)
	}
}

func TestImport_ChangedRowReplacesContentThatResumesAfterPause(t *testing.T) {
	w := servicetest.New(t)
	mustRunImport(w, "a.csv", "id,content\n1,Apixaban 5 mg")
	w.SetDate("2026-01-11").CallTool("update_memory", obj{
		"memory_id": findMemoryID(w, "apixaban"), "content": "Held", "valid_from": "2026-02-01", "valid_to": "2026-02-05", "later_periods": "keep",
	})
	mustRunImport(w.SetDate("2026-01-15"), "a.csv", "id,content\n1,Apixaban 10 mg")
	checkNoChange(w.SetDate("2026-01-16"), "a.csv", "id,content\n1,Apixaban 10 mg")
	for day, expected := range map[string]string{
		"2026-01-14": "Apixaban 5 mg/superseded", "2026-01-31": "Apixaban 10 mg/current",
		"2026-02-05": "Held/upcoming", "2026-02-06": "Apixaban 10 mg/upcoming",
	} {
		w.ExpectHits("recall_current", obj{"valid_at": day}, expected)
	}
}

// copyWithoutCreatedOffset returns a harness with the ledger of w, as a release that stored no created_offset wrote it.
func copyWithoutCreatedOffset(w *servicetest.Harness) *servicetest.Harness {
	var entries []*ledger.Entry
	var head ledger.Position
	for e, err := range w.Store.Read(w.Context(), jdoe, 0, 0) {
		w.RequireNoError(err)
		e.CreatedOffset = ledger.Offset{}
		e.Seal(head)
		entries, head = append(entries, e), e.Position()
	}
	copied := w.NewEmpty()
	w.RequireNoError(copied.Store.Append(w.Context(), slices.Values(entries)))
	return copied
}

func TestImport_InfersTimeZoneWithoutStoredOffset(t *testing.T) {
	const morning, evening = "content,date\nTook the pill,2025-03-04 08:00", "content,date\nTook the pill,2025-03-04 20:00"
	w := servicetest.New(t)
	mustRunImport(w, "morning.csv", morning)
	w = copyWithoutCreatedOffset(w)
	checkNoChange(inZone(w, -8), "morning.csv", morning)
	checkImportFails(w, "--add", "evening.csv", evening)
	if diff := cmp.Diff(1, mustRunImport(w, "--add evening.csv", evening).Imported); diff != "" {
		t.Errorf("imported (-expected +actual):\n%s", diff)
	}
}
