package parse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// fieldNames lists each field's canonical name followed by its aliases, in order of precedence.
var fieldNames = [][]string{
	{"content", "memory", "text"},
	{"memory_type", "type"},
	{"title"},
	{"tags", "tag"},
	{"confidence"},
	{"pinned"},
	{"party"},
	{"based_on"},
	{"provenance"},
	{"source"},
	{"source_uri"},
	{"source_span"},
	{"quote"},
	{"captured_at"},
	{"valid_from", "valid_at", "effective_from", "effective_date"},
	{"valid_to", "valid_until", "expires_at", "expired_at", "expires", "expires_on", "expiry", "expiry_date", "expiration", "expiration_date",
		"effective_to", "effective_until", "valid_through", "valid_till"},
	{"due_at", "due", "due_date", "due_on", "deadline"},
	{"done", "completed"},
	{"agent_id", "agent"},
	{"external_id", "id", "uuid", "memory_id", "_id"},
	{"version"},
	{"created_at", "created", "created_on", "created_time", "date_created", "recorded_at", "timestamp", "date"},
	{"updated_at", "updated", "updated_on", "last_updated", "modified", "modified_at", "last_modified", "last_edited_time"},
	{"status", "state", "lifecycle_state"},
	{"active", "is_active", "current", "is_current", "is_latest", "enabled"},
	{"deleted", "deleted_at", "is_deleted", "removed", "trashed", "forgotten", "is_forgotten"},
	{"archived", "archived_at", "is_archived", "invalid_at", "superseded", "retracted", "expired", "obsolete", "deprecated"},
	{"replaced_by", "superseded_by"},
	{"replaces", "supersedes"},
}

// fieldMapping is the field to which a column name maps. Of two names for one field, the lower rank takes precedence.
type fieldMapping struct {
	field string
	rank  int
}

var fieldMappings = sync.OnceValue(func() map[string]fieldMapping {
	all := map[string]fieldMapping{}
	for _, aliases := range fieldNames {
		for rank, name := range aliases {
			all[normalizeName(name)] = fieldMapping{aliases[0], rank}
		}
	}
	return all
})

// normalizeName maps "Memory Type", "memoryType" and "memory_type" to one name. "_id" remains distinct from "id".
func normalizeName(name string) string {
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if strings.HasPrefix(name, "_") {
		return "_" + letters
	}
	return cmp.Or(letters, name)
}

// ParseColumns parses FIELD=COLUMN pairs, such as "content=Decision", into the value of Options.Columns.
func ParseColumns(pairs []string) (map[string]string, error) {
	columns := map[string]string{}
	for _, pair := range pairs {
		name, column, _ := strings.Cut(pair, "=")
		field := fieldMappings()[normalizeName(name)].field
		switch {
		case field == "" || strings.TrimSpace(column) == "":
			var fields []string
			for _, aliases := range fieldNames {
				fields = append(fields, aliases[0])
			}
			return nil, apierror.Invalid("option 'column' %.60q is not FIELD=COLUMN, as in content=Decision. The fields are: %s.", pair, strings.Join(fields, ", "))
		case columns[field] != "":
			return nil, apierror.Invalid("option 'column' names two columns for %s. Keep one.", field)
		}
		columns[field] = strings.TrimSpace(column)
	}
	return columns, nil
}

// columnInfo classifies a column name, after Options.Columns and Options.Ignore are applied.
type columnInfo struct {
	// normalized is the result of normalizeName, or "" for an ignored column.
	normalized string
	fieldMapping
	// impliesEnd is true for an unmapped name that may mark a memory as no longer valid.
	impliesEnd bool
	// impliesValid is true for an unmapped name that may mark it as valid, and impliesCreated for one that may be its recording time.
	impliesValid, impliesCreated bool
	// isDeadline is true for an unmapped name such as "Filing deadline".
	isDeadline bool
}

// columnCache caches the columnInfo of each name, since names repeat on every row.
type columnCache map[string]columnInfo

const maxCachedColumns = 10_000

func (f *File) lookupColumn(name string) columnInfo {
	k, known := f.columnCache[name]
	if known {
		return k
	}
	k = f.classifyColumn(name)
	if f.columnCache == nil {
		f.columnCache = columnCache{}
	}
	if len(f.columnCache) < maxCachedColumns {
		f.columnCache[strings.Clone(name)] = k
	}
	return k
}

func (f *File) classifyColumn(name string) columnInfo {
	normalized := normalizeName(name)
	if slices.ContainsFunc(f.Ignore, func(ignored string) bool { return normalizeName(ignored) == normalized }) {
		return columnInfo{}
	}
	for _, field := range slices.Sorted(maps.Keys(f.Columns)) {
		if normalizeName(f.Columns[field]) == normalized {
			return columnInfo{normalized: normalizeName(field), fieldMapping: fieldMapping{field: field}}
		}
	}
	mapping := fieldMappings()[normalized]
	if mapping.field == "based_on" && strings.Contains(name, " ") { // a handwritten "Based on" column has prose, not ids
		mapping = fieldMapping{}
	}
	content := f.Columns["content"]
	if content != "" && normalized == normalizeName(content)+"id" { // such as decision_id next to decision
		mapping = fieldMapping{"external_id", len(fieldMappings())}
	}
	if f.Columns[mapping.field] != "" {
		return columnInfo{}
	}
	k := columnInfo{normalized: normalized, fieldMapping: mapping}
	if mapping.field == "" {
		k.impliesEnd, k.isDeadline = isEndingName(name), isDeadlineName(name)
		k.impliesValid = validityName().MatchString(normalized)
		k.impliesCreated = recordingName().MatchString(normalized) || content != "" && normalized == normalizeName(content)+"date"
	}
	return k
}

// checkColumnsFound returns an error if a name in Options.Columns matched no column, since a misspelling would lose that field.
func (f *File) checkColumnsFound() error {
	seen := slices.Sorted(maps.Keys(f.columnCache))
	for _, field := range slices.Sorted(maps.Keys(f.Columns)) {
		if !slices.ContainsFunc(seen, func(name string) bool { return f.columnCache[name].field == field }) {
			return apierror.Invalid("option 'column' %s=%s names no column of its own. The columns are: %s.", field, f.Columns[field], listNames(seen))
		}
	}
	return nil
}

// errNoContent returns an error that lists columns and shows how to select the content column.
func (f *File) errNoContent(columns []string) error {
	if named := f.Columns["content"]; named != "" {
		return apierror.Invalid("option 'column' content=%s names no column. The columns are: %s.", named, listNames(columns))
	}
	example := "NAME"
	for _, name := range slices.Backward(columns) {
		if name != "" && f.lookupColumn(name).field == "" && !strings.HasSuffix(normalizeName(name), "id") {
			example = fmt.Sprintf("%.60s", name)
		}
	}
	flag := "content=" + example
	if strings.Contains(flag, " ") {
		flag = "'" + flag + "'"
	}
	return apierror.Invalid("there is no content: no field or column named content is among %s. Name the one that contains it, as in option 'column' %s.",
		listNames(columns), flag)
}

func listNames(columns []string) string {
	const maxNames = 40
	var quoted []string
	for _, name := range columns[:min(len(columns), maxNames)] {
		if name != "" {
			quoted = append(quoted, fmt.Sprintf("%.60q", name))
		}
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}
