package parse

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
)

// MemantoRows yields a row for each of items, the documents that Memanto stores in a Moorcheh namespace.
func (f *File) MemantoRows(items iter.Seq2[moorcheh.Item, error]) iter.Seq2[importer.Row, error] {
	f.Format = "Memanto namespace"
	return f.newRowIterator(func() error {
		for item, err := range items {
			if err != nil {
				return err
			}
			if item.IsSummary {
				f.ignore("Moorcheh's summaries")
			} else if !f.emit(f.parseMemantoItem(item)) {
				break
			}
		}
		return nil
	})
}

// parseMemantoItem parses a Memanto document: "[TYPE] title", the content and "Tags: a, b", separated by blank lines, with the other
// fields in flat metadata.
func (f *File) parseMemantoItem(item moorcheh.Item) importer.Row {
	members := object{}
	for name, value := range item.Metadata {
		members[name] = value
	}
	meta := f.newRecord(members)
	uploaded := assumeUTC(member{value: item.CreatedAt}.text())
	r := meta.without("sourceref").set("content", item.Text).set("external_id", string(item.ID)).set("source_uri", meta.get("sourceref").text())
	row := f.parseMemantoFields("document "+string(item.ID), r, "")
	row.CreatedAt = cmp.Or(row.CreatedAt, uploaded)
	// Of two documents with the same id and date, the later upload takes precedence.
	if span, err := dateparse.Parse(uploaded, time.UTC); err == nil {
		row.Version = int(span.Start.Unix())
	}
	splitMemantoContent(&row)
	return row
}

// parseMemantoFields reads the fields that Memanto's namespaces and exports have in common.
func (f *File) parseMemantoFields(location string, r record, title string) importer.Row {
	validTo := cmp.Or(r.get("expiredat").text(), r.get("expiresat").text())
	// agent_id is Memanto's own id, ttl_seconds is redundant with expires_at, and a contradiction only lowers Memanto's trust score.
	r = r.without("agentid", "ttlseconds", "expiredby", "contradictiondetected")
	if validTo != "" {
		r = r.set("valid_to", validTo)
	}
	row := f.parseRow(location, r)
	if title != "Untitled" {
		row.Title = cmp.Or(row.Title, title)
	}
	row.Provenance = cmp.Or(row.Provenance, "imported")
	row.Source = cmp.Or(row.Source, "memanto")
	for _, date := range row.Dates() {
		*date = assumeUTC(*date)
	}
	return row
}

func splitMemantoContent(row *importer.Row) {
	top, rest, hasHeader := strings.Cut(row.Content, "\n\n")
	if !hasHeader || !strings.HasPrefix(top, "[") {
		return
	}
	kind, title, hasHeader := strings.Cut(top[1:], "] ")
	if hasHeader && strings.EqualFold(kind, cmp.Or(row.Type, kind)) {
		row.Type, row.Title = kind, title
		row.Content = strings.TrimSuffix(rest, "\n\nTags: "+strings.Join(row.Tags, ", "))
	}
}

var localTimestamp = lazyregexp.New(`^\d{4}-\d\d-\d\d[T ][\d:.]+$`)

// assumeUTC appends Z to a timestamp without an offset, which older Memanto releases wrote in UTC.
func assumeUTC(timestamp string) string {
	if localTimestamp().MatchString(timestamp) {
		return timestamp + "Z"
	}
	return timestamp
}
