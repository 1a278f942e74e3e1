package parse

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// member is one cell or field of a record.
type member struct {
	name  string // as written in the file
	value jsontext.Value
	columnInfo
	// isStored is true for an object whose members a format's parser stores itself.
	isStored bool
}

// hasValue reports whether m is neither null nor empty.
func (m member) hasValue() bool {
	kind := m.value.Kind()
	return m.text() != "" || (kind == '[' || kind == '{') && !isUnset(m)
}

func (m member) text() string {
	text, _ := params.Scalar(m.value)
	return strings.TrimSpace(text)
}

// record is one row or object.
type record []member

// object is a JSON object whose members are not decoded yet.
type object = map[string]jsontext.Value

func (f *File) newRecord(members object) record {
	r := make(record, 0, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		r = f.appendMember(r, name, members[name])
	}
	return r
}

// appendMember returns r with a member for name and value, unless name is ignored.
func (f *File) appendMember(r record, name string, value jsontext.Value) record {
	k := f.lookupColumn(name)
	if k.normalized == "" {
		f.ignore(name)
		return r
	}
	return append(r, member{name: name, value: value, columnInfo: k})
}

// set returns a copy of r in which field has the value text, replacing any value from the file.
func (r record) set(field, text string) record {
	r = r.withoutField(field)
	return append(r, member{name: field, value: quoteJSON(text), columnInfo: columnInfo{normalized: normalizeName(field), fieldMapping: fieldMapping{field: field}}})
}

// get returns the first member whose normalized name is in names, or the zero member.
func (r record) get(names ...string) member {
	for _, m := range r {
		if slices.Contains(names, m.normalized) {
			return m
		}
	}
	return member{}
}

func (r record) has(names ...string) bool { return r.get(names...).value != nil }

// without returns a copy of r without the members whose normalized name is in names.
func (r record) without(names ...string) record {
	return slices.DeleteFunc(slices.Clone(r), func(m member) bool { return slices.Contains(names, m.normalized) })
}

func (r record) withoutField(fields ...string) record {
	return slices.DeleteFunc(slices.Clone(r), func(m member) bool { return slices.Contains(fields, m.field) })
}

// unmap returns a copy of r in which the members that match selects map to no field.
func (r record) unmap(selects func(member) bool) record {
	r = slices.Clone(r)
	for i, m := range r {
		if selects(m) {
			r[i].fieldMapping = fieldMapping{}
		}
	}
	return r
}

// replace sets the value of the member called name to text, in place.
func (r record) replace(name, text string) record {
	r[slices.IndexFunc(r, func(m member) bool { return m.name == name })].value = quoteJSON(text)
	return r
}

// field returns the member of lowest rank that maps to the field name, or the zero member.
func (r record) field(name string) (best member) {
	for _, m := range r {
		if m.field == name && (best.value == nil || m.rank < best.rank) {
			best = m
		}
	}
	return best
}

// parseNested returns the members of m if it is a JSON object, and otherwise nil.
func (f *File) parseNested(m member) record {
	var members object
	if m.value.Kind() != '{' || json.Unmarshal(m.value, &members) != nil {
		return nil
	}
	return f.newRecord(members)
}

func quoteJSON(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // cannot fail: every line was validated as UTF-8
	return value
}

// emitRecord detects which program wrote r and emits its rows. It reports whether to continue.
func (f *File) emitRecord(location string, r record) bool {
	switch {
	case isGraphRecord(r):
		return f.emitGraph(location, r)
	case isRecallHit(r):
		return f.emit(f.parseRecallHit(location, r))
	case isOpenMemoryRecord(r):
		return f.emit(f.parseOpenMemoryRecord(location, r))
	case isMem0Record(r):
		return f.emit(f.parseMem0Record(location, r))
	}
	return f.emit(f.parseGenericRow(location, r))
}

// parseGenericRow is parseRow for a file of no known program, whose ids may be only row numbers.
func (f *File) parseGenericRow(location string, r record) importer.Row {
	r = f.withDates(r)
	inferred, err := f.inferFields(r)
	rest, unmapped := f.extractUnmapped(inferred)
	row := f.parseRow(location, rest)
	row.Err = cmp.Or(err, row.Err)
	row.LocalID = rest.field("external_id").rank > 0 && len(row.ExternalID) < uniqueIDLength
	if row.Content == "" {
		return row
	}
	if unmapped != "" {
		row.FormerContents = []string{row.Content}
		row.Content = joinContent(row.Content, unmapped)
	}
	if row.BasedOn != nil || !slices.EqualFunc(r, inferred, func(a, b member) bool { return a.field == b.field }) {
		row.FormerContents = append(row.FormerContents, f.formerContent(r))
	}
	return row
}

// inferFields uses the values of r to select the deadline column and to detect a free-text status.
func (f *File) inferFields(r record) (record, error) {
	r, err := f.withDeadline(r)
	return withStatusAsText(r), err
}

// formerContent returns the content that 0.3.0 produced for r. That release inferred no fields and had no based_on.
func (f *File) formerContent(r record) string {
	content, hasContent := params.Scalar(r.field("content").value)
	if hasContent {
		r = f.withDates(r)
	}
	_, unmapped := f.extractUnmapped(r.unmap(func(m member) bool { return m.field == "based_on" }))
	return joinContent(content, unmapped)
}

// joinContent appends unmapped, the formatted unmapped columns, to content. Either may be empty.
func joinContent(content, unmapped string) string {
	if content == "" || unmapped == "" {
		return content + unmapped
	}
	return content + " (" + unmapped + ")"
}

// extractUnmapped removes the unmapped columns from r and formats them for the content. A column that may mark the row as ended stays
// in rest, where it is rejected.
func (f *File) extractUnmapped(r record) (rest record, unmapped string) {
	var rawText []string
	for i, m := range f.withDetails(r) {
		isTopLevel := i < len(r)
		isUsed := isLifecycleField(m.field) || m.field != "" && r.field(m.field).value != nil && r.field(m.field).rank == m.rank
		if m.value.Kind() == '[' && m.field == "" && !mayEnd(m) {
			var words []string
			_ = json.Unmarshal(m.value, &words) // only arrays of strings are kept as text
			m.value = quoteJSON(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", "))
		}
		m.isStored = slices.Contains(detailNames, m.normalized) && m.value.Kind() == '{' &&
			!slices.ContainsFunc(f.parseNested(m), func(detail member) bool { return detail.hasValue() && detail.text() == "" })
		isUnmapped := !isUsed && !mayEnd(m) && m.text() != "" && (isTopLevel || !m.impliesCreated)
		if isUnmapped {
			rawText = append(rawText, m.name+": "+m.text())
		} else if isTopLevel {
			rest = append(rest, m)
		}
	}
	return rest, strings.Join(rawText, "; ")
}

// uniqueIDLength is the length from which an id is assumed to be generated rather than a row number.
const uniqueIDLength = 16

// parseRow converts r, whose members are already mapped to fields, to a row.
func (f *File) parseRow(location string, r record) importer.Row {
	row := importer.Row{Location: location}
	r = f.withDates(r)
	for _, m := range r {
		row.Columns = append(row.Columns, m.field)
	}
	row.Err = cmp.Or(f.checkNames(r), f.readFields(&row, r), f.readLifecycle(&row, r))
	if _, known := memory.Canonical(memory.Types, row.Type); !known && row.Type != "" { // an unknown type becomes a tag
		row.Type, row.Tags = "", append(row.Tags, makeTag("", row.Type))
	}
	if row.Err == nil && !row.Deleted && r.field("content").value == nil {
		var columns []string
		for _, m := range r {
			columns = append(columns, m.name)
		}
		row.Err = f.errNoContent(columns)
	}
	for _, date := range row.Dates() {
		*date = f.normalizeDate(*date)
	}
	return row
}

// checkNames records the unused members of r as ignored. It returns an error if two map to one field with equal rank.
func (f *File) checkNames(r record) error {
	for _, m := range r {
		if m.field == "" {
			if m.hasValue() && !m.isStored {
				f.ignore(m.name)
			}
			continue
		}
		best := r.field(m.field)
		switch {
		case best.name == m.name || isLifecycleField(m.field):
		case best.rank == m.rank:
			return apierror.Invalid("two fields both map to %s. Keep one.", m.field)
		case m.hasValue():
			f.ignore(m.name)
		}
	}
	return nil
}
