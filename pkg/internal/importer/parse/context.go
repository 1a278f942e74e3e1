package parse

import (
	"cmp"
	"strings"

	"github.com/clipperhouse/uax29/v2/sentences"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// itemContext is the text and state that an item inherits from the lines above it, and needs in order to keep its meaning.
type itemContext struct {
	// leadIn is the prefix of the content: the line before the list, and the parent items.
	leadIn string
	// parents is the prefix that 0.1.0 used, with only the parent items.
	parents string
	// statement is the sentence directly above the list, which 0.2.0 used as a prefix.
	statement string
	state     lifecycle
	// date is the date in the heading of a journal entry.
	date string
}

// withLeadIn returns the context of the items that line introduces.
func (s itemContext) withLeadIn(line string) itemContext {
	kept := markdown.StripStrikethrough(line)
	if kept == "" {
		kept, s.state = markdown.UnwrapStrikethrough(line), stateDeleted
	}
	s.state = max(s.state, lifecycleOfHeading(kept))
	s.date = cmp.Or(parseLeadingDate(kept), s.date)
	if !endsSentence().MatchString(kept) {
		kept += ":"
	}
	s.leadIn += kept + " "
	return s
}

var (
	endsSentence  = lazyregexp.New(`[:：.。!?][*_]*$`)
	endsWithColon = lazyregexp.New(`[:：][*_]*$`)
	negationWords = lazyregexp.New(`(?i)\b(?:never|not|no|nor|donts?|cannot|\w+n['’]ts?|avoid|dislikes?|stop|forbidden|prohibited|banned|` +
		`wrong|false|myths?|mistakes|anti-?patterns|bad|excluded|out of scope|old|former|previous|past|rejected|` +
		`expired|deprecated|obsolete|outdated|superseded|archived|cancell?ed|verboten|vermeiden|veraltet|interdite?s?|prohibid[oa]s?|proibido|` +
		`disallowed|unacceptable|discouraged|off.limits|taboos?|refrain|pitfalls|misconceptions|incorrect|untrue|invalid|unsupported|` +
		`non-goals|exclusions|(?:black|block|deny) ?list(?:ed)?|ruled out|hates?|pet peeves|red flags|declined|denied|dropped|abandoned|` +
		`discarded|discontinued|removed|deleted|replaced|retired|retracted|revoked|withdrawn|inactive|legacy|historical|formerly|previously|` +
		`vietato|evitare?)\b|éviter|запрещ|нельзя|[❌🚫⛔]`)
	forwardReference = lazyregexp.New(`(?i)\b(?:following|below|these)\b|[:：][*_]*$`)
)

// isNegating reports whether heading negates its items, which would mean the opposite without it. Other headings are only titles.
func isNegating(heading string) bool {
	return negationWords().MatchString(heading) || analysis.Analyze(heading).Negated
}

func isLeadInHeading(heading string) bool {
	return isNegating(heading) || endsWithColon().MatchString(heading) || lifecycleOfHeading(heading) != stateActive
}

// negatesFollowing reports whether sentence is like "Never do the following.", whose list need not follow immediately.
func negatesFollowing(sentence string) bool {
	return forwardReference().MatchString(sentence) && (isNegating(sentence) || lifecycleOfHeading(sentence) != stateActive)
}

// section is a heading whose content is being parsed.
type section struct {
	level int
	title string
	itemContext
	// listLeadIn is a paragraph that negates every list in the rest of the section.
	listLeadIn string
	// subsectionLeadIn is a negating line that ends in a colon, directly before the first subheading.
	subsectionLeadIn string
}

func (s section) subsectionContext() itemContext {
	if s.subsectionLeadIn == "" {
		return s.itemContext
	}
	return s.withLeadIn(s.subsectionLeadIn)
}

func (s section) listContext() itemContext {
	if s.listLeadIn == "" {
		return s.itemContext
	}
	return s.withLeadIn(s.listLeadIn)
}

// shortenLeadIn reduces a long paragraph to its last sentence, preceded by the last earlier sentence that negates what follows.
func shortenLeadIn(paragraph string) string {
	const maxLeadInBytes = 300
	if len(paragraph) <= maxLeadInBytes {
		return paragraph
	}
	var negating, last string
	for iterator := sentences.FromString(paragraph); iterator.Next(); {
		if negatesFollowing(last) {
			negating = last + " "
		}
		last = strings.TrimSpace(iterator.Value())
	}
	return negating + last
}

func (s itemContext) withParentItem(rawText string) itemContext {
	if rawText == "" {
		return s
	}
	s.parents += strings.TrimRight(rawText, ":.") + ": "
	child := s.withLeadIn(strings.TrimRight(checkbox().ReplaceAllString(rawText, ""), "."))
	if child.state == stateEnded && !endsWithColon().MatchString(rawText) && strings.Contains(rawText, " ") { // an ordinary item, not a heading
		child.state = s.state
	}
	return child
}
