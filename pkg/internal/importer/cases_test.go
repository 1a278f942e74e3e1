package importer_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse"
)

// currentMemory has the fields of a current memory that these tests compare. Created is empty if the source gave no date.
type currentMemory struct {
	Content, Created, DueAt string
	Tags                    []string
	Done                    bool
}

func checkCurrentMemories(w *servicetest.Harness, expected ...currentMemory) {
	w.Helper()
	var actual []currentMemory
	for _, hit := range w.CallTool("recall_current", obj{"query": "*", "limit": 100}).Results {
		m := currentMemory{Content: hit.Content, DueAt: hit.Metadata.DueAt, Tags: hit.Metadata.Tags, Done: hit.Metadata.Done}
		if !strings.HasPrefix(hit.Metadata.CreatedAt, w.Now.Format("2006-01")) {
			m.Created = hit.Metadata.CreatedAt
		}
		actual = append(actual, m)
	}
	slices.SortFunc(actual, func(a, b currentMemory) int {
		return strings.Compare(a.Content+a.Created+a.DueAt, b.Content+b.Created+b.DueAt)
	})
	if diff := cmp.Diff(expected, actual, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		w.Errorf("current memories (-expected +actual):\n%s", diff)
	}
}

const endOfDay = "T23:59:59.999999Z"

func TestImport_StoresSampleFiles(t *testing.T) {
	okfMemories := []currentMemory{
		{Content: "The notice period is 90 days.\n\n---\n\nIt runs from delivery.", Created: "2025-06-01T09:30:00Z", Tags: []string{"lease"}},
		{Content: "We bill monthly.", Created: "2025-03-04T16:20:00Z"},
	}
	for name, test := range map[string]struct {
		expected []currentMemory
		ignored  []string
	}{
		"deadline-column.csv": {expected: []currentMemory{{Content: "File the annual return", DueAt: "2031-03-04" + endOfDay}}},
		"deadline-table.md": {expected: []currentMemory{
			{Content: "What: Comments on the draft rule close", DueAt: "2031-03-04" + endOfDay},
			{Content: "What: Register with the authority", DueAt: "2024-11-18" + endOfDay},
		}},
		"due-time.csv": {expected: []currentMemory{{Content: "Hand in the bundle", DueAt: "2031-03-04T09:30:00Z"}}},
		"dated-log.md": {expected: []currentMemory{
			{Content: "Billing system chosen", Created: "2025-03-04T16:20:00Z"},
			{Content: "We bill monthly from now on.", Created: "2025-03-04T16:20:00Z"},
			{Content: "Weekly runs took too long.", Created: "2025-03-04T16:20:00Z"},
		}},
		"sparse-column.csv": {expected: []currentMemory{
			{Content: "Book the interpreter (Note: for Tuesday)"}, {Content: "Send the engagement letter (Client: Alder Ltd)"},
		}},
		"free-text-status.md": {expected: []currentMemory{
			{Content: "Task: Publish the notice; Status: ✅ live (since May)"}, {Content: "Task: Renew the lease; Status: ⚠️ URGENT"},
		}},
		"memory.md": {expected: []currentMemory{
			{Content: "Renewal talks have begun.\n\n## Open points\n\nThe rent.", Created: "2025-07-01T12:00:00Z"},
			{Content: "The notice period is 90 days.\n\n### Exceptions\n- None for renewals", Created: "2025-06-01T09:30:00Z", Tags: []string{"lease", "halden"}},
		}},
		"okf":          {expected: okfMemories, ignored: []string{"the OKF export's files outside memories/", "index.md"}},
		"okf/memories": {expected: okfMemories, ignored: []string{"index.md"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			for range 2 {
				path := "testdata/cases/" + name
				file := &parse.File{Options: parse.Options{Name: name, Path: path}}
				rows := file.DirectoryRows(os.DirFS(path))
				if text, err := os.ReadFile(path); err == nil {
					rows = file.Rows(strings.NewReader(string(text)))
				}
				result, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: rows, AgentID: jdoe})
				w.RequireNoError(err)
				checkCurrentMemories(w, test.expected...)
				if diff := cmp.Diff(test.ignored, file.Ignored(), cmpopts.SortSlices(strings.Compare)); diff != "" {
					t.Errorf("ignored (-expected +actual):\n%s", diff)
				}
				if result.Updated+result.Retracted > 0 {
					t.Errorf("the import changed stored memories: %+v", result)
				}
			}
		})
	}
}

func TestImport_UpdatesTextThatEarlierReleaseStored(t *testing.T) {
	for name, test := range map[string]struct {
		file, storedText, text string
		expected               currentMemory
	}{
		"deadline column": {"a.csv", "File (Filing deadline: 2031-03-04; Client: Alder)", "content,Filing deadline,Client\nFile,2031-03-04,Alder\n",
			currentMemory{Content: "File (Client: Alder)", DueAt: "2031-03-04" + endOfDay}},
		"due time": {"a.csv", "File (Due Time: 09:30)", "content,Due,Due Time\nFile,2031-03-04,09:30\n",
			currentMemory{Content: "File", DueAt: "2031-03-04T09:30:00Z"}},
		"deadline table": {"a.md", "Date: 2031-03-04; What: File", "# Deadlines\n|Date|What|\n|-|-|\n|2031-03-04|File|\n",
			currentMemory{Content: "What: File", DueAt: "2031-03-04" + endOfDay}},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			stored := "- " + test.storedText
			if strings.HasSuffix(test.file, ".csv") {
				stored = "content\n\"" + test.storedText + "\"\n"
			}
			mustRunImport(w, test.file, stored)
			if result := mustRunImport(w, test.file, test.text); result.Updated != 1 || result.Imported != 0 {
				t.Errorf("result = %+v, expected one update", result)
			}
			checkCurrentMemories(w, test.expected)
		})
	}
}

func TestImport_RefusesDateSerial(t *testing.T) {
	for _, column := range []string{"Filing deadline", "Date added"} {
		t.Run(column, func(t *testing.T) {
			checkImportFails(servicetest.New(t), `"45793" is not a date`, "a.csv", "content,"+column+"\nFile,45793\n")
		})
	}
}

func TestImport_RefusesTagThatMayHaveBeenErased(t *testing.T) {
	w := servicetest.New(t)
	mustRunImport(w, "a.csv", "content\nHas diabetes\nTags: jane-roe\n")
	w.EraseText("jane-roe")
	checkImportFails(w, "--allow-erased", "a.csv", "content,tags\nHas diabetes,jane-roe\n")
}

func TestImport_RefusesMetadataThatMayHaveBeenErased(t *testing.T) {
	export := func(metadata string) string {
		return `[{"id":"53fbd085-7779-4129-0001","memory":"Jane Roe called","user_id":"u","created_at":"2025-01-01T00:00:00Z"},` +
			`{"id":"53fbd085-7779-4129-0002","memory":"Has diabetes","user_id":"u","created_at":"2025-01-01T00:00:00Z","metadata":` + metadata + `}]`
	}
	w := servicetest.New(t)
	mustRunImport(w, "mem0.json", export("null"))
	w.EraseText("Jane Roe")
	checkImportFails(w, "--allow-erased", "mem0.json", export(`{"patient":"Jane Roe"}`))
	checkImportFails(w, "--allow-erased", "mem0.json", export(`{"patients":["Jane Roe"]}`))
	checkNoChange(w, "mem0.json", export("null"))
}
