package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Identity rules: (1) A row with an id always maps to the same memory. (2) Rows without ids belong to their file, and a reimport
// synchronizes the store with that file. (3) Erased text is stored again only with AllowErased.
//
// The functions in this file return an error where applying a rule would be ambiguous.

// overlap holds the changes of one file whose rows matched stored memories of one origin.
type overlap struct {
	file, origin string
	changes      []*change
}

func (m *matcher) findOverlaps(include func(*change) bool) (all []*overlap) {
	exists := map[[2]string]*overlap{}
	for i := range m.changes {
		c := &m.changes[i]
		if c.stored == nil || !include(c) {
			continue
		}
		key := [2]string{c.newest().origin, c.stored.origin}
		if exists[key] == nil {
			exists[key] = &overlap{file: key[0], origin: key[1]}
			all = append(all, exists[key])
		}
		exists[key].changes = append(exists[key].changes, c)
	}
	return all
}

// checkIDCollisions returns an error if rows match stored memories by file-local id and their content suggests an unrelated list.
func (m *matcher) checkIDCollisions() error {
	for _, o := range m.findOverlaps(func(c *change) bool { return c.newest().localID && !m.Replace }) {
		var differing, dissimilar []string
		equalCount, emptyCount := 0, 0
		for _, c := range o.changes {
			row, last := c.newest(), c.stored.last()
			switch {
			case slices.ContainsFunc(row.contents(), c.stored.hasContent):
				equalCount++
			case last.Content == "":
			case row.Content == "":
				differing, emptyCount = append(differing, row.location), emptyCount+1
			case hasSimilarWords(row.Content, last.Content):
				differing = append(differing, row.location)
			default:
				differing, dissimilar = append(differing, row.location), append(dissimilar, row.location)
			}
		}
		isSame := equalCount > 0 && equalCount >= len(differing)+emptyCount && dissimilar == nil
		if o.file == o.origin {
			isSame = equalCount > 0 || len(differing) < 2
		}
		if !isSame {
			return apierror.Invalid("%s already has memories with the ids of %s, and their content differs. Nothing was stored. "+
				"If this is a later version of the same list, add option 'replace'. If it is another list, keep its ids apart with option 'source' NAME.",
				m.view.Agent, cmp.Or(ListRows(differing), o.changes[0].newest().location))
		}
	}
	return m.checkRenumbering()
}

// hasSimilarWords reports whether a and b share at least half as many words as the shorter of them has.
func hasSimilarWords(a, b string) bool {
	wordsA, wordsB := strings.Fields(memory.FoldCase(a)), strings.Fields(memory.FoldCase(b))
	slices.Sort(wordsB)
	shared := 0
	for _, word := range wordsA {
		if _, found := slices.BinarySearch(wordsB, word); found {
			shared++
		}
	}
	return 2*shared >= min(len(wordsA), len(wordsB))
}

// checkRenumbering returns an error if a row's content has moved to another id, as happens when a spreadsheet is sorted.
func (m *matcher) checkRenumbering() error {
	for i := range m.changes {
		c := &m.changes[i]
		row := c.newest()
		if !row.localID || row.id == "" || c.stored != nil && c.stored.hasContent(row.Content) {
			continue
		}
		for _, s := range m.byText[contentKey{row.origin, row.Content}] {
			if s.hasID && s.matchedBy != nil && s.last().Content == row.Content && !s.hasContent(s.matchedBy.newest().Content) && !s.matchedBy.newest().deleted {
				return apierror.Invalid("%s has the content that another id of its file had before, so these numbers are not stable ids. Nothing was stored. "+
					"Restore each row's earlier number.", row.location)
			}
		}
	}
	return nil
}

// findDropped returns the memories to retract because their files no longer contain them.
func (m *matcher) findDropped() (all []*storedMemory, _ error) {
	total, missing := map[string]int{}, map[string][]*storedMemory{}
	for _, s := range m.memories {
		if !s.tracksFile() || s.hasID {
			continue
		}
		if total[s.origin]++; s.matchedBy == nil {
			missing[s.origin] = append(missing[s.origin], s)
		}
	}
	for _, o := range m.findOverlaps(func(c *change) bool { return c.newest().origin != "" && c.newest().origin != c.stored.origin }) {
		isSuccessor, err := m.resolveOverlap(o, total[o.origin], len(missing[o.origin]))
		if err != nil {
			return nil, err
		}
		if isSuccessor {
			all, missing[o.origin] = append(all, missing[o.origin]...), nil
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(m.files)) {
		unmatched := missing[origin]
		if 2*len(unmatched) > total[origin] && !m.Replace && !m.Add {
			return nil, apierror.Invalid("%s lacks %d of the %d memories that came from it into %s. Nothing was stored. "+
				"To retract those, add option 'replace'. To keep them, add option 'add'.", m.files[origin], len(unmatched), total[origin], m.view.Agent)
		}
		if !m.Add {
			all = append(all, unmatched...)
		}
	}
	orphans, err := m.findOrphans()
	return append(all, orphans...), err
}

// findKept returns the memories that their files no longer contain, and that are kept because they were updated in the store.
func (m *matcher) findKept() (all []change) {
	for _, s := range m.memories {
		if last := s.last(); m.files[s.origin] != "" && s.matchedBy == nil && !s.hasID && isStoreUpdate(last) && !last.Retraction {
			all = append(all, change{group: group{{}}, outcome: outcomeKept, stored: s})
		}
	}
	return all
}

// resolveOverlap decides whether o.file is o.origin renamed. total counts the origin's memories and missing those that matched no row.
// isSuccessor is true if the missing ones must be retracted.
func (m *matcher) resolveOverlap(o *overlap, total, missing int) (isSuccessor bool, _ error) {
	hasFile := o.changes[0].stored.hasFile()
	mayBeMoved := 2*len(o.changes) >= total && m.files[o.origin] == ""
	if mayBeMoved && missing > 0 && !m.Replace && !m.Add {
		return false, apierror.Invalid("%s has most of what was imported before under another name, or by an earlier release, and lacks %d more. "+
			"Nothing was stored. If it is a later version of that, add option 'replace' to retract those. If not, add option 'add'.", m.files[o.file], missing)
	}
	if i := slices.IndexFunc(o.changes, (*change).hasShiftedTime); mayBeMoved && i >= 0 && !m.Replace {
		return false, apierror.Invalid("%s has the text of a memory that was imported from another file, with a time that differs by a time zone's offset. "+
			"Nothing was stored. If this is that file, add option 'replace'. If the row is a second event, add option 'add'.", o.changes[i].newest().location)
	}
	isSuccessor = mayBeMoved && m.Replace
	for _, c := range o.changes {
		switch {
		case c.stored.origin == "" || c.stored.hasID:
		case isSuccessor || !hasFile || mayBeMoved && missing == 0 && !m.Add:
			c.adoptsOrigin = true
		default: // two files contain the same row, and each keeps its own memory
			c.stored.matchedBy, c.stored = nil, nil
		}
	}
	return isSuccessor, nil
}

// checkErased rejects new rows if an imported memory has erased text, because there is no content left to compare them with. Only ids
// can prove that a row is a different memory: its own id if that is globally unique, or else the ids of its file.
func (m *matcher) checkErased() error {
	if m.AllowErased {
		return nil
	}
	// Format 1 did not mark most imports. A file that matches unmarked memories may also be the source of erased ones.
	hadUnmarked := slices.ContainsFunc(m.memories, func(s *storedMemory) bool { return s.origin == "" && s.matchedBy != nil && !s.hasID })
	withoutID, filesWithIDs := m.view.Deletions > 0, map[string]bool{}
	for _, s := range m.memories {
		switch {
		case !slices.ContainsFunc(s.versions, hasErasedText) || s.origin == "" && !hadUnmarked:
		case !s.hasID:
			withoutID = true
		case s.matchedBy == nil:
			filesWithIDs[s.origin] = true
		}
	}
	hasErasure := slices.ContainsFunc(m.memories, func(s *storedMemory) bool { return s.origin != "" && slices.ContainsFunc(s.versions, hasErasedText) })
	var ambiguousRows []string
	for i := range m.changes {
		row := m.changes[i].newest()
		ofOtherFiles := len(filesWithIDs) > 1 || len(filesWithIDs) == 1 && !filesWithIDs[row.origin]
		mayHaveHadID := row.id == "" && len(filesWithIDs) > 0 || row.localID && ofOtherFiles
		mayBeErasedRow := m.changes[i].addsContent() && (withoutID && m.changes[i].stored == nil || mayHaveHadID)
		if mayBeErasedRow || hasErasure && m.changes[i].addsOmittedText(withoutID) {
			ambiguousRows = append(ambiguousRows, row.location)
		}
	}
	if ambiguousRows == nil {
		return nil
	}
	return apierror.Invalid("text that was imported into %s has been erased, and these rows may contain it: %s. Nothing was stored. "+
		"Remove the erased text from the file, and then add option 'allow-erased'.", m.view.Agent, ListRows(ambiguousRows))
}

// addsContent reports whether the newest row has content that no version of the matched memory has.
func (c *change) addsContent() bool {
	row := c.newest()
	if c.stored == nil || row.deleted {
		return !row.deleted
	}
	return !slices.ContainsFunc(row.contents(), c.stored.hasContent) && !slices.ContainsFunc(c.stored.versions, hasErasedText)
}

// addsOmittedText reports whether a row adds text that an earlier release omitted from its memory, and that may have been erased from
// another memory: the metadata of an unchanged row or, if erasedWithoutID, any tag of a row without an id.
func (c *change) addsOmittedText(erasedWithoutID bool) bool {
	if c.stored == nil || c.newest().deleted || slices.ContainsFunc(c.stored.versions, hasErasedText) {
		return false
	}
	row := c.newest()
	hasNewTag := slices.ContainsFunc(row.Tags, func(tag string) bool {
		hasTag := func(v *view.Version) bool { return slices.Contains(v.Tags, tag) }
		return !strings.HasPrefix(tag, StatusTagPrefix) && !slices.ContainsFunc(c.stored.versions, hasTag)
	})
	if row.hasMetadata && row.recordedAt() <= c.stored.last().Recorded {
		return hasNewTag || !c.stored.hasContent(row.Content) && slices.ContainsFunc(row.formerContents, c.stored.hasContent)
	}
	return hasNewTag && erasedWithoutID && row.id == ""
}
