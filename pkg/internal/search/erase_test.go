package search

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

func apply(t testing.TB, x *Index, h ledger.Header, texts map[ledger.Field]string) {
	e := &ledger.Entry{Header: h}
	e.Agent, e.At = x.View.Agent, occasionStart
	for field, text := range texts {
		e.SetText(field, text)
	}
	e.Seal(x.View.Head)
	if err := x.View.Apply(e); err != nil {
		t.Fatal(err)
	}
}

func redact(t testing.TB, x *Index, version int, fields ...ledger.Field) {
	h := ledger.Header{Action: ledger.Redact, MemoryID: x.View.Version(version).ID}
	for _, field := range fields {
		h.Erases = h.Erases.With(field)
	}
	apply(t, x, h, nil)
}

func TestAnIndexThatFollowedErasuresEqualsAFreshOne(t *testing.T) {
	words := strings.Fields(`lease leases leased notice notices the of Müller Kündigungsfrist Frist договор договора
		INV-7 INV-8 500mg 合同 到期 Fairweather terminate terminated PaymentGateway zebra quartz`)
	for seed := range uint64(40) {
		r, x := rand.New(rand.NewPCG(seed, 1)), together(t)
		text := func(n int) string {
			var picked []string
			for range 1 + r.IntN(n) {
				picked = append(picked, words[r.IntN(len(words))])
			}
			return strings.Join(picked, " ")
		}
		for step := range 60 {
			versions := x.View.LoadedCount()
			switch choice := r.IntN(20); {
			case choice < 11 || versions == 0:
				h := ledger.Header{Action: ledger.Remember, MemoryID: fmt.Sprint(step), Version: 1, MemoryType: "fact"}
				apply(t, x, h, map[ledger.Field]string{ledger.Content: text(6), ledger.Title: text(2)})
			case choice < 14:
				redact(t, x, r.IntN(versions), ledger.Title)
			case choice < 18:
				redact(t, x, r.IntN(versions), ledger.Content, ledger.Title)
			case choice < 19:
				for range 2 * fewStripped {
					redact(t, x, r.IntN(versions), ledger.Title)
				}
			default:
				apply(t, x, ledger.Header{Action: ledger.DeleteAgent}, nil)
			}
			if r.IntN(3) > 0 {
				compareWithFresh(t, x, asking(text(3), 100, time.Hour))
			}
		}
	}
}

func compareWithFresh(t *testing.T, x *Index, q Query) {
	t.Helper()
	fresh := NewIndex(x.View)
	got, want := found(x, q), found(fresh, q)
	if !slices.Equal(got, want) {
		t.Fatalf("%q: got %v, want %v", q.Text, got, want)
	}
	gotTerms, wantTerms := slices.Sorted(maps.Keys(x.terms)), slices.Sorted(maps.Keys(fresh.terms))
	if !slices.Equal(gotTerms, wantTerms) || x.bytes != fresh.bytes {
		t.Fatalf("%d bytes of %q, want %d of %q", x.bytes, gotTerms, fresh.bytes, wantTerms)
	}
	if got, want := slices.Sorted(slices.Values(x.spellings.terms)), slices.Sorted(slices.Values(fresh.spellings.terms)); !slices.Equal(got, want) {
		t.Fatalf("the spellings are %q, want %q", got, want)
	}
	marks := func(all []mark) []mark {
		return slices.DeleteFunc(slices.Clone(all), func(m mark) bool { return m == 0 })
	}
	if !slices.Equal(marks(x.sequence), marks(fresh.sequence)) {
		t.Fatal("a mark outlived its text")
	}
}

// axes embeds a text along the axis of its first letter.
type axes struct{}

func (axes) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	for _, text := range texts {
		v := make([]float32, 128)
		v[text[0]%128] = 1
		vectors = append(vectors, v)
	}
	return vectors, nil
}

// shelved is an Embedding over the texts of a view, as a store would hold them.
type shelved struct {
	t           testing.TB
	space       vector.Space
	texts       map[uint64]string
	probe       *vector.QueryVector
	whileUnheld func()
}

func shelve(t testing.TB, x *Index) *shelved {
	s := &shelved{t: t, texts: map[uint64]string{}, whileUnheld: func() {}}
	s.space.Embedder = axes{}
	for v := range x.View.AllWrites() {
		s.texts[v.Seq] = v.Content
	}
	return s
}

func (s *shelved) Embed(focus string) {
	s.probe, _ = s.space.EmbedQuery(s.t.Context(), focus)
	s.whileUnheld()
}

func (s *shelved) Fetch(gap Gap) Vectors {
	found := Vectors{Through: gap.Through}
	for seq := gap.After + 1; seq <= gap.Through; seq++ {
		if text, ok := s.texts[seq]; ok {
			encoded, _ := s.space.Encode(s.t.Context(), []string{text})
			if err := found.BySeq.Add(int(seq), encoded[0]); err != nil {
				s.t.Error(err)
			}
		}
	}
	return found
}

func (s *shelved) Compare(x *Index, out []float32) {
	if err := x.Compare(s.probe, out); err != nil {
		s.t.Error(err)
	}
}

func TestAnErasureDropsItsVectorAndNoOther(t *testing.T) {
	x := together(t, "xylophone", "xenon", "yacht", "xerox")
	q := asking("xx", 10, time.Hour)
	q.Semantic = shelve(t, x)
	ranked(x, q)
	rowBytes := x.vectors.EstimateBytes() / 4
	redact(t, x, 1, ledger.Content)
	redact(t, x, 3, ledger.Title)
	x.DropErased()
	if x.vectors.EstimateBytes() != 3*rowBytes {
		t.Fatalf("%d rows are left", x.vectors.EstimateBytes()/rowBytes)
	}
	if got := ranked(x, q); !slices.Equal(got, []int{3, 0}) {
		t.Fatalf("got %v", got)
	}
}

func BenchmarkRecallAfterARedactionAmong50000(b *testing.B) {
	texts := generated(50_000)
	for i := range texts {
		texts[i] += fmt.Sprint(" ref R", i)
	}
	x, n := together(b, texts...), 0
	ranked(x, asking("w1", 1, 0))
	for b.Loop() {
		n = (n + 7919) % len(texts)
		redact(b, x, n, ledger.Content)
		ranked(x, asking("w1 w30 w500", 11, time.Hour))
	}
}

func (s *shelved) Similarities(string, []string) []float32 { return nil }
