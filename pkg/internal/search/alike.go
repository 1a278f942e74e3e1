package search

import (
	"slices"
	"strings"
)

// Below fewTerms a look through the vocabulary costs less than remembering it. mostRemembered bounds the words that are.
const (
	fewTerms       = 2000
	mostRemembered = 4096
)

// alike remembers which terms are spelt like the words that were asked for. An erasure empties it.
type alike struct {
	known map[spellingKey]*formsSoFar
	bytes int
}

type spellingKey struct {
	stem           string
	inside, absent bool
}

// formsSoFar has the forms of a word among the vocabulary's first terms.
type formsSoFar struct {
	forms []form
	terms int
}

// formsLike appends a word's other spellings. It looks only at the terms that are new since it was last asked.
func (x *Index) formsLike(key spellingKey, forms []form) []form {
	x.building.Lock()
	before := x.alike.known[key]
	x.building.Unlock()
	if before == nil {
		before = &formsSoFar{}
	} else if before.terms == len(x.spellings.terms) {
		return append(forms, before.forms...)
	}
	wanted := spellingOf(key.stem, key.inside, key.absent)
	if wanted == nil {
		return forms
	}
	found := x.spellings.from(before.terms).like(wanted, slices.Clip(before.forms))
	if len(x.spellings.terms) >= fewTerms {
		x.remember(key, found, len(found)-len(before.forms))
	}
	return append(forms, found...)
}

func (x *Index) remember(key spellingKey, forms []form, added int) {
	x.building.Lock()
	defer x.building.Unlock()
	if x.alike.known == nil || len(x.alike.known) >= mostRemembered {
		x.alike = alike{known: map[spellingKey]*formsSoFar{}}
	}
	key.stem = strings.Clone(key.stem)
	x.alike.known[key] = &formsSoFar{forms, len(x.spellings.terms)}
	x.alike.bytes += spellingBytes * added
}

func (a *alike) size() int { return a.bytes + 2*termBytes*len(a.known) }
