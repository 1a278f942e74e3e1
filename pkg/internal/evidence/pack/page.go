package pack

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// A verifier renders the page again and compares it. This file and its template are therefore part of the pack format: a change to their
// output needs a new format version, and older versions must render unchanged.
//
//go:embed page.html
var pageTemplate string

// reportPage is the data of a pack's HTML page.
type reportPage struct {
	Memories []*memorySection
	// Events lists the entries that concern no memory.
	Events []agentEvent
	Reads  []readRow
	// Names maps each workspace to its name, for the page title.
	Names map[string]string

	Format   int
	template *template.Template
	retain   retainFunc
	sink     sink
	hasLinks bool
	byID     map[[2]string]*memorySection
	hashes   map[ledger.Ref]string
	// readIndexes maps the id of a read's first receipt to its index in Reads.
	readIndexes map[string]int
}

func newReportPage(format int, retain retainFunc) (s *reportPage, err error) {
	s = &reportPage{
		Format: format, retain: retain, Names: map[string]string{},
		byID: map[[2]string]*memorySection{}, hashes: map[ledger.Ref]string{}, readIndexes: map[string]int{},
	}
	// The template has written its preceding text to the sink when it calls this function.
	fragments := template.FuncMap{"fragment": func(f *fragment) (string, error) { return "", s.sink.writeFragment(f) }}
	text := strings.ReplaceAll(pageTemplate, "\r\n", "\n") // a checkout may have converted the line endings
	s.template, err = template.New(pageFile).Funcs(fragments).Parse(text)
	return s, err
}

// agentEvent is an entry that is about no memory.
type agentEvent struct {
	Agent    string
	Fragment *fragment
}

type memorySection struct {
	Number    int
	Agent, ID string
	Events    []*fragment
	Doubts    []string
}

// event is one entry.
type event struct {
	Agent, At, What, Who string
	Seq                  uint64
	Newer                bool
	Content              string
	Details              []detail
	// Missing names the fields that were erased from the entry.
	Missing string
}

type detail struct{ Name, Value string }

type readRow struct {
	ID, At, Who, Conversation, Tool, Dates, Shown string
	Newer, lost                                   bool
}

// formatInOffset formats at in its original offset, if one was stored, so that it shows the intended day.
func formatInOffset(at time.Time, offset ledger.Offset) string {
	zone := offset.Zone(nil)
	if zone == nil || at.IsZero() {
		return formatTime(at)
	}
	return at.In(zone).Format("2006-01-02 15:04:05 UTC-07:00")
}

func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2 Jan 2006 15:04:05")
}

var actionLabels = map[ledger.Action]string{
	ledger.CreateAgent: "Record opened", ledger.DeleteAgent: "All earlier text erased", ledger.Redact: "Text erased",
	ledger.SetHold: "Legal hold set", ledger.ReleaseHold: "Legal hold released",
	ledger.OpenConflict:  "Possible conflict noted",
	ledger.NameWorkspace: "Matter named", ledger.CloseWorkspace: "Matter closed", ledger.ReopenWorkspace: "Matter reopened",
	ledger.Propose: "Proposed, and not in force", ledger.Quarantine: "Put in quarantine",
}

func actionLabel(e *ledger.Entry) string {
	switch e.Action {
	case ledger.Remember, ledger.Update:
		return fmt.Sprintf("Version %d", e.Version)
	case ledger.Retract:
		return fmt.Sprintf("Version %d: withdrawn", e.Version)
	case ledger.Review:
		return "Reviewed: " + strings.ReplaceAll(e.Verdict, "_", " ")
	}
	return cmp.Or(actionLabels[e.Action], string(e.Action))
}

func formatActor(principal, onBehalfOf string) string {
	if onBehalfOf == "" {
		return principal
	}
	return principal + ", saying it acted for " + onBehalfOf
}

func (s *reportPage) addEntry(e *ledger.Entry, newer bool) error {
	fields, err := memory.FieldsOf(e)
	if err != nil {
		return err
	}
	agent := unique.Make(e.Agent).Value() // interned, so that it does not retain the entry
	s.hashes[ledger.Ref{Agent: agent, Seq: e.Seq}] = strings.Clone(e.Hash)
	s.hasLinks = s.hasLinks || e.BasedOn != nil
	if e.Action == ledger.NameWorkspace {
		s.Names[agent] = e.Body[ledger.Description].Value
	}
	ev := event{
		Agent: e.Agent, At: formatTime(e.At), What: actionLabel(e), Who: formatActor(e.Principal, e.OnBehalfOf), Seq: e.Seq, Newer: newer,
		Content: fields.Content, Details: detailsOf(e, &fields), Missing: strings.Join((e.Committed() &^ e.Present()).Names(), ", "),
	}
	var html bytes.Buffer
	if err := s.template.ExecuteTemplate(&html, "event", ev); err != nil {
		return err
	}
	shown := new(s.retain(html.Bytes()))
	if e.MemoryID == "" {
		s.Events = append(s.Events, agentEvent{agent, shown})
		return nil
	}
	key := [2]string{agent, strings.Clone(e.MemoryID)}
	if s.byID[key] == nil {
		s.byID[key] = &memorySection{Number: len(s.Memories) + 1, Agent: agent, ID: key[1]}
		s.Memories = append(s.Memories, s.byID[key])
	}
	s.byID[key].Events = append(s.byID[key].Events, shown)
	return nil
}

func detailsOf(e *ledger.Entry, f *memory.Fields) []detail {
	citation := cmp.Or(f.Citation, &memory.Citation{})
	details := []detail{
		{"Title", f.Title}, {"Tags", strings.Join(f.Tags, ", ")}, {"Said by", f.Source},
		{"Document", strings.TrimSpace(citation.SourceURI + " " + citation.SourceSpan)}, {"Quote", citation.Quote}, {"Read on", citation.CapturedAt},
		{"Takes effect", formatInOffset(e.ValidFrom, e.Offsets.From)}, {"True until", formatInOffset(e.ValidTo, e.Offsets.To)},
		{"Due", formatInOffset(e.DueAt, e.Offsets.Due)},
		{"Dated by its import", formatTime(e.CreatedAt)}, {"Proposed by", e.Author}, {"Scope", e.Scope},
		{"Fields", strings.Join(e.Erases.Names(), ", ")}, {"Description", e.Body[ledger.Description].Value}, {"Reason", e.Body[ledger.Reason].Value},
	}
	if party := f.Party; party != nil {
		details = append(details, detail{"Party", party.Name}, detail{"Role", party.Role},
			detail{"Also known as", strings.Join(party.AKA, "; ")}, detail{"Related to", strings.Join(party.Related, "; ")})
	}
	for _, link := range e.BasedOn {
		details = append(details, detail{"Based on", fmt.Sprintf("%s version %d, in %s", link.MemoryID, link.Version, link.Agent)})
	}
	if e.Pinned {
		details = append(details, detail{"Pinned", "yes"})
	}
	if e.Done {
		details = append(details, detail{"Done", "yes"})
	}
	if e.MemoryType != "" {
		kind := fmt.Sprintf("%s (%s, confidence %v)", e.MemoryType, strings.ReplaceAll(e.Provenance, "_", " "), e.Confidence)
		details = slices.Insert(details, 0, detail{"Kind", kind})
	}
	return slices.DeleteFunc(details, func(d detail) bool { return d.Value == "" })
}

// describe returns the page's description of what a read returned from one ledger.
func (s *reportPage) describe(from *receipt.Source) string {
	var shown []string
	if from.Seq == 0 {
		return "a check of names"
	}
	if from.Whole {
		shown = append(shown, fmt.Sprintf("all of %s up to entry %d", from.Agent, from.Seq))
	}
	for _, version := range from.Shown {
		name := version.ID
		if m := s.byID[[2]string{from.Agent, version.ID}]; m != nil {
			name = fmt.Sprint("memory ", m.Number)
		}
		if version.Review != "" {
			shown = append(shown, name+" as proposed")
		} else {
			shown = append(shown, fmt.Sprintf("%s version %d", name, version.Version))
		}
	}
	return strings.Join(shown, "; ")
}

// addRead adds one leaf. From format 2 on, the leaves of one read are merged into one row.
func (s *reportPage) addRead(r *receipt.Receipt, newer bool) {
	from := &r.From[0]
	read := readOf(r, newer)
	read.Shown = s.describe(from)
	if s.Format == 1 {
		s.Reads = append(s.Reads, read)
		return
	}
	if reading := from.ReadPosition(); !reading.Matches(s.hashes[reading.Ref]) {
		read.lost = true
		read.Shown = fmt.Sprintf("not known: it read %s up to entry %d of a history that the record no longer has", from.Agent, from.Seq)
	}
	read.ID, _, _ = strings.Cut(read.ID, ".")
	index, known := s.readIndexes[read.ID]
	if !known {
		s.readIndexes[read.ID] = len(s.Reads)
		s.Reads = append(s.Reads, read)
		return
	}
	whole := &s.Reads[index]
	whole.Shown += "; " + read.Shown
	whole.Newer, whole.lost = whole.Newer || read.Newer, whole.lost || read.lost
}

func readOf(r *receipt.Receipt, newer bool) readRow {
	var dates []string
	if r.AsOf != "" {
		dates = append(dates, "as known at "+r.AsOf)
	}
	if r.ValidAt != "" {
		dates = append(dates, "as true at "+r.ValidAt)
	}
	claims := map[string]string{receipt.OnBehalfOf: r.OnBehalfOf, receipt.Conversation: r.Conversation}
	for _, claim := range r.Erased() {
		claims[claim.Field] = "(erased)"
	}
	return readRow{
		ID: r.ID, At: formatTime(r.At), Who: formatActor(r.Principal, claims[receipt.OnBehalfOf]), Conversation: claims[receipt.Conversation],
		Tool: r.Tool, Dates: strings.Join(dates, ", "), Newer: newer,
	}
}

func (s *reportPage) render(to sink, report Report) error {
	s.sink = to
	return s.template.Execute(to, struct {
		Story           *reportPage
		Report          Report
		Agents          []string
		Title, SignedAt string
	}{s, report, slices.Sorted(maps.Keys(report.Heads)), s.title(report), formatTime(report.SignedAt)})
}

// title names the matter, from format 2 on.
func (s *reportPage) title(report Report) string {
	const plain = "Record of memories and reads"
	if s.Format == 1 {
		return plain
	}
	if name := s.Names[string(report.Scope)]; name != "" {
		return fmt.Sprintf("%s: %s (%s)", plain, name, report.Scope)
	}
	return fmt.Sprintf("%s: %s", plain, report.Scope)
}
