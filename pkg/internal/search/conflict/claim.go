package conflict

import (
	"regexp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// claim contains the lexical features of a text that conflict detection compares.
type claim struct {
	words       []claimWord // in order, with the function words
	terms       []string    // distinct and sorted, without the function words
	identifiers []string
	titles      []string // the terms that name a contract or case
	// names, values and dates contain the terms of those kinds. clause is the leading clause number, such as 4.1.
	names, values, dates []string
	clause               string
	// isSentence is set for one short statement, as opposed to a heading, a paragraph or a numbered clause.
	isSentence bool
	// isScheduled is set if the text has a word such as "is" or "due", so that its date may be a plan.
	isScheduled bool
	// hasMeasurement reports a number or a quantity that is not part of a date.
	hasMeasurement bool
	normalized     normalizedText
	isNegated      bool
	isNonEnglish   bool
}

// claimWord is one word of a claim.
type claimWord struct {
	term                        string
	isFunction, isValue, isName bool
}

// maxAlignedWords is the maximum number of words of a text that findSubstitutions aligns.
const maxAlignedWords = 64

// maxSentenceTerms is the maximum number of terms in a statement that is passed to a model.
const maxSentenceTerms = 20

var clauseNumberPattern = regexp.MustCompile(`^\s*(\d+(\.\d+)+\.|\d{1,2}\.|\(?(\d{1,2}|[a-zA-Z]|[ivx]+)\))\s`)

// parseClauseNumber returns the clause number at the start of content, or "". In "4.1 The tenant", the following capital letter
// distinguishes it from an amount.
func parseClauseNumber(content string) string {
	if bare := bareClauseNumberPattern.FindStringSubmatch(content); bare != nil {
		return bare[1]
	}
	return clauseNumberPattern.FindString(content)
}

var bareClauseNumberPattern = regexp.MustCompile(`^(\s*\d{1,2}(?:\.\d{1,2})+\s+)\p{Lu}\p{Ll}`)

var schedulingTerms = analysis.NewTermSet("is are will due scheduled planned moved postponed ist wird est sera es será")

func parseClaim(content string) *claim {
	clause := parseClauseNumber(content)
	text := analysis.Analyze(content[len(clause):])
	c := &claim{
		clause: strings.Trim(clause, " .()\t\n"), normalized: normalizeText(content, text),
		isNegated: text.Negated, isNonEnglish: text.Languages.IsNonEnglish(),
	}
	var previous analysis.Token
	for n, token := range text.Tokens {
		if isIdentifier(token, previous) && !isStatedValue(text.Tokens[:n]) {
			c.identifiers = append(c.identifiers, token.Text)
		}
		if token.IsOverlay {
			continue
		}
		p := claimWord{term: analysis.Stem(token.Text), isFunction: token.Kind == analysis.Function}
		p.isValue = token.InDate || token.Kind == analysis.Quantity || token.Kind == analysis.Number && !isIdentifier(token, previous)
		p.isName = !p.isFunction && (token.IsCapitalized || previous.IsCapitalized && !previous.StartsSentence && analysis.IsNameParticle(token.Text))
		c.hasMeasurement = c.hasMeasurement || p.isValue && !token.InDate
		c.addWord(p)
		previous = token
	}
	c.titles = findTitleTerms(c.words)
	slices.Sort(c.terms)
	c.terms = slices.Compact(c.terms)
	for _, date := range text.Dates {
		c.dates = append(c.dates, date.Terms()[0])
	}
	endsMidSentence := strings.TrimRight(strings.TrimSpace(content), ":;,") != strings.TrimSpace(content)
	c.isSentence = clause == "" && !endsMidSentence && len(c.terms) <= maxSentenceTerms && slices.ContainsFunc(c.words, isCommonWord)
	return c
}

func (c *claim) addWord(p claimWord) {
	if len(c.words) < maxAlignedWords {
		c.words = append(c.words, p)
	}
	c.isScheduled = c.isScheduled || schedulingTerms[p.term]
	if p.isFunction {
		return
	}
	c.terms = append(c.terms, p.term)
	if p.isValue {
		c.values = append(c.values, p.term)
	} else if p.isName {
		c.names = append(c.names, p.term)
	}
}

// numberedNouns are nouns after which a number is an identifier and not an amount, as in "item 7".
var numberedNouns = strings.Fields(`account article batch bed case claim clause contract customer file flight invoice issue item line lot
	matter model no nr number order part patient plan policy product project room rule section sku step ticket tier unit version`)

// titledNouns are nouns that a party's name identifies, as in "the Ashby contract".
var titledNouns = analysis.NewTermSet(`agreement contract lease licence license msa nda dpa sow deed matter case deal
	vertrag mietvertrag contrat bail contrato contratto договор`)

// titlePrepositions connect such a noun to a name or a clause, as in "the contract with Ashby".
var titlePrepositions = analysis.NewTermSet("with under mit avec con com с")

// findTitleTerms returns each term of titledNouns that has an adjacent name, together with the terms of that name.
func findTitleTerms(words []claimWord) (titles []string) {
	isTitle := func(i int) bool { return 0 <= i && i < len(words) && words[i].isName && !words[i].isValue }
	for index, p := range words {
		if !titledNouns[p.term] {
			continue
		}
		first, last := index, index
		for isTitle(first - 1) {
			first--
		}
		if index+1 < len(words) && titlePrepositions[words[index+1].term] && isTitle(index+2) {
			last++
		}
		for isTitle(last + 1) {
			last++
		}
		for _, word := range words[first : last+1] {
			if first < last && !word.isFunction {
				titles = append(titles, word.term)
			}
		}
	}
	return titles
}

// isIdentifier reports a code such as INV-2026-0042, the 4711 of Matter 4711, and the B of Plan B.
func isIdentifier(token, previous analysis.Token) bool {
	hasDigit := strings.ContainsAny(token.Text, "0123456789")
	isNumbered := slices.Contains(numberedNouns, previous.Text) || previous.IsCapitalized && previous.Kind == analysis.Word && !previous.InDate
	switch {
	case token.InDate:
		return false
	case token.Kind == analysis.Compound:
		isCode := analysis.IsAlphabetic(token.Text[:1]) || strings.Count(token.Text, "-") > 1 || strings.HasSuffix(token.Text, ")")
		return hasDigit && !analysis.IsMeasure(token.Text) && isCode
	case token.Kind == analysis.Number:
		return isNumbered && !token.StartsSentence && (!previous.StartsSentence || slices.Contains(numberedNouns, previous.Text))
	case token.Kind == analysis.Word && hasDigit:
		return analysis.IsAlphabetic(token.Text[:1])
	}
	return token.IsCapitalized && len(token.Text) == 1 && isNumbered && !token.StartsSentence
}

// isStatedValue reports whether the token after previous is a predicate, as BA117 is in "her flight is BA117".
func isStatedValue(previous []analysis.Token) bool {
	for _, token := range slices.Backward(previous) {
		if token.Kind == analysis.Function {
			return slices.Contains([]string{"is", "are", "was", "ist", "est", "es"}, token.Text)
		}
		isPartOfCode := token.Kind == analysis.Number || token.IsCapitalized && len(token.Text) <= 3
		if !isPartOfCode {
			break
		}
	}
	return false
}

func isNegation(p claimWord) bool    { return analysis.IsNegation(p.term) }
func isName(p claimWord) bool        { return p.isName }
func isCommonWord(p claimWord) bool  { return !p.isFunction && !p.isValue && !p.isName }
func isContentWord(p claimWord) bool { return !p.isFunction }
func isValue(p claimWord) bool       { return p.isValue }

func isOnlyValues(words []claimWord) bool {
	return !slices.ContainsFunc(words, func(p claimWord) bool { return !p.isValue && !p.isFunction })
}
