package names

import "slices"

// variant is one way to write a name.
type variant struct {
	words []word
	// isDerived is false only for the name as given. A derived variant matches only where the text writes it as a name.
	isDerived bool
	// commaIndex is the index of the word that a comma may precede in a rotated variant, and 0 in any other.
	commaIndex int
	// lacksMiddle is set if the variant omits or abbreviates the middle names.
	lacksMiddle bool
}

// buildVariants returns the name as given and, for a person's name, its rotations with and without middle initials.
func buildVariants(t *Text, literal bool) []variant {
	words := t.words
	// The title is kept in "Dr Roe". Neither dr.roe@example.com nor "Judge denied bail" starts with a title.
	if rest := words[countLeadingTitles(words):]; !literal && len(splitComponents(rest)) > 1 && !rest[0].isLower() {
		words = rest
	}
	forms := []variant{{words: words}}
	parts := splitComponents(words)
	const maxComponents = 5
	if literal || len(parts) < 2 || len(parts) > maxComponents || !isPersonal(t) {
		return forms
	}
	if index := slices.IndexFunc(parts, func(part []word) bool { return part[0].separatorKind() == commaSeparator }); index > 0 {
		parts = slices.Concat(parts[index:], parts[:index])
	}
	forms = append(forms, buildRotations(parts, false)...)
	given, middle, surname := parts[0], parts[1:len(parts)-1], parts[len(parts)-1]
	if given[0].isLetter() && len(given) == 1 || surname[0].isLetter() && len(surname) == 1 {
		return forms
	}
	if len(middle) == 0 {
		initial := word{class: anyInitial, separator: " "}
		return append(forms,
			variant{words: joinWithSpaces(given, []word{initial}, surname), isDerived: true},
			variant{words: joinWithSpaces(given, []word{initial, initial}, surname), isDerived: true})
	}
	if !slices.ContainsFunc(slices.Concat(middle...), func(w word) bool { return !w.isLetter() }) {
		return append(forms, buildRotations([][]word{given, surname}, true)...)
	}
	shortened := [][]word{given}
	for _, part := range middle {
		shortened = append(shortened, []word{newWord(string(part[0].firstRune()), part[0].class)})
	}
	return append(forms, buildRotations(append(shortened, surname), true)...)
}

func countLeadingTitles(words []word) (count int) {
	for count < len(words)-1 && (titles[words[count].folded] || words[count].folded == "the") {
		count++
	}
	return count
}

// splitComponents splits words at spaces and commas, so Roe-Hart remains one component.
func splitComponents(words []word) (parts [][]word) {
	start := 0
	for i := 1; i <= len(words); i++ {
		if i == len(words) || words[i].separatorKind() > joinerSeparator {
			parts = append(parts, words[start:i])
			start = i
		}
	}
	return parts
}

// isPersonal reports whether t may be a person's name: it has no legal form, digits or common business word.
func isPersonal(t *Text) bool {
	for i := range t.words {
		w := &t.words[i]
		// A person may have the initials S.A., or the given name Se.
		short, length := legalFormAt(t.words[i:])
		isCompany := short != "" && (i+length == len(t.words) || len(short) > 2)
		if isCompany || w.class == digits || commonWords[w.folded] || w.separatorKind() == otherSeparator {
			return false
		}
	}
	return true
}

// buildRotations returns one variant for each rotation of parts, starting with the original order.
func buildRotations(parts [][]word, lacksMiddle bool) (forms []variant) {
	for index := range parts {
		f := variant{words: joinWithSpaces(slices.Concat(parts[index:], parts[:index])...), isDerived: true, lacksMiddle: lacksMiddle}
		if index > 0 {
			f.commaIndex = len(slices.Concat(parts[index:]...))
		}
		forms = append(forms, f)
	}
	return forms
}

func joinWithSpaces(parts ...[]word) (words []word) {
	for _, part := range parts {
		words = append(words, part...)
		words[len(words)-len(part)].separator = " "
	}
	return words
}
