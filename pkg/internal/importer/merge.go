package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// A second import is a three-way merge of each field. The base is the value that an import last set, and the two
// sides are the row and the stored memory. A row therefore changes only what has changed in its source.

const (
	// mergedFields are merged by value. The content, the tags and valid_from are merged separately.
	mergedFields = memory.AllFields &^ (memory.FieldContent | memory.FieldTags | memory.FieldValidFrom)
	// explicitOnlyFields change only by a value in the row. An empty cell does not clear them.
	explicitOnlyFields = memory.FieldPinned | memory.FieldParty | memory.FieldBasedOn
)

// fieldByColumn maps a column name to its field name where the two differ.
var fieldByColumn = map[string]string{"status": "done", "source_uri": "citation"}

// fieldPresence records for which fields a row has a value, and for which it has a cell, even an empty one.
type fieldPresence struct {
	values, columns memory.FieldSet
	hasStatusColumn bool
}

func newFieldPresence(row *Row) fieldPresence {
	p := fieldPresence{values: row.GivenFields(), hasStatusColumn: slices.Contains(row.Columns, "status")}
	for _, name := range row.Columns {
		if field, ok := memory.ParseField(cmp.Or(fieldByColumn[name], name)); ok {
			p.columns |= field
		}
	}
	return p
}

// newFieldComparer returns the comparison of one field. Links are equal if they name the same memories, at any version.
func newFieldComparer(field memory.FieldSet) func(a, b *memory.Fields) bool {
	if field == memory.FieldBasedOn {
		return func(a, b *memory.Fields) bool {
			return slices.EqualFunc(a.BasedOn, b.BasedOn, func(x, y ledger.Link) bool { return x.MemoryID == y.MemoryID })
		}
	}
	return func(a, b *memory.Fields) bool { return a.Diff(b, field) == 0 }
}

// history is a memory's versions without its retractions, oldest first.
type history []*view.Version

// findBase returns the latest version in which an import changed the field that equal compares, or else the first version.
func (h history) findBase(equal func(a, b *memory.Fields) bool) *view.Version {
	for i := len(h) - 1; i > 0; i-- {
		if wasImported(h[i]) && !equal(&h[i].Fields, &h[i-1].Fields) {
			return h[i]
		}
	}
	return h[0]
}

// mergeGroup merges each row of c with the stored memory, and with the rows before it.
func (m *matcher) mergeGroup(c *change) error {
	var versions history
	if c.stored != nil {
		versions = slices.DeleteFunc(slices.Clone(c.stored.versions), func(v *view.Version) bool { return v.Retraction })
		if last := c.stored.last(); last.Retraction && len(versions) > 0 { // a retracted memory can be retagged
			retagged := *versions[len(versions)-1]
			retagged.CopyFrom(&last.Fields, memory.SharedFields)
			retagged.ImportedAt = last.ImportedAt
			versions = append(versions, &retagged)
		}
	}
	for _, row := range c.group {
		merged := *row
		merged.alignDates(versions)
		if err := m.resolveLinks(c, &merged); err != nil {
			return err
		}
		if len(versions) > 0 && !row.deleted {
			merged.mergeFields(versions)
			merged.mergeTags(versions)
		}
		if !merged.Equal(&row.Fields) || merged.created != row.created || merged.updated != row.updated {
			merged.parsed = new(*row)
			*row = merged
		}
		if row != c.newest() && !row.deleted && (len(versions) == 0 || row.recordedAt() > versions[len(versions)-1].Recorded) {
			versions = append(versions, &view.Version{Fields: row.Fields, Origin: row.origin, Recorded: row.recordedAt(), ImportedAt: row.recordedAt()})
		}
	}
	return nil
}

// resetMerge restores the row as it was parsed, so that a retry merges with the latest versions.
func (r *checkedRow) resetMerge() {
	if r.parsed != nil {
		*r = *r.parsed
	}
}

func (r *checkedRow) mergeFields(versions history) {
	last := &versions[len(versions)-1].Fields
	hasSameContent := slices.Contains(r.contents(), last.Content)
	// The valid_from of a row that has none is chosen when its version is added.
	hasSameStart := newFieldComparer(memory.FieldValidFrom)
	if hasSameContent && r.ValidFrom != memory.Always && last.ValidFrom < r.ValidTo && hasSameStart(&r.Fields, &versions.findBase(hasSameStart).Fields) {
		r.SetFrom(last.From())
	}
	fields := mergedFields
	if !hasSameContent {
		fields &^= memory.ContentFields
	}
	// A row does not inherit a valid_to that precedes its valid_from, or that belongs to content written by an update.
	isSourceContent := slices.ContainsFunc(versions, func(v *view.Version) bool { return !isStoreUpdate(v) && v.Content == last.Content })
	if r.ValidFrom >= last.ValidTo || !hasSameContent && !isSourceContent {
		fields &^= memory.FieldValidTo
	}
	for field := range fields.All() {
		equal := newFieldComparer(field)
		base := versions.findBase(equal)
		isCleared := !explicitOnlyFields.Has(field) && r.mayClear(base, r.presence.columns.Has(field)) && equal(last, &base.Fields)
		if equal(&r.Fields, &base.Fields) || !r.presence.values.Has(field) && !isCleared {
			r.CopyFrom(last, field)
		}
	}
}

// mayClear reports whether the lack of a value in the row means that the source removed the one that base has.
// A row without an id is matched only to a memory of its own file, even if that file has moved.
func (r *checkedRow) mayClear(base *view.Version, hasColumn bool) bool {
	baseFile, _ := splitOrigin(base.Origin)
	isSameFile := r.origin != "" && (r.id == "" || baseFile == r.origin)
	return wasImported(base) && (hasColumn || isSameFile)
}

// mergeTags merges the presence of each tag as if it were a field.
func (r *checkedRow) mergeTags(versions history) {
	last := versions[len(versions)-1]
	var tags []string
	for _, tag := range slices.Concat(r.Tags, last.Tags) {
		hasTag := func(f *memory.Fields) bool { return slices.Contains(f.Tags, tag) }
		base := versions.findBase(func(a, b *memory.Fields) bool { return hasTag(a) == hasTag(b) })
		hasColumn := r.presence.columns.Has(memory.FieldTags) || r.presence.hasStatusColumn && strings.HasPrefix(tag, StatusTagPrefix)
		isAdded := hasTag(&r.Fields) && !hasTag(&base.Fields)
		isRemoved := !hasTag(&r.Fields) && hasTag(&base.Fields) && r.mayClear(base, hasColumn)
		if (isAdded || hasTag(&last.Fields) && !isRemoved) && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	r.Tags = tags
}
