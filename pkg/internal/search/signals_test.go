package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func citing(source string, texts ...string) (all []memory.Fields) {
	for _, text := range texts {
		all = append(all, memory.Fields{Content: text, Citation: &memory.Citation{SourceURI: source}})
	}
	return all
}

func notes(texts ...string) (all []memory.Fields) {
	for _, text := range texts {
		all = append(all, memory.Fields{Content: text})
	}
	return all
}

func contracts(t *testing.T) *Index {
	return stored(t, slices.Concat(
		citing("dms://legal/Halden%20Supply.pdf", "This is made with the buyer.", "Either side may give notice in writing at any time."),
		citing("dms://legal/2291.pdf", "This is made with Okafor Freight.", "A side may end it on notice in writing."),
		citing("dms://legal/ashby_lease.pdf", "This is made with the tenant.", "Notice, notice period."),
	)...)
}

func TestAQueryNamesADocumentAndItsOtherWordsChooseTheClause(t *testing.T) {
	expectRanked(t, contracts(t), asking("notice period in the halden contract", 1, 0), 1)
	expectRanked(t, contracts(t), asking("What is the notice period for Okafor?", 2, 0), 2, 3)
	expectRanked(t, contracts(t), asking("notice period", 1, 0), 5)
}

func TestAnAddressMakesNoMatchAndGoesWithItsCitation(t *testing.T) {
	x := contracts(t)
	expectRanked(t, x, asking("Halden", 10, 0))
	redact(t, x, 0, ledger.Citation)
	redact(t, x, 1, ledger.Citation)
	expectRanked(t, x, asking("notice period in the halden contract", 1, time.Hour), 5)
	for term := range x.terms {
		if strings.Contains(term, "halden") {
			t.Errorf("the term %q outlived its citation", term)
		}
	}
}

func TestANoteOnADocumentIsNotBuriedByIt(t *testing.T) {
	x := stored(t, slices.Concat(
		notes("Halden agreed to shorten the notice period."),
		citing("dms://halden.pdf", "Any notice is in writing.", "The period of payment is a month.", "A notice goes by post."),
	)...)
	expectRanked(t, x, asking("Halden notice period", 1, 0), 0)
}

func TestANameStillChoosesAmongTheNotesOfOneFile(t *testing.T) {
	x := stored(t, citing("file:///people.md", "Roth works in Leeds.", "Dana works in Oslo.", "Li works from home, and works late.")...)
	expectRanked(t, x, asking("Where does Dana work?", 1, 0), 1)
}

func TestTheSecondStepFollowsANameAndPadsNothing(t *testing.T) {
	x := stored(t, notes(
		"The Halden lease has Mara Quist as its landlord.",
		"Mara Quist has moved, and her new phone is 555 0101.",
		"Mara Quist sails.",
		"The phone of the landlord of the office is broken.",
		"A landlord rang on the phone.",
	)...)
	expectRanked(t, x, asking("phone of the Halden lease's landlord", 2, 0), 0, 1)
	expectRanked(t, x, asking("Halden lease", 10, 0), 0)
}

func TestCopiesAreOneHitOnEveryPage(t *testing.T) {
	const text = "The client prefers morning calls."
	all := notes("The client never takes calls on Fridays or during the school run.", "the client  prefers morning calls")
	all = append(all, slices.Repeat(notes(text), 200)...)
	all = append(all, citing("dms://a", text)...)
	all = append(all, memory.Fields{Content: text, ValidFrom: *day("2025-01-01")})
	x := stored(t, all...)
	for name, index := range map[string]*Index{"whole": x, "outline": outlineOf(t, x)} {
		q := asking("client calls", 10, 0)
		q.CollapseDuplicates = true
		var copies []int
		for _, hit := range found(index, q) {
			copies = append(copies, hit.Copies)
		}
		if diff := cmp.Diff([]int{0, 0, 0, 201}, slices.Sorted(slices.Values(copies))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		whole := ranked(index, q)
		for q.Limit = 1; q.Limit < len(whole); q.Limit++ {
			expectRanked(t, x, q, whole[:q.Limit]...)
		}
		q.Text, q.Limit = "*", 300
		if got := len(found(index, q)); got != len(all) {
			t.Errorf("%s: a listing has %d of %d", name, got, len(all))
		}
	}
}

func TestANameOfWhichTheHitsHaveOnlyAPartIsReported(t *testing.T) {
	x := together(t, "Maria Roth takes metformin.", "Alex Brook met Rita Pardo.", "Müller, Jürgen: takes aspirin.", "The period of notice is long.")
	for query, want := range map[string][]string{
		"Maria Lindqvist":                       {"Maria Lindqvist"},
		"What are Maria Lindqvist's medicines?": {"Maria Lindqvist"},
		"Is Alex Pardo here?":                   {"Alex Pardo"},
		"Show Maria Roth":                       nil,
		"Ask Maria":                             nil,
		"Maria, Rita and Alex":                  nil,
		"Juergen Mueller":                       nil,
		"Notice Period":                         nil,
	} {
		if diff := cmp.Diff(want, UnmatchedNames(query, found(x, asking(query, 10, 0)))); diff != "" {
			t.Errorf("%q (-want +got):\n%s", query, diff)
		}
	}
}

func TestYesterdayInManyLanguages(t *testing.T) {
	for query, texts := range map[string][2]string{
		"어제 결정":              {"결정: 중재를 사용", "결정: 소송을 사용"},
		"la décision d'hier": {"décision: arbitrage", "décision: procès"},
		"wczoraj decyzja":    {"decyzja: arbitraż", "decyzja: ugoda"},
		"dün karar":          {"karar: tahkim", "karar: dava"},
		"quyết định hôm qua": {"quyết định: trọng tài", "quyết định: kiện"},
		"قرار أمس":           {"قرار: التحكيم", "قرار: التقاضي"},
		"คำตัดสินเมื่อวาน": {"คำตัดสิน ก", "คำตัดสิน ข"},
		"我昨天的决定": {"决定: 仲裁", "决定: 诉讼"},
	} {
		x := together(t)
		for n, text := range texts {
			h := ledger.Header{Action: ledger.Remember, MemoryID: fmt.Sprint(n), Version: 1, MemoryType: "fact"}
			h.CreatedAt = occasionStart.AddDate(0, 0, n-1)
			apply(t, x, h, map[ledger.Field]string{ledger.Content: text})
		}
		x.View.Exists = true
		expectRanked(t, x, asking(query, 1, 0), 0)
	}
}

func TestAWordThatEveryMemoryHasFindsThemAllAndChoosesNone(t *testing.T) {
	var texts []string
	for n := range 50 {
		texts = append(texts, fmt.Sprint("The client sent letter ", 1000+n))
	}
	x := stored(t, notes(texts...)...)
	for _, query := range []string{"client", "client xylophone"} {
		if got := len(ranked(x, asking(query, 100, 0))); got != len(texts) {
			t.Errorf("%q found %d", query, got)
		}
	}
	expectRanked(t, x, asking("client 1007", 1, 0), 7)
}

func TestANameThatIsAlsoAFunctionWordCounts(t *testing.T) {
	x := stored(t, notes("May has the extension 4471.", "Will has the extension 4472.", "The extension of Roth, an extension.")...)
	expectRanked(t, x, asking("May's extension", 1, 0), 0)
	expectRanked(t, x, asking("Will's extension", 1, 0), 1)
	expectRanked(t, x, asking("What's the extension", 1, 0), 2)
}
