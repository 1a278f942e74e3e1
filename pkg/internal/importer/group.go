package importer

import (
	"cmp"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// group holds the rows that describe one memory, oldest first. A row without an id is a group of its own.
type group []*checkedRow

func (g group) newest() *checkedRow { return g[len(g)-1] }

// rowKey is a hash key that is equal for rows that may be duplicates.
type rowKey struct {
	fingerprint  uint64
	recorded     memory.Instant
	hash, origin string
	ended        bool
}

// groupRows groups one agent's rows by memory, in dependency order. repeated counts the duplicate rows that it drops.
func groupRows(rows []*checkedRow) (groups []group, repeated int, err error) {
	earlier := make(map[rowKey][]*checkedRow, len(rows))
	byID := map[string]int{}
	for _, row := range rows {
		key := rowKey{view.Fingerprint(&row.Fields), row.recordedAt(), row.hash, row.origin, row.ended}
		if row.id != "" {
			key.origin = "" // an id identifies the same memory in every file
		}
		isRepeat := slices.ContainsFunc(earlier[key], func(other *checkedRow) bool { return other.Equal(&row.Fields) && other.deleted == row.deleted })
		if isRepeat && row.Content != "" {
			repeated++
			continue
		}
		earlier[key] = append(earlier[key], row)
		if i, exists := byID[row.id]; exists {
			if other := groups[i][0]; row.localID && other.origin != row.origin {
				return nil, 0, apierror.Invalid("%s and %s have the same id and may be different memories. Nothing was stored. "+
					"To keep each file's ids apart, add option 'source' NAME, now and in each later import.", other.location, row.location)
			}
			groups[i] = append(groups[i], row)
			continue
		}
		if row.id != "" {
			byID[row.id] = len(groups)
		}
		groups = append(groups, group{row})
	}
	for _, g := range groups {
		if err := g.sort(); err != nil {
			return nil, 0, err
		}
	}
	groups, err = sortByDependency(applyReplacements(groups, byID), byID)
	return groups, repeated, err
}

func (g group) sort() error {
	byAge := func(a, b *checkedRow) int {
		return cmp.Or(cmp.Compare(max(a.created, a.updated), max(b.created, b.updated)), cmp.Compare(a.version, b.version))
	}
	slices.SortStableFunc(g, byAge)
	for i := 1; i < len(g); i++ {
		if byAge(g[i-1], g[i]) == 0 {
			return apierror.Invalid("%s and %s have the same id, and no date shows which is newer. Nothing was stored. "+
				"Make the ids unique, or if the column is not an id, skip it with option 'ignore'.", g[i-1].location, g[i].location)
		}
	}
	return nil
}

// applyReplacements marks each replaced row as ended at the creation time of its replacement.
func applyReplacements(groups []group, byID map[string]int) []group {
	endAt := func(row *checkedRow, successor group) {
		row.ended = true
		if startTime := successor[0].created; row.endedAt == undated && startTime >= row.created {
			row.endedAt = startTime
		}
	}
	for _, g := range groups {
		row := g.newest()
		if i, exists := byID[row.replacedBy]; exists {
			endAt(row, groups[i])
		}
		for _, id := range row.replaces {
			i, exists := byID[id]
			if exists && id != row.id {
				endAt(groups[i].newest(), g)
			} else if !exists {
				row.replacesStored = append(row.replacesStored, id)
			}
		}
	}
	return groups
}
