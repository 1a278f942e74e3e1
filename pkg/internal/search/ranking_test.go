package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

var occasionStart = time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC)

// together returns the index of texts that were recorded on one occasion.
func together(t testing.TB, texts ...string) *Index {
	x := NewIndex(view.New("a"))
	for _, text := range texts {
		record(t, x, text, time.Time{})
	}
	return x
}

func record(t testing.TB, x *Index, text string, validTo time.Time) {
	e := &ledger.Entry{Header: ledger.Header{
		Agent: "a", At: occasionStart, Action: ledger.Remember, MemoryID: fmt.Sprint(x.View.Head.Seq), Version: 1, MemoryType: "fact", ValidTo: validTo,
	}}
	e.SetText(ledger.Content, text)
	e.Seal(x.View.Head)
	if err := x.View.Apply(e); err != nil {
		t.Fatal(err)
	}
}

func asking(text string, want int, after time.Duration) Query {
	return Query{Text: text, Zone: time.UTC, Limit: want, Now: memory.Forever, Selection: Selection{Known: memory.At(occasionStart.Add(after), 0)}}
}

func ranked(x *Index, q Query) (versions []int) {
	for _, hit := range found(x, q) {
		versions = append(versions, hit.Version)
	}
	return versions
}

func found(x *Index, q Query) (hits []Hit) {
	read := func(use func([]*Index) error) error { return use([]*Index{x}) }
	_ = Find(read, &q, func(_ []*Index, found []Hit) error {
		hits = found
		return nil
	})
	return hits
}

func generated(count int) []string {
	r := rand.New(rand.NewPCG(1, 2))
	zipf, texts := rand.NewZipf(r, 1.1, 10, 20_000), make([]string, count)
	for i := range texts {
		var words []string
		for range 8 + r.IntN(10) {
			words = append(words, fmt.Sprint("w", zipf.Uint64()))
		}
		texts[i] = strings.Join(words, " ")
	}
	return texts
}

func TestEveryPageIsCutFromOneOrder(t *testing.T) {
	x := together(t, generated(3000)...)
	for _, reranker := range []Reranker{nil, func(_ string, passages []string) (logits []float32) {
		for _, p := range passages {
			logits = append(logits, float32(len(p)%40-20))
		}
		return logits
	}} {
		q := asking("w0 w3 w17", 3000, 0)
		q.Reranker = reranker
		whole := ranked(x, q)
		for _, q.Limit = range []int{1, 11, refined, refined + 1, 101, 500} {
			if got := ranked(x, q); !slices.Equal(got, whole[:q.Limit]) {
				t.Fatalf("the first %d are %v, but of all they are %v", q.Limit, got, whole[:q.Limit])
			}
		}
	}
}

func TestNeighboursReorderMatchesButMakeNone(t *testing.T) {
	x := together(t, "Where is the Halden hearing?", "The hearing is in Geneva.", "Lunch was late.", "Rain.", "Snow.", "The hearing is in Boston.")
	if got := ranked(x, asking("Halden hearing", 10, 0)); !slices.Equal(got, []int{0, 1, 5}) {
		t.Fatalf("got %v", got)
	}
}

// opinion is a semantic index with fixed similarities.
type opinion struct {
	similarities []float32
	focus        string
}

func (o *opinion) Embed(focus string)                      { o.focus = focus }
func (o *opinion) Similarities(string, []string) []float32 { return nil }
func (o *opinion) Fetch(gap Gap) Vectors                   { return Vectors{Through: gap.Through} }
func (o *opinion) Compare(_ *Index, out []float32)         { copy(out, o.similarities) }

func TestAnExactNumberBeatsACloserMeaning(t *testing.T) {
	q := asking("invoice INV-2026-0042", 10, 0)
	q.Semantic = &opinion{similarities: []float32{0.8, 0.95, 0.4, 0.1}}
	x := together(t, "Invoice INV-2026-0042 is due.", "Invoice INV-2026-0024 is due.", "A bill came.", "Rain.")
	if got := ranked(x, q); !slices.Equal(got, []int{0, 1, 2}) {
		t.Fatalf("got %v", got)
	}
}

func TestACommonNameIsLeftOutOfTheFocusUnlessItIsAll(t *testing.T) {
	x := together(t, slices.Repeat([]string{"Halden called."}, commonCount)...)
	for text, want := range map[string]string{"What are Halden's fees?": "What are fees?", "Who is Halden?": "Who is Halden?"} {
		q, index := asking(text, 1, 0), &opinion{}
		q.Semantic = index
		if ranked(x, q); index.focus != want {
			t.Errorf("%q: got %q", text, index.focus)
		}
	}
}

func TestKeptCandidatesFollowTheClockAndTheLedger(t *testing.T) {
	x := together(t)
	record(t, x, "offer", occasionStart.Add(time.Hour))
	for step, c := range []struct {
		after time.Duration
		write bool
		hits  int
	}{{0, false, 1}, {time.Hour, false, 1}, {time.Hour + time.Microsecond, false, 0}, {time.Minute, false, 1}, {-time.Second, false, 0}, {0, false, 1}, {0, true, 2}} {
		if c.write {
			record(t, x, "another offer", time.Time{})
		}
		if got := ranked(x, asking("offer", 10, c.after)); len(got) != c.hits {
			t.Fatalf("step %d: got %v", step, got)
		}
	}
}

func BenchmarkRankAmong100000(b *testing.B) {
	texts := generated(100_000)
	x, n := together(b, texts...), 0
	ranked(x, asking("w1", 1, 0))
	for b.Loop() {
		q := asking(strings.Join(strings.Fields(texts[n%len(texts)])[:5], " "), 11, 0)
		q.History = true
		ranked(x, q)
		n++
	}
}
