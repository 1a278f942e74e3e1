package conflict

import (
	"slices"
)

// countSharedTerms returns how many terms two claims have in common.
func (c *claim) countSharedTerms(d *claim) (n int) {
	for _, term := range c.terms {
		if _, ok := slices.BinarySearch(d.terms, term); ok {
			n++
		}
	}
	return n
}

// computeOverlap returns the overlap coefficient of the terms of c and d.
func (c *claim) computeOverlap(d *claim) float32 {
	return float32(c.countSharedTerms(d)) / float32(max(min(len(c.terms), len(d.terms)), 1))
}

// repeats reports whether the terms of one claim are a subset of the other's, with the same negation.
func (c *claim) repeats(d *claim) bool {
	return c.isNegated == d.isNegated && c.countSharedTerms(d) == min(len(c.terms), len(d.terms))
}

// hasDifferentSubject reports whether c and d are clearly about different subjects. Models classify two rows of a list as a
// contradiction, so this check runs before them.
func (c *claim) hasDifferentSubject(d *claim) bool {
	if c.clause != d.clause && c.clause != "" && d.clause != "" {
		return true
	}
	if bothHaveUniqueItems(c.identifiers, d.identifiers) || bothHaveUniqueItems(c.listParties(), d.listParties()) {
		return true
	}
	if c.isReading() && d.isReading() && bothHaveUniqueItems(c.dates, d.dates) {
		return true
	}
	if c.isLabeledValue() && d.isLabeledValue() && !c.sharesLabel(d) {
		return true
	}
	substitutions, isSameTemplate := findSubstitutions(c.words, d.words)
	if !isSameTemplate || len(substitutions) == 0 || substitutions[0].isValue {
		return false
	}
	// The same template with a different word, followed by a second substitution, an amount or a negation: apples cost $2,
	// pears cost $3.
	return len(substitutions) > 1 || substitutions[0].precedesValue || c.isNegated != d.isNegated && !substitutions[0].isNegation
}

func bothHaveUniqueItems(a, b []string) bool {
	hasUniqueItem := func(own, others []string) bool {
		return slices.ContainsFunc(own, func(id string) bool { return !slices.Contains(others, id) })
	}
	return hasUniqueItem(a, b) && hasUniqueItem(b, a)
}

// listParties returns the names in c.titles without the nouns, so that the Ashby contract matches the Ashby agreement.
func (c *claim) listParties() []string {
	return slices.DeleteFunc(slices.Clone(c.titles), func(term string) bool { return titledNouns[term] })
}

// sharesOnlyTitle reports two claims about one contract or case that have no other word in common.
func (c *claim) sharesOnlyTitle(d *claim) bool {
	return len(c.titles) > 0 && len(d.titles) > 0 && !slices.ContainsFunc(c.terms, func(term string) bool {
		return slices.Contains(d.terms, term) && !slices.Contains(c.titles, term) && !titlePrepositions[term]
	})
}

// isReading reports a value that was observed on a date, such as a lab result. Readings of different dates form a series.
func (c *claim) isReading() bool { return c.hasMeasurement && len(c.dates) > 0 && !c.isScheduled }

// isLabeledValue reports a bare label and its value, such as "pears: $3".
func (c *claim) isLabeledValue() bool {
	const maxWords = 5
	return len(c.words) <= maxWords && slices.ContainsFunc(c.words, isValue) && !isOnlyValues(c.words) &&
		!slices.ContainsFunc(c.words, func(p claimWord) bool { return p.isFunction })
}

func (c *claim) sharesLabel(d *claim) bool {
	return slices.ContainsFunc(c.words, func(p claimWord) bool { return !p.isValue && slices.Contains(d.terms, p.term) })
}

// substitution is a position at which two aligned claims have different content words.
type substitution struct {
	isValue       bool // both sides are numbers or dates
	precedesValue bool // a number or date follows in both claims
	isNegation    bool // it contains a negation and no name, as when negating changes the verb's form
}

// findSubstitutions aligns a and b by their longest common subsequence and returns the differences. isSameTemplate is set if
// each substitution replaces words with words of the same kind, as in the rows of a list.
func findSubstitutions(a, b []claimWord) (substitutions []substitution, isSameTemplate bool) {
	var common [maxAlignedWords + 1][maxAlignedWords + 1]uint8
	for i := len(a) - 1; i >= 0; i-- {
		for j := len(b) - 1; j >= 0; j-- {
			common[i][j] = max(common[i+1][j], common[i][j+1])
			if a[i].term == b[j].term {
				common[i][j] = common[i+1][j+1] + 1
			}
		}
	}
	isSameTemplate = 3*int(common[0][0]) >= max(len(a), len(b))
	for i, j := 0, 0; i < len(a) || j < len(b); i, j = i+1, j+1 {
		fromA, fromB := min(i, len(a)), min(j, len(b))
		for i < len(a) && j < len(b) && a[i].term != b[j].term {
			if common[i+1][j] >= common[i][j+1] {
				i++
			} else {
				j++
			}
		}
		if i >= len(a) || j >= len(b) {
			i, j = len(a), len(b)
		}
		ownA, ownB := a[fromA:i], b[fromB:j]
		isSameTemplate = isSameTemplate && isSameKindSubstitution(ownA, ownB)
		if slices.ContainsFunc(ownA, isContentWord) && slices.ContainsFunc(ownB, isContentWord) {
			own := slices.Concat(ownA, ownB)
			substitutions = append(substitutions, substitution{
				isNegation:    slices.ContainsFunc(own, isNegation) && !slices.ContainsFunc(own, isName),
				isValue:       isOnlyValues(ownA) && isOnlyValues(ownB),
				precedesValue: slices.ContainsFunc(a[i:], isValue) && slices.ContainsFunc(b[j:], isValue),
			})
		}
	}
	return substitutions, isSameTemplate
}

// isSameKindSubstitution reports whether a and b are both names or values, or both short phrases.
func isSameKindSubstitution(a, b []claimWord) bool {
	const maxPhraseWords = 3
	count := func(words []claimWord) (plain int) {
		for _, p := range words {
			if isCommonWord(p) {
				plain++
			}
		}
		return plain
	}
	plainA, plainB := count(a), count(b)
	if !slices.ContainsFunc(a, isContentWord) || !slices.ContainsFunc(b, isContentWord) {
		return plainA+plainB == 0
	}
	return (plainA == 0) == (plainB == 0) && max(plainA, plainB) <= maxPhraseWords
}

// differsInFact reports whether exactly one claim is negated, or each has a value or a name that the other lacks.
func (c *claim) differsInFact(d *claim) bool {
	lacks := func(e *claim) func(string) bool {
		return func(term string) bool { return !slices.Contains(e.terms, term) }
	}
	eachHasOwnName := slices.ContainsFunc(c.names, lacks(d)) && slices.ContainsFunc(d.names, lacks(c))
	return c.isNegated != d.isNegated || eachHasOwnName || c.differsInValue(d)
}

func (c *claim) differsInValue(d *claim) bool {
	hasUniqueItem := func(own, others []string) bool {
		return slices.ContainsFunc(own, func(value string) bool {
			return !slices.ContainsFunc(others, func(other string) bool { return isSameValue(value, other) })
		})
	}
	return hasUniqueItem(c.values, d.values) && hasUniqueItem(d.values, c.values) || bothHaveUniqueItems(c.dates, d.dates)
}

// swapsOnePhrase reports whether c and d differ in exactly one short phrase. Paraphrases of one fact usually differ in more.
func (c *claim) swapsOnePhrase(d *claim) bool {
	const maxDifferentTerms = 3
	substitutions, isSameTemplate := findSubstitutions(c.words, d.words)
	return len(substitutions) == 1 && !substitutions[0].isValue && (isSameTemplate || len(c.terms)+len(d.terms)-2*c.countSharedTerms(d) <= maxDifferentTerms)
}

// computeLexicalScore returns the Dice coefficient of c and d if they share most terms and differ in a value, a phrase or
// negation. Otherwise it returns 0.
func (c *claim) computeLexicalScore(d *claim) float32 {
	shared := c.countSharedTerms(d)
	similarity := 2 * float32(shared) / float32(len(c.terms)+len(d.terms))
	threshold := float32(0.66)
	if c.normalized.changesOneValue(d.normalized) {
		return max(similarity, threshold)
	}
	if slices.ContainsFunc(c.words, isValue) && slices.ContainsFunc(d.words, isValue) {
		threshold = 0.6
	}
	if shared < 2 || similarity < threshold || c.repeats(d) {
		return 0
	}
	if c.isNegated == d.isNegated && !c.differsInValue(d) && !c.swapsOnePhrase(d) {
		return 0
	}
	return similarity
}
