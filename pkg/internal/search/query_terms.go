package search

import (
	"strings"
)

// Terms returns the terms and facets of every version that a read may show. For
// each, it says whether a text that is not plainly English has it.
func (x *Index) Terms() map[string]bool {
	x.catchUp()
	terms := make(map[string]bool, len(x.terms))
	for stem, term := range x.terms {
		if strings.HasPrefix(stem, addressFacet) {
			continue // it makes no match
		}
		for _, p := range x.postings[term.list] {
			if !x.View.IsVisible(p.version()) {
				continue
			}
			terms[stem] = x.tongues[p.version()] != english
			if terms[stem] {
				break
			}
		}
	}
	for i := range x.View.LoadedCount() {
		if x.View.IsVisible(i) {
			eachFacet(x.View.Version(i), func(facet string) { terms[facet] = false })
		}
	}
	return terms
}

// Vocabulary is the terms among which other spellings of a query's words are searched for.
type Vocabulary struct{ spellings }

// NewVocabulary keeps terms, which pass analysis.IsAlphabetic.
func NewVocabulary(terms []string) *Vocabulary {
	v := &Vocabulary{spellings{terms: terms, signatures: make([]signature, len(terms))}}
	for i, term := range terms {
		v.signatures[i] = signatureOf(term)
	}
	return v
}

// QueryTerms is what could make a version match a query, whichever agent it is in.
type QueryTerms struct {
	Words []Word
	// Every event of one of the Periods matches. With OnlyWhen, so does all that was recorded in one.
	Periods  []Period
	OnlyWhen bool
}

// Word is one thing that a query asks for.
type Word struct {
	// Said is the word as the query has it.
	Said   string
	Weight float32
	// Forms has the terms that can make a match of it by themselves or in numbers, and no others.
	Forms []Form

	spelling *spelling
	english  bool
}

// Form is a term that can stand for a word.
type Form struct {
	Term     string
	Likeness float32
	// NotInEnglish says that it makes no match in an English text.
	NotInEnglish bool
}

// Terms reads the query's words. It never leaves out a term that would make a match.
func (q *Query) Terms() (queryTerms QueryTerms) {
	r := &run{Query: q, request: requestOf(q.Text)}
	r.readDates()
	for _, t := range r.terms {
		word := Word{Said: t.said, Weight: t.weight, english: r.tongue == english}
		word.Forms = word.matching(t.forms)
		if t.isSpelt {
			word.spelling = spellingOf(t.stem, r.tongue != english, len([]rune(t.stem)) >= longWord)
		}
		if word.Forms != nil {
			queryTerms.Words = append(queryTerms.Words, word)
		}
	}
	queryTerms.Periods, queryTerms.OnlyWhen = r.periods, r.onlyWhen
	return queryTerms
}

// FormsIn returns the word's own forms, and its other spellings in a vocabulary.
func (w *Word) FormsIn(v *Vocabulary) []Form {
	if w.spelling == nil {
		return w.Forms
	}
	return append(w.matching(v.like(w.spelling, nil)), w.Forms...)
}

// matching follows supportsOf.
func (w *Word) matching(forms []form) (matching []Form) {
	for _, f := range forms {
		always := f.support == firm || f.support == partial
		if always || f.support != faint && !w.english {
			matching = append(matching, Form{Term: f.stem, Likeness: f.likeness, NotInEnglish: !always})
		}
	}
	return matching
}
