package search

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// support says when having a form makes a candidate a match. Otherwise it only raises one.
type support uint8

const (
	faint         support = iota // never
	partial                      // if such forms add up to enough of the query
	ifForeign                    // if the query or the candidate is in another language, and neither in English
	unlessEnglish                // if neither is in English, which the stemmer serves
	firm                         // always
)

// form is a term of the index that can stand for a term of the query.
type form struct {
	stem     string
	likeness float32 // 1 for the term itself
	support  support
	share    float32 // of the whole query's rarity
}

// term is one thing that a query asks for. A candidate scores by the first of its forms that it has.
type term struct {
	// said is the word as the query has it.
	stem, said string
	weight     float32 // beside its rarity
	forms      []form
	// isSpelt says that it may have forms that only the vocabulary can tell.
	isSpelt, isNumber bool
	// isCapital says that it is written with one, and isName that this is not for starting a sentence.
	isCapital, isName bool

	// These depend on the candidates.
	share     float32
	having    int
	isSubject bool
	// naming is what it adds to each document that has it. isAddress says that it is in the address of the one that is named.
	naming    float32
	isAddress bool
}

// request is what the text of a query asks for. It depends on nothing but the text.
type request struct {
	terms  []term
	order  []int // of the terms, as the words come
	tongue tongue
	text   *analysis.Text
}

// maxTerms bounds the work that a query can cause by being long.
const maxTerms = 250

// What a word of a query counts for, beside one that names its subject.
const (
	dateWeight      = 1.5
	datePartWeight  = 0.3
	hintWeight      = 0.2
	characterWeight = 0.7
	repeatedWeight  = 1.3
)

func requestOf(query string) request {
	text := analysis.AnalyzeQuery(query)
	r := request{tongue: tongueOf(text.Languages), text: text}
	isProse := isProse(query, text.Tokens)
	last := -1
	for _, token := range text.Tokens {
		if token.Kind == analysis.Respelling && last >= 0 {
			r.terms[last].alsoAs(analysis.Stem(token.Text), 1, firm)
		} else if t, ok := termOf(token, isProse); ok {
			last = r.add(t, !token.IsOverlay && t.forms[0].support != faint)
		}
	}
	if slices.ContainsFunc(r.terms, func(t term) bool { return t.forms[0].support != faint }) {
		return r
	}
	r.terms, r.order = nil, nil
	for _, token := range text.Tokens {
		r.add(plainTerm(analysis.Stem(token.Text), firm), false)
	}
	return r
}

// isProse reports whether capitals mean something in a query: not in a title, nor in a shout.
func isProse(query string, tokens []analysis.Token) bool {
	const shortest = 4
	return len(strings.Fields(query)) < shortest ||
		slices.ContainsFunc(tokens, func(t analysis.Token) bool { return !t.IsCapitalized && !t.IsOverlay && analysis.IsAlphabetic(t.Text) })
}

// add returns the place of t among the terms, or -1 if there is no room.
func (r *request) add(t term, inOrder bool) int {
	at := slices.IndexFunc(r.terms, func(other term) bool { return other.stem == t.stem })
	switch {
	case at < 0 && len(r.terms) == maxTerms:
		return -1
	case at < 0:
		at = len(r.terms)
		r.terms = append(r.terms, t)
	case t.forms[0].support > r.terms[at].forms[0].support:
		r.terms[at] = t
	case t.forms[0].support != faint:
		r.terms[at].weight = t.weight * repeatedWeight
	}
	if inOrder {
		r.order = append(r.order, at)
	}
	return at
}

func plainTerm(stem string, support support) term {
	return term{stem: stem, said: stem, weight: 1, forms: []form{{stem: stem, likeness: 1, support: support}}}
}

func (t *term) alsoAs(stem string, likeness float32, support support) {
	t.forms = append(t.forms, form{stem: stem, likeness: likeness, support: support})
}

func termOf(token analysis.Token, isProse bool) (term, bool) {
	t := plainTerm(analysis.Stem(token.Text), firm)
	t.said = token.Text
	t.isNumber = strings.ContainsAny(token.Text, "0123456789")
	t.isCapital = isProse && token.IsCapitalized
	t.isName = t.isCapital && !token.StartsSentence
	switch token.Kind {
	case analysis.Alias:
		return t, false
	case analysis.Function:
		if t.isName && len(token.Text) > 1 || token.IsPossessive { // ask Will, or Will's desk
			return t, true
		}
		return hint(token.Text), len(token.Text) <= 3 // it budget, schedule a
	case analysis.Label:
		if !isProse {
			return hint(token.Text), true
		}
		t.alsoAs(strings.ToLower(token.Text), hintWeight, faint)
	case analysis.Number:
		t.alsoAs(token.Text+analysis.AnyUnit, 1, firm)
	case analysis.Quantity:
		for _, same := range analysis.Synonyms(token.Text) {
			t.alsoAs(same, 1, firm)
		}
		t.alsoAs(analysis.Amount(token.Text), 0.7, firm)
	case analysis.Fragment:
		t.forms[0].support = partial
		if utf8.RuneCountInString(token.Text) == 1 {
			t.weight = characterWeight
		}
	case analysis.Word:
		t.isSpelt = analysis.IsAlphabetic(token.Text)
		if t.isSpelt {
			t.weight = lengthWeight(token.Text)
		}
		if singular, ok := strings.CutSuffix(t.stem, "s"); ok && len(singular) == 3 { // ndas
			t.alsoAs(singular, 0.7, faint)
		}
	}
	if token.InDate && token.Kind != analysis.Compound {
		t.weight *= datePartWeight
	} else if token.InDate {
		t.weight = dateWeight
	}
	return t, true
}

// lengthWeight trusts a short word a little less: in a small agent, many are rare by chance.
func lengthWeight(word string) float32 {
	const long = 8
	return 1 - 0.025*float32(max(0, long-utf8.RuneCountInString(word)))
}

// hint prefers the candidates that have a function word as a label, for a query that was typed without capitals.
func hint(word string) term {
	t := plainTerm(strings.ToUpper(word), faint)
	t.weight = hintWeight
	return t
}

func (t *term) hasForm(stem string) bool {
	return slices.ContainsFunc(t.forms, func(f form) bool { return f.stem == stem })
}
