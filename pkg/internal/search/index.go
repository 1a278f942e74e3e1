// Package search selects and ranks the versions in one or more views.
package search

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// posting is a version's index in its upper bits, and how often it has the term in the lowest four.
type posting uint32

const maxFrequency = 15

func (p posting) version() int       { return int(p >> 4) }
func (p posting) frequency() float32 { return float32(p & maxFrequency) }

// What the parts of an index take, in bytes, beside their text.
const (
	postingBytes  = 6
	termBytes     = 80
	spellingBytes = 32
	versionBytes  = 34
)

// tongue is what a text shows of its language.
type tongue uint8

const (
	unclear tongue = iota
	english
	foreign
)

func tongueOf(l analysis.Languages) tongue {
	switch {
	case l.IsEnglish():
		return english
	case l.IsNonEnglish():
		return foreign
	}
	return unclear
}

// mark stands for a term in a version's sequence. Two terms in 65,536 share
// one, which at worst adds a little to a match that has other reasons to be one.
type mark uint16

// hashOf is FNV-1a, so that scores are the same in every process.
func hashOf(text string) uint32 {
	hash := uint32(2166136261)
	for i := range len(text) {
		hash = (hash ^ uint32(text[i])) * 16777619
	}
	return hash
}

// markOf is never 0.
func markOf(term string) mark {
	hash := hashOf(term)
	return max(mark(hash^hash>>16), 1)
}

// entry is a term's place in postings, and its mark.
type entry struct {
	list int32
	mark mark
}

// Index is the inverted index of one view's content, titles and parties. It is built on
// first use and follows its view. Any number of searches may use it at once,
// provided that the view does not change meanwhile, and DropErased has followed its last change.
type Index struct {
	View *view.View
	// building guards what searches work out for each other: the index itself, and the kept candidates.
	building sync.Mutex
	// embedding guards the vectors.
	embedding sync.RWMutex
	contents
}

type contents struct {
	outline *outline // or nil, if the view has its versions
	// deletions and stripped say how much of the view's Deletions and Stripped has been followed.
	deletions, stripped int

	terms     map[string]entry // by stem
	spellings spellings
	alike     alike
	postings  [][]posting
	unused    []int32 // the lists of terms that were erased

	// These have one element for each version.
	lengths   []uint16
	tongues   []tongue
	answers   []answers
	openers   []mark   // of the first word, or 0 if that is a function word
	ends      []uint32 // of its part of sequence
	nameEnds  []uint32 // of its part of names
	documents []document
	copyKeys  []uint64
	// series is filled in by Series, which a brief needs without the rest of the index.
	series []Series
	// sequence has each version's content in order, without its function words, and names the names in it.
	sequence []mark
	names    []name

	// vectors holds the embeddings of the versions up to the entry embedded, by their index in the view.
	vectors  vector.Table
	embedded uint64
	misfit   error // why the last vectors that were fetched could not be kept

	bytes                int
	holding, withHistory *keptCandidates
}

// NewIndex returns the index of v.
func NewIndex(v *view.View) *Index {
	return &Index{View: v, contents: contents{deletions: v.Deletions}}
}

// Bytes estimates the memory that the index holds.
func (x *Index) Bytes() int {
	x.building.Lock()
	defer x.building.Unlock()
	x.embedding.RLock()
	defer x.embedding.RUnlock()
	bytes := x.bytes + spellingBytes*len(x.spellings.terms) + versionBytes*len(x.lengths) + x.vectors.EstimateBytes()
	bytes += 2*cap(x.sequence) + 4*cap(x.names) + x.alike.size()
	if x.outline != nil {
		bytes += x.outline.bytes()
	}
	return bytes
}

func (x *Index) catchUp() {
	x.DropErased()
	x.addVersions(math.MaxInt, nil)
}

// versionsPerStep is how many versions Build indexes between two calls of its yield.
const versionsPerStep = 128

// Build indexes the words of the versions that indexes lack, which a search would otherwise do in one uninterruptible step.
// It calls yield between steps, with no mutex held, and returns its first error. The next call resumes from there.
func Build(indexes []*Index, yield func() error) error {
	for _, x := range indexes {
		x.DropErased()
		for text := x.addVersions(versionsPerStep, nil); text != nil; text = x.addVersions(versionsPerStep, text) {
			if err := yield(); err != nil {
				return err
			}
		}
	}
	return nil
}

// addVersions indexes up to maxCount more versions with text, or with a new reader if that is nil.
// It returns the reader, or nil if there was nothing to index.
func (x *Index) addVersions(maxCount int, text *reader) *reader {
	x.building.Lock()
	defer x.building.Unlock()
	if x.terms == nil {
		x.terms = map[string]entry{}
	}
	start := len(x.lengths)
	if start >= x.View.LoadedCount() {
		return nil
	}
	if text == nil {
		text = newReader()
	}
	for i := range min(maxCount, x.View.LoadedCount()-start) {
		x.addNext(x.View.Version(start+i), text)
	}
	return text
}

func (x *Index) addNext(version *view.Version, text *reader) {
	x.grow(1)
	i := len(x.lengths) - 1
	x.sequence, x.names = x.add(i, version, text, x.sequence, x.names)
	x.ends[i], x.nameEnds[i] = uint32(len(x.sequence)), uint32(len(x.names))
}

// grow makes room for n more versions, of which nothing is known yet.
func (x *Index) grow(n int) {
	x.lengths = append(x.lengths, make([]uint16, n)...)
	x.tongues = append(x.tongues, make([]tongue, n)...)
	x.answers = append(x.answers, make([]answers, n)...)
	x.openers = append(x.openers, make([]mark, n)...)
	x.ends = append(x.ends, make([]uint32, n)...)
	x.nameEnds = append(x.nameEnds, make([]uint32, n)...)
	x.documents = append(x.documents, make([]document, n)...)
	x.copyKeys = append(x.copyKeys, make([]uint64, n)...)
}

// reader lasts for one round of indexing, so the words that it has seen outlive no erasure.
type reader struct {
	analysis.Text
	known map[string]entry // by word, to stem each only once
	// source is the last source_uri, and address its terms.
	source  string
	address []entry
}

func newReader() *reader { return &reader{known: map[string]entry{}} }

// add indexes a version that has no postings, and appends its marks to sequence and its names to names.
func (x *Index) add(i int, version *view.Version, text *reader, sequence []mark, names []name) ([]mark, []name) {
	start := len(sequence)
	x.lengths[i], x.tongues[i], x.answers[i], x.openers[i] = 0, unclear, 0, 0
	x.documents[i], x.copyKeys[i] = 0, 0
	if version.Content == "" {
		return sequence, names
	}
	x.copyKeys[i] = CopyKey(&version.Fields)
	x.addDocument(i, sourceOf(&version.Fields), text)
	text.Read(version.Content)
	x.tongues[i] = tongueOf(text.Languages)
	names = appendNames(names, text.Tokens)
	for _, token := range text.Tokens {
		term := x.addToken(i, token, text)
		x.answers[i] |= answersIn(token)
		if inSequence(token) {
			sequence = append(sequence, term.mark)
		}
	}
	if len(sequence) > start && inSequence(text.Tokens[0]) {
		x.openers[i] = sequence[start]
	}
	for _, heading := range headingsOf(version) {
		text.Read(heading)
		for _, token := range text.Tokens {
			x.addToken(i, token, text)
		}
	}
	return sequence, names
}

// headingsOf returns what a version is found by beside its content: its title, its party's names, and the reason for a retraction.
func headingsOf(version *view.Version) (headings []string) {
	if version.Title != "" {
		headings = append(headings, version.Title)
	}
	if version.Retraction && version.Reason != "" {
		headings = append(headings, version.Reason)
	}
	if p := version.Party; p != nil {
		headings = slices.Concat(headings, []string{p.Name}, p.AKA, p.Related)
	}
	return headings
}

func inSequence(token analysis.Token) bool {
	return !token.IsOverlay && token.Kind != analysis.Function
}

func (x *Index) addToken(i int, token analysis.Token, text *reader) entry {
	term := x.entryOf(token.Text, text.known)
	x.post(term.list, i)
	if !token.IsOverlay && x.lengths[i] < math.MaxUint16 {
		x.lengths[i]++
	}
	return term
}

func (x *Index) sequenceOf(i int) []mark { return partOf(x.sequence, x.ends, i) }

func (x *Index) namesOf(i int) []name { return partOf(x.names, x.nameEnds, i) }

func partOf[T any](all []T, ends []uint32, i int) []T {
	if i == 0 {
		return all[:ends[0]]
	}
	return all[ends[i-1]:ends[i]]
}

func (x *Index) entryOf(word string, known map[string]entry) entry {
	last := word[len(word)-1]
	if '0' <= last && last <= '9' { // identifiers are many, and have no stem
		return x.termOf(word, false)
	}
	term, ok := known[word]
	if !ok {
		term = x.termOf(analysis.Stem(word), analysis.IsAlphabetic(word))
		known[word] = term
	}
	return term
}

func (x *Index) termOf(stem string, isSpelt bool) entry {
	term, ok := x.terms[stem]
	if ok {
		return term
	}
	stem = strings.Clone(stem)
	term = entry{x.newList(), markOf(stem)}
	x.terms[stem] = term
	x.bytes += len(stem) + termBytes
	if isSpelt {
		x.spellings.add(stem)
	}
	return term
}

func (x *Index) newList() int32 {
	if n := len(x.unused); n > 0 {
		list := x.unused[n-1]
		x.unused = x.unused[:n-1]
		return list
	}
	x.postings = append(x.postings, nil)
	return int32(len(x.postings) - 1)
}

func (x *Index) post(term int32, version int) {
	list := x.postings[term]
	at := len(list) - 1
	if at < 0 || list[at].version() < version {
		x.postings[term] = append(list, posting(version<<4|1))
		x.bytes += postingBytes
		return
	}
	if list[at].version() > version { // an old version that lost some of its text
		at = seek(list, version)
	}
	if list[at].version() != version {
		x.postings[term] = slices.Insert(list, at, posting(version<<4|1))
		x.bytes += postingBytes
	} else if list[at]&maxFrequency < maxFrequency {
		list[at]++
	}
}

// seek returns the place in a list of the first posting of that version or a later one.
func seek(list []posting, version int) int {
	at, _ := slices.BinarySearch(list, posting(version<<4))
	return at
}

func (x *Index) postingsOf(stem string) (list []posting) {
	if term, ok := x.terms[stem]; ok {
		list = x.postings[term.list]
	}
	if x.outline != nil {
		return x.outline.postingsOf(stem, list)
	}
	return list
}
