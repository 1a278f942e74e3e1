package erasure_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestErase_IgnoresCaseAndTypography(t *testing.T) {
	for stored, typed := range map[string]string{"ΝΙΚΟΣ": "Νικος", "YILMAZ": "Yılmaz", "STRAUSS": "Strauß", "O’Brien": "O'Brien",
		"O´Neil": "O`Neil", "Hans „Hansi“": `Hans "Hansi"`, "«Jojo»": "'Jojo'", "Smith\u2015Jones": "Smith-Jones",
		"İPEK": "ipek", "Grif\ufb01n": "Griffin", "Roe\u2011Hart": "roe-hart", "Ander\u00adson": "anderson"} {
		w := servicetest.New(t)
		w.Remember("The claimant is " + stored + " of Leeds.")
		if len(w.EraseMatching(typed)) == 0 {
			t.Errorf("erase --matching %s leaves %s", typed, stored)
		}
	}
}

func TestErase_KeepsOtherTenantsHoldReasons(t *testing.T) {
	w := servicetest.New(t)
	bound := func(tenant string) *servicetest.Harness {
		return w.NewInstance(func(c *service.Config) { c.Tenant = tenant })
	}
	acme, globex := bound("acme"), bound("globex")
	globex.SetHold("globex:merger:*", "Jane Roe v Globex")
	globex.ReleaseHold("globex:merger:*")
	acme.SetHold("acme:old:*", "Ann Poe v Acme")
	acme.ReleaseHold("acme:old:*")
	w.Expect("len(acme.EraseMatching)", 1, len(acme.EraseMatching("ann poe")))
	if done := acme.EraseMatching("jane roe"); len(done) > 0 {
		t.Errorf("acme's erase previewed %q and erased it by entry %d", done[0].Fragments[0].Text, done[0].Order.Seq)
	}
	w.Expect("len(globex.EraseMatching)", 1, len(globex.EraseMatching("jane roe")))
}

func TestErase_KeepsOnlyReasonOfActiveHold(t *testing.T) {
	w := servicetest.New(t)
	w.SetHold("acme:old:*", "Jane Roe v Acme")
	w.ReleaseHold("acme:old:*")
	w.SetHold("acme:other:*", "Jane Roe v Other")
	w.Expect("len(EraseMatching)", 2, len(w.EraseMatching("jane roe")))
	remaining := w.EraseMatching("jane roe")
	w.Expect("len(remaining)", 1, len(remaining))
	w.Expect("remaining[0].MemoryID", "acme:other:*", remaining[0].MemoryID)
	w.Expect("remaining[0].Held", true, remaining[0].Held)
}

func TestErase_SkipsFindingPreviewedAsHeld(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Jane Roe called.")
	w.SetHold(jdoe)
	find, shown := w.FindText("jane roe")
	w.ReleaseHold(jdoe)
	done, err := erasure.Erase(t.Context(), w.Service, w.Caller, find, shown, "request 14")
	w.RequireNoError(err)
	w.Expect("done", shown, done)
	w.ExpectHits("recall", obj{}, "Jane Roe called./current")
}

func TestErase_ReportsProgressWhenInterrupted(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(20, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("Jane Roe ", i)}}
	})
	find, found := w.FindText("Jane Roe")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	receipt, err := erasure.Erase(ctx, w.WithTruncatedAppend(10, func() error { cancel(); return ctx.Err() }).Service, w.Caller, find, found, "request 14")
	if _, remaining := w.FindText("Jane Roe"); len(receipt) != 20-len(remaining) {
		t.Errorf("%d erased, %d in the receipt (%v)", 20-len(remaining), len(receipt), err)
	}
}

func TestNamePatterns_NormalizeQuotes(t *testing.T) {
	for stored, typed := range map[string]string{"Kaʻiulani": "Ka'iulani", "ŉ Botha": "'n Botha", "O｀Neil": "O`Neil", "5′10″": `5'10"`} {
		t.Run(stored, func(t *testing.T) {
			if !(erasure.NamePatterns{names.Parse(typed)}).In(stored) {
				t.Errorf("%q does not find %q", typed, stored)
			}
		})
	}
}

func TestErase_RemovesAllFieldsWhenContentMatches(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Jane Roe has diabetes.", obj{"title": "Insulin", "tags": "insulin", "source_uri": "s3://chart", "quote": "started insulin"})
	done := w.EraseMatching("Jane Roe")
	w.Expect("done[0].Fields", []string{"content", "title", "tags", "source", "citation"}, done[0].Fields)
	w.ExpectErased("insulin")
	w.ExpectOmits("history.Raw", w.CallTool("history", obj{"memory_id": id}).Raw, "nsulin")
	head, err := w.Store.Head(t.Context(), jdoe)
	w.RequireNoError(err)
	w.Expect("head.Targets", []uint64(nil), head.Targets) // it covers all versions, so it lists no targets
}

func TestErase_RemovesOnlyMatchingVersionsUnlessWhole(t *testing.T) {
	for _, whole := range []bool{false, true} {
		w := servicetest.New(t)
		id := w.Remember("The general counsel is Ann Poe.")
		w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "The general counsel is Bo Lund.", "tags": "legal", "reason": "Ann Poe left"})
		find := erasure.Matching(erasure.NamePatterns{names.Parse("ann poe")}, whole)
		done, err := erasure.Erase(t.Context(), w.Service, w.Caller, find, w.FindMatches(find), "request 14")
		w.RequireNoError(err)
		w.ExpectErased("Ann Poe")
		w.ExpectValidStore()
		if whole {
			w.Expect("len(done)", 1, len(done))
			w.Expect("done[0].Versions", []int{1, 2}, done[0].Versions)
			w.Expect("done[0].Kept", []int(nil), done[0].Kept)
			w.NewInstance().ExpectHits("recall", obj{})
			continue
		}
		w.Expect("done[0].Versions", []int{1}, done[0].Versions)
		w.Expect("done[0].Kept", []int{2}, done[0].Kept)
		w.Expect("done[1].Versions", []int{2}, done[1].Versions)
		w.Expect("done[1].Fields", []string{"reason"}, done[1].Fields)
		w.Expect("NewInstance.ExpectHits.Results[0].Metadata.Tags", []string{"legal"}, w.NewInstance().ExpectHits("recall", obj{}, "The general counsel is Bo Lund./current").Results[0].Metadata.Tags)
		copied := w.NewEmpty()
		w.RequireNoError(w.CopyTo(copied, ""))
		copied.ExpectHits("recall", obj{}, "The general counsel is Bo Lund./current")
	}
}

func TestErase_DoesNotRestorePreviousVersion(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The general counsel is Ann Poe.")
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "The general counsel is Bo Lund."})
	w.EraseText("Bo Lund")
	w.ExpectHits("recall_current", obj{})
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-20"}, "The general counsel is Ann Poe./current")
}

func TestErase_KeepsVersionWrittenAfterPreview(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Jane Roe called.")
	find, shown := w.FindText("Jane Roe")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Jane Roe wrote."})
	done, err := erasure.Erase(t.Context(), w.Service, w.Caller, find, shown, "request 14")
	w.RequireNoError(err)
	w.Expect("done[0].Versions", []int{1}, done[0].Versions)
	w.Expect("done[0].Kept", []int{2}, done[0].Kept)
	w.ExpectHits("recall", obj{}, "Jane Roe wrote./current")
}

func TestNamePatterns_IgnoreAccentsAndDigitSeparators(t *testing.T) {
	for _, c := range []struct {
		stored, typed string
		found         bool
	}{
		{"José Núñez", "Jose Nunez", true}, {"Soren Lodz", "Søren Łódź", true}, {"Nguyễn", "nguyen", true},
		{"4111111111111111", "4111 1111 1111 1111", true}, {"4111-1111-1111-1111", "4111 1111 1111 1111", true},
		{"4111.1111 – 1111\u00a01111", "4111111111111111", true}, {"flat 12. 5 people", "flat 12.", true}, {"55-1234", "-1234", true},
		{"4111 1111 1111 1112", "4111 1111 1111 1111", false}, {"41, 11", "4111", false}, {"काम", "कम", false},
	} {
		t.Run(fmt.Sprintf("%.40v", c.stored), func(t *testing.T) {
			if actual := (erasure.NamePatterns{names.Parse(c.typed)}).In(c.stored); actual != c.found {
				t.Errorf("%q in %q: got %v", c.typed, c.stored, actual)
			}
		})
	}
}

func TestSubject_ReturnsFullVersionsAndHolds(t *testing.T) {
	w := servicetest.New(t)
	long := "Jane Roe " + strings.Repeat("😀", 9990)
	id := w.Remember(long, obj{"source_uri": "s3://chart", "quote": long})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "She has recovered."})
	w.Remember("Nothing to do with her.")
	w.CallTool("create_agent", obj{"agent_id": "acme:crm:jroe", "description": "Notes on Jane Roe"})
	hold := w.SetHold(matter, "Privileged")
	report, err := erasure.Subject(t.Context(), w.Service, w.Caller, erasure.SubjectRequest{SubjectQuery: matching("jane roe", "jroe")})
	w.RequireNoError(err)
	m := report.Memories[0]
	w.Expect("len(report.Memories)", 1, len(report.Memories))
	w.Expect("len(m.Versions)", 2, len(m.Versions))
	w.Expect("m.Naming", []int{1}, m.Naming)
	w.Expect("m.LegalHold", true, m.LegalHold)
	w.Expect("m.Versions[0].Content", long, m.Versions[0].Content)
	w.Expect("m.Versions[0].Metadata.Citation.Quote", long, m.Versions[0].Metadata.Citation.Quote)
	w.Expect("report.Remarks[0].Text", "Notes on Jane Roe", report.Remarks[0].Text)
	w.Expect("report.Holds[0].ID", hold, report.Holds[0].ID)
	w.Expect("report.Identifiers", []string{"acme:crm:jroe"}, report.Identifiers)
}

func TestErase_MatchesNameInTagOrURI(t *testing.T) {
	for _, test := range []struct {
		typed    string
		fields   servicetest.Object
		expected int
	}{
		{"Jane Roe", servicetest.Object{"tags": []string{"client:jane-roe"}}, 1},
		{"Jane Roe", servicetest.Object{"source_uri": "dms://4711/Jane_Roe.pdf"}, 1},
		{"Jane Roe", servicetest.Object{"source": "jane.roe@example.com"}, 1},
		{"José Roe-Hart", servicetest.Object{"source_uri": "dms://4711/Jos%C3%A9%20Roe-Hart.pdf"}, 1},
		{"Jane Roe", servicetest.Object{"title": "Ask Jane. Roe is away."}, 0},
		{"Jane Roe", servicetest.Object{"title": "Write to jane.roe@example.com today"}, 1},
		{"Jane Roe", servicetest.Object{"title": "The Jane\u2011Roe file, as Jane__Roe.pdf"}, 1},
		{"Jane Roe", servicetest.Object{"title": "5% is in dms://4711/Jane%20Roe.pdf"}, 1},
		{"José Roe-Hart", servicetest.Object{"title": "Filed as jose_roe_hart.pdf"}, 1},
		{"José Roe-Hart", servicetest.Object{"title": "Jose Roe Hart called"}, 1},
		{"4111 1111", servicetest.Object{"title": "Filed as card_4111_1111.pdf"}, 1},
		{"A-12", servicetest.Object{"title": "It is a 12 month lease"}, 0},
		{"j.roe@example.com", servicetest.Object{"title": "Write to j_roe@example.com"}, 0},
	} {
		t.Run(fmt.Sprintf("%.40v", test.typed), func(t *testing.T) {
			w := servicetest.New(t)
			w.Remember("See the file.", test.fields)
			if actual := len(w.EraseMatching(test.typed)); actual != test.expected {
				t.Errorf("erase --matching %s in %v found %d, expected %d", test.typed, test.fields, actual, test.expected)
			}
		})
	}
}
