package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// historyItem is a version in a memory's history, with its differences from the previous version.
type historyItem struct {
	recall.HistoryVersion
	Diff    []format.Segment
	Changes []string
}

// editor is the form that corrects one version, or adds a memory.
type editor struct {
	Version  int
	Summary  string
	Upcoming bool
	// Values has the version's fields or, after an error, the submitted values, in which case Open is true.
	Values url.Values
	Open   bool
}

type memoryPage struct {
	Last recall.HistoryVersion
	// Now is the current version, or else the first upcoming one, or else the last.
	Now service.Hit
	// Task is the first active version that can be marked as done, or nil.
	Task       *service.Hit
	History    []historyItem
	Redactions []recall.Redaction
	Held       bool
	// Quarantine is the id of the review that hides the memory.
	Quarantine string
	Editors    []editor
	// Holds is true if a version is current or upcoming. Erasable lists the fields that can be redacted.
	Holds    bool
	Erasable []string
	// Dependencies has the memories that this one is based on, and Dependents those based on it.
	Dependencies []service.Hit
	Dependents   recall.RecallResult
}

func loadMemory(v *requestContext) (any, error) {
	history, err := api.FullHistory(v.ctx, v.call, v.Get("agent"), v.Get("id"))
	if err != nil {
		return nil, err
	}
	page := &memoryPage{Redactions: history.Redactions, Quarantine: history.Quarantine}
	agentInfo, err := invoke[workspace.GetAgentResult](v, "get_agent", workspace.AgentRequest{AgentID: v.Get("agent")})
	if err != nil {
		return nil, err
	}
	page.Held = agentInfo.Agent != nil && agentInfo.Agent.LegalHold
	v.addWarnings(history.Unrecorded)
	for i, version := range history.Versions {
		page.add(v, version, withSharedFields(version.Hit, history.Versions), i == len(history.Versions)-1)
	}
	page.restoreRejectedForm(v)
	return page, page.addLinks(v)
}

// withSharedFields returns hit with the tags, confidence and pin of the last of versions, since those apply to the whole memory.
func withSharedFields(hit service.Hit, versions []recall.HistoryVersion) *service.Hit {
	last := &versions[len(versions)-1].Metadata
	hit.Metadata.Tags, hit.Metadata.Confidence, hit.Metadata.Pinned = last.Tags, last.Confidence, last.Pinned
	return &hit
}

// add appends version to the page. effective is the same version with the memory's shared fields.
func (p *memoryPage) add(v *requestContext, version recall.HistoryVersion, effective *service.Hit, isLast bool) {
	s := historyItem{HistoryVersion: version, Diff: []format.Segment{{Text: version.Content}}}
	if p.History != nil && version.Content != "" && p.Last.Content != "" {
		s.Diff, s.Changes = format.DiffWords(p.Last.Content, version.Content), describeChanges(&p.Last.Hit, &version.Hit)
	}
	p.History, p.Last = append(p.History, s), version
	m := &version.Metadata
	if version.Content+version.Title+version.Reason+m.Source != "" || len(m.Tags) > 0 || m.Citation != nil || m.Party != nil {
		p.Erasable = write.RedactableFields
	}
	isActiveVersion := isActive(&version.Hit) && !version.Retraction
	if !p.Holds {
		p.Now = *effective
	}
	if isActiveVersion && p.Task == nil && isTask(&version.Hit) {
		p.Task = &version.Hit
	}
	p.Holds = p.Holds || isActiveVersion
	editable := isActiveVersion || isLast && displayStatus(version.Hit) == "expired"
	if editable && v.CanEdit() && p.Quarantine == "" {
		p.Editors = append(p.Editors, newEditor(effective))
	}
}

func newEditor(version *service.Hit) editor {
	e := editor{Version: version.Version, Summary: "Correct or update", Upcoming: version.Status == "upcoming", Values: formValues(version)}
	if e.Upcoming {
		e.Summary = "Correct what is planned for " + format.Date(version.Metadata.ValidFrom)
	}
	return e
}

// restoreRejectedForm puts a rejected correction back in its version's editor or, if that version was replaced, in the first editor.
func (p *memoryPage) restoreRejectedForm(v *requestContext) {
	if len(p.Editors) > 0 && v.ShouldRefill("correct") {
		i := max(0, slices.IndexFunc(p.Editors, func(e editor) bool { return strconv.Itoa(e.Version) == v.Get("version") }))
		p.Editors[i].Values, p.Editors[i].Open = v.mergeUserEdits(p.History, p.Editors[i].Values), true
	}
}

// mergeUserEdits returns newest with the user's own edits applied, so that saving again reverts no other user's change.
func (v *requestContext) mergeUserEdits(steps []historyItem, newest url.Values) url.Values {
	number, _ := strconv.Atoi(v.Get("version"))
	if number < 1 || number > len(steps) {
		return v.Form
	}
	original, merged := formValues(&steps[number-1].Hit), format.MergeValues(v.Form)
	for name := range original {
		if !v.isEdited(original, name) {
			merged[name] = newest[name]
		}
	}
	return merged
}

func (p *memoryPage) addLinks(v *requestContext) (err error) {
	matter := string(workspaceOf(p.Now.AgentID))
	request := recall.RecallRequest{AgentID: matter, Query: "*", BasedOn: p.Now.ID}
	if p.Dependents, _, err = v.recallPage("recall_current", request, 0, rowsPerPage); err != nil || len(p.Now.Metadata.BasedOn) == 0 {
		return err
	}
	dependencies, err := invoke[workspace.MemoryList](v, "list_memories", workspace.MemoriesRequest{AgentID: matter, IDs: p.Now.Metadata.BasedOn})
	p.Dependencies = dependencies.Memories
	return err
}

func describeChanges(earlier, later *service.Hit) (lines []string) {
	before, after := &earlier.Metadata, &later.Metadata
	citation := func(m *service.Metadata) *memory.Citation { return cmp.Or(m.Citation, &memory.Citation{}) }
	party := func(m *service.Metadata) string {
		return strings.Join(slices.DeleteFunc(m.Party.Texts(), isEmpty), ", ")
	}
	yesNo := map[bool]string{true: "yes", false: "no"}
	for _, field := range [...][3]string{
		{"Title", explicitTitle(*earlier), explicitTitle(*later)},
		{"Type", before.MemoryType, after.MemoryType},
		{"Tags", strings.Join(before.Tags, ", "), strings.Join(after.Tags, ", ")},
		{"Confidence", fmt.Sprint(before.Confidence), fmt.Sprint(after.Confidence)},
		{"Provenance", format.Identifier(before.Provenance), format.Identifier(after.Provenance)},
		{"Source", before.Source, after.Source},
		{"Citation", citation(before).SourceURI, citation(after).SourceURI},
		{"True until", format.Date(before.ValidTo), format.Date(after.ValidTo)},
		{"Place in it", citation(before).SourceSpan, citation(after).SourceSpan},
		{"Quote", citation(before).Quote, citation(after).Quote},
		{"Party", party(before), party(after)},
		{"Pinned", yesNo[before.Pinned], yesNo[after.Pinned]},
		{"Done", yesNo[before.Done], yesNo[after.Done]},
		{"Due", format.Date(before.DueAt), format.Date(after.DueAt)},
	} {
		if field[1] != field[2] {
			lines = append(lines, fmt.Sprintf("%s: %s → %s", field[0], cmp.Or(field[1], "none"), cmp.Or(field[2], "none")))
		}
	}
	return lines
}

type erasedPage struct {
	// Memories has the last version of each memory.
	Memories []service.Hit
	Next     string
}

// loadErased lists the memories with erased text. It uses the audit log, since a search cannot find them.
func loadErased(v *requestContext) (any, error) {
	var page erasedPage
	entries, cursor, err := v.fetchAuditEntries(hitsPerPage, func(e *audit.AuditEntry) bool { return e.Action == "redact" && isMemory(e) })
	if cursor != "" {
		page.Next = format.LinkWithValues("erased", v.Form, "cursor", cursor)
	}
	seen := map[string]bool{}
	for _, e := range entries {
		if seen[e.MemoryID] {
			continue
		}
		seen[e.MemoryID] = true
		history, err := api.FullHistory(v.ctx, v.call, e.AgentID, e.MemoryID)
		if err == nil { // its agent may be deleted, or not readable by the user
			page.Memories = append(page.Memories, history.Versions[len(history.Versions)-1].Hit)
		}
	}
	return page, err
}
