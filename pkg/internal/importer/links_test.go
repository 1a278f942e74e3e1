package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestImport_StoresBasedOnAsLinks(t *testing.T) {
	for _, line := range []string{"a.jsonl", "--source crm a.jsonl"} {
		t.Run(line, func(t *testing.T) {
			w := servicetest.New(t)
			served := w.RememberIn(sibling, "Served on 1 May")
			file := func(days int) string {
				return fmt.Sprintf(`{"id":"c","content":"Reply by July","based_on":["p",%q]}`+"\n"+`{"id":"p","content":"Notice is %d days"}`, served, days)
			}
			mustRunImport(w, line, file(60))
			hit := w.ExpectHits("recall", obj{"query": "July"}, "Reply by July/current").Results[0]
			if diff := cmp.Diff([]string{findMemoryID(w, "notice"), served}, hit.Metadata.BasedOn); diff != "" {
				t.Errorf("based_on (-expected +actual):\n%s", diff)
			}
			w.ExpectHits("recall_current", obj{"query": "*", "needs_review": true})
			checkNoChange(w, line, file(60))

			mustRunImport(w.SetDate("2026-01-12"), line, file(90))
			checkNoChange(w, line, file(90))
			w.ExpectHits("recall_current", obj{"query": "*", "needs_review": true}, "Reply by July/current")
		})
	}
}

func TestImport_RefusesInvalidBasedOn(t *testing.T) {
	for name, test := range map[string]struct{ text, message string }{
		"unknown id":           {`{"content":"a","based_on":["x"]}`, "--ignore based_on"},
		"another matter":       {`{"content":"a","based_on":["OTHER"]}`, "--ignore based_on"},
		"deleted row":          {`{"content":"a","based_on":["x"]}{"id":"x","content":"b","deleted":true}`, "--ignore based_on"},
		"cycle in the file":    {`{"id":"x","content":"a","based_on":["y"]}{"id":"y","content":"b","based_on":["x"]}`, "cycle"},
		"cycle with the store": {`{"id":"PREMISE","content":"Premise","based_on":["CONCLUSION"]}`, "cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			other, premise := w.RememberIn("acme:matter-9:u", "Secret"), w.Remember("Premise")
			conclusion := w.Remember("Conclusion", obj{"based_on": []string{premise}})
			checkImportFails(w, test.message, "a.jsonl", strings.NewReplacer("OTHER", other, "PREMISE", premise, "CONCLUSION", conclusion).Replace(test.text))
		})
	}
}

func TestImport_ReportsRecallHitWithMissingDependency(t *testing.T) {
	w := servicetest.New(t)
	result := mustRunImport(w, "a.jsonl", `{"id":"1","content":"Reply by July","principal":"p","metadata":{"based_on":["gone"]}}`)
	if diff := cmp.Diff([]string{"line 1"}, result.Unlinked); diff != "" {
		t.Errorf("unlinked (-expected +actual):\n%s", diff)
	}
	checkCurrentMemories(w, currentMemory{Content: "Reply by July"})
}
