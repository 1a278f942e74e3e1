package conflict

import (
	stdcmp "cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

var now = time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC)

// agent is one indexed ledger with the models to use.
type agent struct {
	*testing.T
	*search.Index
	Models
	kind string
}

func newAgent(t *testing.T, texts ...string) *agent {
	a := &agent{T: t, Index: search.NewIndex(view.New("a")), kind: "fact"}
	for _, text := range texts {
		a.remember(text)
	}
	return a
}

func (a *agent) apply(e *ledger.Entry) {
	e.Agent, e.At = a.View.Agent, now
	e.Seal(a.View.Head)
	if err := a.View.Apply(e); err != nil {
		a.Fatal(err)
	}
}

func (a *agent) remember(text string) *Statement {
	s := &Statement{Agent: a.View.Agent, ID: fmt.Sprint(a.View.Len())}
	s.Fields = memory.Fields{Content: text, Type: a.kind, ValidFrom: memory.Always, ValidTo: memory.Forever}
	a.apply(s.Entry(ledger.Remember, s.ID, 1))
	return s
}

// findConflicts stores text and returns the indexes of the versions that conflict with it.
func (a *agent) findConflicts(text string) (versions []int) {
	read := func(onResult func([]*search.Index) error) error { return onResult([]*search.Index{a.Index}) }
	finder := &Finder{Models: a.Models, Read: read, Now: func() memory.Instant { return memory.At(now, 0) }}
	err := finder.Find(a.remember(text), func(advice Result) {
		versions = nil
		for _, hit := range advice.Conflicts {
			versions = append(versions, hit.Version)
		}
	})
	if err != nil {
		a.Fatal(err)
	}
	return versions
}

func (a *agent) expectConflicts(text string, expected ...int) {
	a.Helper()
	if diff := cmp.Diff(expected, a.findConflicts(text)); diff != "" {
		a.Errorf("the conflicts of %q (-want +got):\n%s", text, diff)
	}
}

// fakeSimilarities returns a model that looks up each text in of, and returns fallback for any other.
func fakeSimilarities(fallback float32, of map[string]float32) func(string, []string) []float32 {
	return func(_ string, others []string) (all []float32) {
		for _, text := range others {
			all = append(all, stdcmp.Or(of[text], fallback))
		}
		return all
	}
}

func TestFind_LexicalConflicts(t *testing.T) {
	for _, c := range []struct {
		old, text string
		want      bool
	}{
		{"Matter 4711 has a 60-day notice period.", "Matter 4711 has a 90-day notice period.", true},
		{"Matter 4711 has a 60-day notice period.", "Matter 4712 has a 90-day notice period.", false},
		{"Invoice INV-2026-0042 is due on 5 March.", "Invoice INV-2026-0042 is due on 9 April.", true},
		{"Invoice INV-2026-0042 is paid.", "Invoice INV-2026-0043 is not paid.", false},
		{"Dana's return flight is BA117.", "Dana's return flight is BA118.", true},
		{"Plan A costs $10 a month.", "Plan B costs $20 a month.", false},
		{"The price of apples is $2 a kilo.", "The price of apples is $3 a kilo.", true},
		{"The price of apples is $2 a kilo.", "The price of pears is $3 a kilo.", false},
		{"The price of apples is $2 a kilo.", "The price of pears is $2 a kilo.", false},
		{"Takes metformin 500mg at night.", "Takes metformin 500 mg at night.", false},
		{"Takes metformin 500mg at night.", "Takes metformin 850 mg at night.", true},
		{"The chair of the board is Roth.", "The chair of the board is Okafor.", true},
		{"Der Mieter hat die Kaution bezahlt.", "Der Mieter hat die Kaution nicht bezahlt.", true},
		{"Le client a signé le contrat.", "Le client n'a pas signé le contrat.", true},
		{"El cliente firmó el contrato.", "El cliente no firmó el contrato.", true},
		{"Клиент подписал договор.", "Клиент не подписал договор.", true},
		{"客户同意这份合同。", "客户不同意这份合同。", true},
		{"The term is 2 years under the Halden agreement.", "The term is 3 years under the Ashby agreement.", false},
		{"The term is 2 years under the Halden agreement.", "The term is 3 years under the Halden contract.", true},
		{"The term is 2 years under the Halden agreement.", "The term is 3 years under the agreement.", true},
		{"Halden MSA: either party may terminate for breach.", "Ashby MSA: either party may terminate for breach.", false},
		{"Notice is 30 days in the lease with Roth & Sons.", "Notice is 60 days in the lease with Okafor.", false},
		{"Die Frist ist 30 Tage im Vertrag mit Roth.", "Die Frist ist 60 Tage im Vertrag mit Okafor.", false},
		{"The Halden contract was signed by Roth.", "The Halden contract was signed by Okafor.", true},
		{"Dana works in the London office.", "Dana works in the Paris office.", true},
		{"Roth has signed the consent form.", "Okafor has not signed the consent form.", false},
		{"The rent is $900.", "The rent is $950.", true},
		{"The balance is $500.", "The balance is -$500.", true},
		{"The hearing is on 5 March 2026.", "The hearing is on 2026-05-03.", true},
		{"The deal is worth £2m.", "The deal is worth 2 million pounds.", false},
		{"Section 4(a) sets a fee of $10.", "Section 4(i) sets a fee of $20.", false},
		{"العميل وقع العقد", "العميل لم يوقع العقد", true},
		{"고객은 계약에 동의한다.", "고객은 계약에 동의하지 않는다.", true},
		{"Roth signed the consent form.", "Okafor never signed the consent form.", false},
		{"Takes metformin 1 g daily.", "Takes metformin 1000 mg daily.", false},
		{"Takes metformin 1 g daily.", "Takes metformin 100 mg daily.", true},
		{"Takes metformin 1 g daily.", "Takes metformin 1000 mg daily with food.", false},
		{"Dana prefers tea in the morning.", "Dana now prefers coffee in the morning.", true},
		{"Dana offered to help Li with the food drive.", "Li thanked Dana for her offer of help with the food drive.", false},
		{"4.1 The notice period is 60 days.", "4.1 The notice period is 90 days.", true},
		{"4.1 The notice period is 60 days.", "7.2 The notice period is 90 days.", false},
		{"Order 5 has shipped to Leeds.", "Order No. 5 has shipped to Leeds.", false},
	} {
		if got := newAgent(t, c.old).findConflicts(c.text); len(got) > 0 != c.want {
			t.Errorf("%q after %q: got %v", c.text, c.old, got)
		}
	}
}

func recordAndContradict(seen *[][2]string) func([][2]string) []float32 {
	return func(pairs [][2]string) []float32 {
		*seen = append(*seen, pairs...)
		return slices.Repeat([]float32{1}, len(pairs))
	}
}

func classifyAsConsistent(pairs [][2]string) []float32 { return make([]float32, len(pairs)) }

func newAlwaysPositiveModels() Models {
	return Models{Similarities: fakeSimilarities(0.9, nil), Classify: recordAndContradict(new([][2]string))}
}

func TestFind_ReportsMovedEventButNotRepeatedEvent(t *testing.T) {
	a := newAgent(t)
	a.kind, a.Models = "event", newAlwaysPositiveModels()
	a.expectConflicts("Paid $500 on 3 March 2026.")
	a.expectConflicts("Paid $500 on 3 April 2026.")
	a.expectConflicts("The hearing is on 5 June 2027.")
	a.expectConflicts("The hearing is on 9 July 2027.", 2)
}

func TestFind_IgnoresRowsOfPriceList(t *testing.T) {
	fruit := []string{"apples", "pears", "plums", "blood oranges", "figs", "limes", "red grapes", "kiwis", "melons", "cherries"}
	for _, line := range []func(n int) string{
		func(n int) string { return fmt.Sprintf("SKU-%d costs $%d per unit.", 100+n, 5+n) },
		func(n int) string { return fmt.Sprintf("The price of item %d is %d euros.", n+1, 5+n) },
		func(n int) string { return fmt.Sprintf("Widget %c costs %d.50 per unit.", 'A'+n, 5+n) },
		func(n int) string { return fmt.Sprintf("A box of %s costs £%d.", fruit[n], 5+n/2) },
		func(n int) string { return fmt.Sprintf("%s: $%d", fruit[n], 5+n) },
	} {
		a := newAgent(t)
		a.Models = newAlwaysPositiveModels()
		for n := range fruit {
			a.expectConflicts(line(n))
		}
	}
}

func TestFind_DoesNotClassifyReformattedStatement(t *testing.T) {
	for pair, expected := range map[[2]string][]int{
		{"The rent is 1.500,00 €.", "The rent is €1500."}:                     nil,
		{"The hearing is on 5th March 2026.", "The hearing is on 2026-03-05"}: nil,
		{"Roth owes Okafor $50.", "Okafor owes Roth $50."}:                    {0},
		{"Treat if the level is > 5.", "Treat if the level is < 5."}:          {0},
	} {
		a := newAgent(t, pair[0])
		a.Models = newAlwaysPositiveModels()
		a.expectConflicts(pair[1], expected...)
	}
}

func TestFind_ReportsOrClassifiesMostSimilarCandidate(t *testing.T) {
	const text = "Okafor now runs Halden."
	stored := []string{"The head of Halden is Roth.", "Li visited Halden.", "The head of Ashby is Li."}
	near := fakeSimilarities(0.6, map[string]float32{stored[0]: 0.7})
	var seen [][2]string
	for _, c := range []struct {
		judge func([][2]string) []float32
		want  []int
	}{{nil, []int{0, 1}}, {recordAndContradict(&seen), []int{0}}, {classifyAsConsistent, nil}} {
		a := newAgent(t, stored...)
		a.Models = Models{Similarities: near, Classify: c.judge}
		a.expectConflicts(text, c.want...)
	}
	if diff := cmp.Diff([][2]string{{stored[0], text}}, seen); diff != "" {
		t.Errorf("the judge saw (-want +got):\n%s", diff)
	}
}

func TestFind_RequiresMoreThanSimilarity(t *testing.T) {
	a := newAgent(t, "Halden pays its invoices late.")
	a.Similarities = fakeSimilarities(0.9, nil)
	a.expectConflicts("Halden asked for a copy of its invoices.")
}

func TestFind_SkipsModelsForHeadingsClausesAndFrequentNames(t *testing.T) {
	a := newAgent(t, "Dana likes hiking.", "Dana has a cat.", "Dana rang on Monday.", "The deposit is held by Roth.")
	a.Models = newAlwaysPositiveModels()
	for _, text := range []string{"Dana prefers green tea.", "Dana went hiking and rang.", "DEPOSIT", "4.1 Okafor returns any deposit.", "Whoever holds the deposit must:"} {
		a.expectConflicts(text)
	}
}

func TestFind_IgnoresClausesThatShareOnlyContractName(t *testing.T) {
	const law, term = "Ashby contract: the law has been English since 1990.", "Ashby contract: it ends after 2 weeks."
	a := newAgent(t, law, term, "Halden contract: notice takes 1 month.")
	a.Similarities = fakeSimilarities(0.9, map[string]float32{law: 0.65, term: 0.8})
	a.expectConflicts("Ashby contract: notice takes 12 months.", 1)
}

func TestFind_OmitsMemoryErasedDuringClassification(t *testing.T) {
	a := newAgent(t, "The fee is $10.")
	a.Classify = func([][2]string) []float32 {
		a.apply(&ledger.Entry{Header: ledger.Header{Action: ledger.Redact, MemoryID: "0", Erases: ledger.Content.Set()}})
		return []float32{1}
	}
	a.expectConflicts("The fee is $10 no longer.")
	if a.View.IsVisible(0) {
		t.Error("the judge never sat")
	}
}

func TestFind_SkipsEnglishClassifierForOtherLanguages(t *testing.T) {
	a := newAgent(t, "Der Mieter hat die Kaution bezahlt.")
	a.IsClassifierEnglishOnly, a.Classify = true, classifyAsConsistent
	a.expectConflicts("Der Mieter hat die Kaution nicht bezahlt.", 0)
}

// A text that caused a panic would break conflict detection for every later write.
func TestFind_AcceptsRandomSymbols(t *testing.T) {
	signs := strings.Split(`0|1|5|12|500|2026|.|,|-|/|(|)| | | |$|%|g|mg|March|A|no|is|IT|ü|年|½|\n|🙂|`+"\xff", "|")
	r, a := rand.New(rand.NewPCG(3, 4)), newAgent(t)
	a.Models = newAlwaysPositiveModels()
	for range 2000 {
		text := ""
		for range 1 + r.IntN(9) {
			text += signs[r.IntN(len(signs))]
		}
		if got := a.findConflicts(text); len(got) > maxConflicts {
			t.Fatalf("%q got %v", text, got)
		}
	}
}
