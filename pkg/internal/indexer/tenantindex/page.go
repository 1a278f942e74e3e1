package tenantindex

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// PageCount is the number of files in a tenant index. More would make each cheaper to rewrite, but repeat common terms more often.
// One request fetches up to a hundred file headers.
const PageCount = 64

// PageOf returns the number of an agent's page.
func PageOf(agent string) int {
	hash := fnv.New32a()
	hash.Write([]byte(agent))
	return int(hash.Sum32() >> 8 % PageCount)
}

// FileOf returns the blob name of page for the tenant with prefix.
func FileOf(prefix string, page int) string { return fmt.Sprintf("catalogue/%s%d", prefix, page) }

// The sections of a page.
const (
	summariesSection = iota
	timesSection
	vocabularySection
	termsSection
)

// Page is one shard of a tenant index. It is immutable and safe for concurrent use.
// A term's posting list holds each agent's index times two, plus one if the term occurs in a text that is not clearly English.
type Page struct {
	*indexfile.File
	// Summaries is sorted by agent.
	Summaries []Summary

	// Each of these needs its section to have been loaded.
	times      func() ([][]memory.Instant, error)
	vocabulary func() (*search.Vocabulary, error)
	terms      func() (*indexfile.Terms, error)
}

// SectionsToOpen returns the sections of file that must be loaded before Open.
func SectionsToOpen(file *indexfile.File) []indexfile.SectionRequest {
	return file.Request(summariesSection)
}

// Open reads a page's summaries.
func Open(file *indexfile.File) (*Page, error) {
	r := file.Read(summariesSection)
	p := &Page{File: file, Summaries: make([]Summary, r.Count())}
	for i := range p.Summaries {
		p.Summaries[i].read(r)
	}
	p.times = sync.OnceValues(p.readTimes)
	p.terms = sync.OnceValues(func() (*indexfile.Terms, error) { return indexfile.OpenTerms(file, termsSection) })
	p.vocabulary = sync.OnceValues(func() (*search.Vocabulary, error) {
		r := file.Read(vocabularySection)
		return search.NewVocabulary(r.Words()), file.Check(r.Err())
	})
	return p, file.Check(r.Err())
}

func (p *Page) readTimes() ([][]memory.Instant, error) {
	r := p.Read(timesSection)
	all := make([][]memory.Instant, len(p.Summaries))
	for index := range all {
		all[index] = make([]memory.Instant, r.Count())
		var at memory.Instant
		for i := range all[index] {
			at += memory.Instant(r.Int())
			all[index][i] = at
		}
	}
	return all, p.Check(r.Err())
}

// Find returns the member for agent. Its Summary is nil if p is nil or does not contain agent.
func (p *Page) Find(agent string) Member {
	if p == nil {
		return Member{}
	}
	index, found := slices.BinarySearchFunc(p.Summaries, agent, func(c Summary, agent string) int { return strings.Compare(c.Agent, agent) })
	if !found {
		return Member{}
	}
	return p.Member(index)
}

// Member returns the member whose summary is at index.
func (p *Page) Member(index int) Member { return Member{&p.Summaries[index], p, index} }

// Sections encodes a page with digests and the other agents of old, which is nil or fully loaded.
func Sections(old *Page, digests []Digest) ([][]byte, error) {
	all, err := old.mergeDigests(digests)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b Digest) int { return strings.Compare(a.Agent, b.Agent) })
	var summaries, times, vocabulary indexfile.Writer
	summaries.Uint(uint64(len(all)))
	lists := map[string][]uint32{}
	for index := range all {
		digest := &all[index]
		digest.write(&summaries)
		times.Uint(uint64(len(digest.times)))
		var before memory.Instant
		for _, at := range digest.times {
			times.Int(int64(at - before))
			before = at
		}
		for term, isNonEnglish := range digest.terms {
			n := uint32(2 * index)
			if isNonEnglish {
				n++
			}
			lists[term] = append(lists[term], n)
		}
	}
	var words []string
	for term := range lists {
		if analysis.IsAlphabetic(term) {
			words = append(words, term)
		}
	}
	slices.Sort(words)
	vocabulary.Words(words)
	return append([][]byte{summaries.Data, times.Data, vocabulary.Data}, indexfile.TermSections(lists)...), nil
}

// mergeDigests returns fresh, and the digests of p's other agents.
func (p *Page) mergeDigests(fresh []Digest) ([]Digest, error) {
	if p == nil {
		return slices.Clone(fresh), nil
	}
	times, timesErr := p.times()
	terms, termsErr := p.terms()
	if err := cmp.Or(timesErr, termsErr); err != nil {
		return nil, err
	}
	digests := make([]Digest, len(p.Summaries))
	for index, summary := range p.Summaries {
		digests[index] = Digest{Summary: summary, times: times[index], terms: map[string]bool{}}
	}
	for term, list := range terms.Scan(indexfile.Range{Prefix: true}) {
		for n := range list.Below(uint32(2 * len(digests))) {
			digests[n/2].terms[term] = n%2 == 1
		}
	}
	if p.IsCorrupt() {
		return nil, indexfile.ErrCorrupt
	}
	replaced := map[string]bool{}
	for _, digest := range fresh {
		replaced[digest.Agent] = true
	}
	return append(slices.DeleteFunc(digests, func(s Digest) bool { return replaced[s.Agent] }), fresh...), nil
}

// MergeInMemory returns an in-memory page with digests and the other agents of old, which is nil or a result of this function.
func MergeInMemory(old *Page, digests []Digest) (*Page, error) {
	sections, err := Sections(old, digests)
	if err != nil {
		return nil, err
	}
	return Open(indexfile.InMemory(sections))
}
