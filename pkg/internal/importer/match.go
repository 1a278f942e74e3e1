package importer

import (
	"fmt"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// storedMemory is an existing memory of the agent, with its matching state.
type storedMemory struct {
	versions []*view.Version
	// origin is the hash of the file that last wrote the memory or, if none was recorded, a label for the import. It is "" if the
	// memory was never imported.
	origin string
	// directory is the imported directory in which that file was found, or "".
	directory string
	hasID     bool
	// matchedBy is the change whose row matched this memory.
	matchedBy *change
}

func (s *storedMemory) last() *view.Version { return s.versions[len(s.versions)-1] }

func (s *storedMemory) hasContent(content string) bool {
	return content != "" && slices.ContainsFunc(s.versions, func(v *view.Version) bool { return v.Content == content })
}

// hasFile reports whether the memory belongs to a file.
func (s *storedMemory) hasFile() bool {
	return slices.ContainsFunc(s.versions, func(v *view.Version) bool { return v.Origin != "" })
}

// tracksFile reports whether the memory is imported, not retracted or erased, and not updated in the store since.
func (s *storedMemory) tracksFile() bool {
	last := s.last()
	return s.origin != "" && last.Content != "" && !last.Retraction && !isStoreUpdate(last)
}

// matcher pairs the rows of one import with the memories of one agent.
type matcher struct {
	*ImportRequest
	view     *view.View
	changes  []change
	memories []*storedMemory
	byID     map[string]*storedMemory
	byText   map[contentKey][]*storedMemory
	// files maps the origin hash of each imported file to its name.
	files map[string]string
	// byRow maps each row that another row depends on to its planned change.
	byRow map[*checkedRow]*change
	now   memory.Instant
}

// contentKey indexes memories by content within one origin, or across all origins if origin is "".
type contentKey struct{ origin, content string }

func newMatcher(v *view.View, groups []group, files map[string]string, req *ImportRequest, now memory.Instant) *matcher {
	m := &matcher{
		ImportRequest: req, view: v, files: files, now: now,
		byID: map[string]*storedMemory{}, byText: map[contentKey][]*storedMemory{}, byRow: map[*checkedRow]*change{},
	}
	for i := range v.LoadedCount() {
		if version := v.Version(i); version.Restates == 0 {
			m.addVersion(version)
		}
	}
	for id := range v.ExternallyIdentified() {
		m.byID[id].hasID = true
	}
	for _, s := range m.memories {
		for i, version := range s.versions {
			if version.Content == "" || i > 0 && s.versions[i-1].Content == version.Content {
				continue
			}
			for _, origin := range slices.Compact([]string{s.origin, ""}) {
				m.byText[contentKey{origin, version.Content}] = append(m.byText[contentKey{origin, version.Content}], s)
			}
		}
	}
	m.changes = make([]change, len(groups))
	for i, g := range groups {
		m.changes[i].group = g
		for _, row := range g {
			row.resetMerge()
		}
	}
	return m
}

func (m *matcher) addVersion(version *view.Version) {
	s := m.byID[version.ID]
	if s == nil {
		s = &storedMemory{}
		m.byID[version.ID], m.memories = s, append(m.memories, s)
		if wasImported(version) {
			s.origin = fmt.Sprint("import of ", version.ImportedAt)
		} else if version.Provenance == "imported" { // format 1 has no other import marker on an undated row
			s.origin = fmt.Sprint("import of ", version.Recorded)
		}
	}
	if s.versions = append(s.versions, version); version.Origin != "" {
		file, directory := splitOrigin(version.Origin)
		if directory != "" || file != s.origin {
			s.directory = directory
		}
		s.origin = file
	}
}

// match pairs rows with memories by id, then by content within the row's file, and then by content across files.
func (m *matcher) match() error {
	for i := range m.changes {
		m.changes[i].matchTo(m.findByRowID(m.changes[i].newest()))
	}
	if err := m.checkIDCollisions(); err != nil {
		return err
	}
	m.matchByText(func(row *checkedRow) string { return row.origin })
	m.matchByText(func(*checkedRow) string { return "" })
	return nil
}

func (c *change) matchTo(s *storedMemory) {
	if s != nil && s.matchedBy == nil {
		c.stored, s.matchedBy = s, c
	}
}

// findByRowID returns the memory that row's id or a former id names, or nil. The id may be a memory id, as in a recall result.
func (m *matcher) findByRowID(row *checkedRow) *storedMemory {
	if s := m.findByID(row.id); s != nil {
		return s
	}
	for _, id := range row.formerIDs {
		if s := m.findByID(id); s != nil && !s.hasFile() {
			return s
		}
	}
	return nil
}

func (m *matcher) findByID(id string) *storedMemory {
	hash, _ := memory.ExternalHash(m.view.Agent, id) // an overlong id matches no memory
	if last, exists := m.view.External(hash); exists {
		return m.byID[m.view.Version(last).ID]
	}
	return m.byID[id]
}

// matchByText pairs each unmatched row with a memory of the same content, strictest mode first. originOf gives the origin to search.
func (m *matcher) matchByText(originOf func(*checkedRow) string) {
	for _, mode := range []matchMode{{sameFields: true, sameInstant: true}, {sameInstant: true}, {sameFields: true}, {}} {
		for i := range m.changes {
			c := &m.changes[i]
			row := c.newest()
			for _, content := range row.contents() {
				if c.stored == nil {
					c.matchTo(m.findByContent(contentKey{originOf(row), content}, row, mode))
				}
			}
		}
	}
}

// matchMode lists what a row and a memory must share besides their content.
type matchMode struct {
	sameFields bool
	// sameInstant excludes a recording time that is equal only when parsed in another time zone.
	sameInstant bool
}

func (m *matcher) findByContent(key contentKey, row *checkedRow, mode matchMode) *storedMemory {
	for len(m.byText[key]) > 0 && m.byText[key][0].matchedBy != nil { // avoids quadratic time on many equal rows
		m.byText[key] = m.byText[key][1:]
	}
	for _, s := range m.byText[key] {
		if s.matchedBy != nil || s.origin != "" && row.isOtherRecording(s) && (mode.sameInstant || !m.mayBeShifted(row, s)) {
			continue
		}
		if canMatch(row, s) && (!mode.sameFields || row.ended == s.last().Retraction && row.equalsInAnyZone(s)) {
			return s
		}
	}
	return nil
}

// canMatch reports whether s, which has the content of row, may be matched to it.
func canMatch(row *checkedRow, s *storedMemory) bool {
	first, last := s.versions[0], s.last()
	switch {
	case s.hasFile() && s.hasID != (row.id != "") && s.origin != row.origin:
		return false
	case s.hasID && row.id != "" && (s.hasFile() || !row.localID): // the ids differ
		return false
	case last.Retraction && !isStoreUpdate(last) && !row.ended: // a row that reappears is a new memory
		return false
	case s.origin == "":
		return row.Equal(&first.Fields) || row.Equal(&last.Fields) || (row.id != "" || row.ended || row.Done) && !s.hasID
	}
	return true
}

func wasImported(version *view.Version) bool { return version.ImportedAt != memory.Always }

// hasSourceDate reports whether the recording time of version came from its file.
func hasSourceDate(version *view.Version) bool {
	return wasImported(version) && version.Recorded != version.ImportedAt
}

// isStoreUpdate reports whether version is an update that was not made by an import.
func isStoreUpdate(version *view.Version) bool { return !wasImported(version) && version.Number > 1 }

// hasSameFields reports whether row equals version, ignoring the valid_from assigned to a later version whose row has none.
func hasSameFields(row *checkedRow, version *view.Version) bool {
	fields := row.Fields
	if fields.ValidFrom == memory.Always && version.Number > 1 {
		fields.ValidFrom = version.ValidFrom
	}
	return fields.Equal(&version.Fields)
}
