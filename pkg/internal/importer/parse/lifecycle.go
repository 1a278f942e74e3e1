package parse

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
)

// lifecycle is the state of a memory in its source. Greater values are more final.
type lifecycle int

const (
	stateActive lifecycle = iota
	// statePending marks an active row whose status is stored as a tag.
	statePending
	stateDone
	stateEnded
	stateDeleted
)

// statusWords lists the recognized statuses of each state, in normalized form.
var statusWords = map[lifecycle][]string{
	stateActive: {"", "active", "current", "live", "valid", "inforce", "upcoming", "provisional", "open", "todo", "inprogress",
		"accepted", "approved", "confirmed", "final", "published"},
	statePending: {"pending", "notstarted", "new", "started", "doing", "ongoing", "blocked", "waiting", "onhold", "inreview", "underreview",
		"overdue", "planned", "scheduled", "backlog", "draft", "proposed", "tbd"},
	stateDone: {"done", "complete", "completed", "finished", "closed", "filed", "resolved", "sent", "served", "paid", "submitted"},
	stateEnded: {"archived", "archive", "paused", "inactive", "superseded", "replaced", "merged", "retracted", "expired", "obsolete",
		"outdated", "deprecated", "retired", "revoked", "withdrawn", "rejected", "cancelled", "canceled", "invalid"},
	stateDeleted: {"deleted", "delete", "removed", "trash", "trashed", "erased", "forgotten"},
}

func lifecycleOfStatus(status string) (lifecycle, bool) {
	if word, _, names := strings.Cut(strings.ToLower(status), " by "); names && (word == "superseded" || word == "replaced") {
		return stateEnded, true
	}
	for s, words := range statusWords {
		if slices.Contains(words, normalizeName(status)) {
			return s, true
		}
	}
	return stateActive, false
}

var endingName = lazyregexp.New(`(?:^| )(?:(?:delet|archiv|expir|supersed|replac|retract|revok|obsolet|deprecat|invalid|negat|` +
	`cancel|remov|withdr|inactiv|disabl|outdat|forgot|trash|tombston|contradict|lifecycle|terminat|rescind|repeal|retire[ds]|` +
	`discard|dismiss|reject|overrid|overrul|overturn|suppress|suspend|paused|revers(?:ed|al)|revert|abandon|refut|purg|erased|lapsed|sunset|` +
	`discontinu|incorrect|untrue|no longer|` +
	`gelöscht|geloescht|(?:un)?gültig|abgelaufen|storniert|supprim|annul|eliminad|borrad|caduc|vencid|удал[её]н|архив)\pL*|` +
	`status|state|stale|valid|until|ttl|ended|polarity|void|voided|hidden|closed|is true|is false|statut|estado|stato|статус|` +
	`ends? (?:date|time|on|at))(?: |$)|^ends?$|删除|削除|状态`)

var wordBoundary = lazyregexp.New(`(\p{Ll})(\p{Lu})|[^\pL]+`)

// splitName returns the words of a name such as "filingDeadline", in lower case and with spaces between them.
func splitName(name string) string {
	return strings.TrimSpace(strings.ToLower(wordBoundary().ReplaceAllString(name, "$1 $2")))
}

func isEndingName(name string) bool {
	spaced := splitName(name)
	isAboutAlternatives := strings.Contains(spaced, "alternatives") || strings.Contains(spaced, "options") // such as "rejected alternatives"
	return endingName().MatchString(spaced) && !isAboutAlternatives
}

// validityName matches a normalized name such as is_valid or "In force?", for which a false value ends the memory.
var validityName = lazyregexp.New(`^(?:is)?(?:still|currently)?(?:valid|true|correct|live|effective|inforce|ineffect|inuse|applies|applicable|` +
	`active|current|relevant|approved|accepted|gültig|aktiv|actif|vigente)$|[^n]valid$`)

// mayEnd reports whether m is an unmapped member that may mark its memory as no longer valid.
func mayEnd(m member) bool {
	set, isBoolean := parseBoolean(m)
	switch {
	case m.field != "":
		return false
	case m.impliesValid && isBoolean:
		return !set
	}
	// A phrase stays in the content, where it explains itself.
	s, _ := lifecycleOfStatus(m.text())
	isOneWord := !strings.Contains(m.text(), " ") || wholeDate().MatchString(m.text())
	return isOneWord && (s >= stateEnded || m.impliesEnd && !isUnset(m))
}

var detailNames = []string{
	"metadata", "meta", "attributes", "properties", "props", "payload", "fields", "extra", "extras", "details", "info", "flags",
}

// withDetails returns r followed by the members of its nested objects that are named in detailNames.
func (f *File) withDetails(r record) record {
	all := slices.Clip(r)
	for _, m := range r {
		if slices.Contains(detailNames, m.normalized) {
			all = append(all, f.parseNested(m)...)
		}
	}
	return all
}

func isLifecycleField(field string) bool {
	return slices.Contains([]string{"status", "active", "deleted", "archived", "replaced_by", "replaces", "valid_to", "done"}, field)
}

// readLifecycle applies the lifecycle members of r and its metadata to row. It returns an error for a member that may end the memory
// and has an unrecognized value.
func (f *File) readLifecycle(row *importer.Row, r record) error {
	var ambiguous member
	for _, m := range f.withDetails(r) {
		isRecognized := !mayEnd(m)
		if isLifecycleField(m.field) {
			isRecognized = applyLifecycleMember(row, m)
		}
		if !isRecognized && ambiguous.name == "" {
			ambiguous = m
		}
	}
	if ambiguous.name == "" || row.Deleted || row.Ended {
		return nil
	}
	return apierror.Invalid("%.60q is %.60s, which may mean that the memory is no longer valid. "+
		"Make it a status such as active, done, archived or deleted, or name its field with option 'column', such as status or valid_to. "+
		"If it means no such thing, add option 'ignore' %.60q.",
		ambiguous.name, ambiguous.value, ambiguous.name)
}

// applyLifecycleMember applies m to row, and reports whether its value was recognized.
func applyLifecycleMember(row *importer.Row, m member) bool {
	set, isBoolean := parseBoolean(m)
	isDate := !isBoolean && strings.ContainsAny(m.text(), "0123456789")
	switch {
	case m.field == "active":
		row.Ended = row.Ended || isBoolean && !set
		return isBoolean || isUnset(m)
	case isUnset(m):
	case m.field == "status":
		s, known := lifecycleOfStatus(m.text())
		if applyLifecycle(row, s); s == statePending {
			row.Tags = append(row.Tags, makeTag(importer.StatusTagPrefix, m.text()))
		}
		return known && m.text() != ""
	case m.field == "valid_to":
		row.ValidTo = cmp.Or(row.ValidTo, m.text())
		return row.ValidTo == m.text() && m.text() != ""
	case m.field == "replaced_by":
		row.Ended, row.ReplacedBy = true, m.text()
	case m.field == "replaces":
		replaced, err := decodeList(m)
		row.Replaces = replaced
		return err == nil && (!isBoolean || m.text() == "1") // "1" is the first row's id, not a boolean
	case !isBoolean && !isDate:
		return false
	default:
		applyLifecycle(row, map[string]lifecycle{"done": stateDone, "archived": stateEnded, "deleted": stateDeleted}[m.field])
		if isDate && m.field != "done" {
			row.EndedAt = m.text()
		}
	}
	return true
}

func applyLifecycle(row *importer.Row, s lifecycle) {
	switch s {
	case stateDone:
		row.Done = new(true)
		if row.Type == "" && row.DueAt == "" {
			row.Type = "commitment"
		}
	case stateEnded:
		row.Ended = true
	case stateDeleted:
		row.Deleted = true
	}
}

var booleanWords = map[string]bool{"true": true, "yes": true, "y": true, "x": true, "1": true, "false": false, "no": false, "n": false, "0": false}

func parseBoolean(m member) (set, isBoolean bool) {
	set, isBoolean = booleanWords[strings.ToLower(m.text())]
	return set, isBoolean
}

// isUnset reports whether m is empty or a false boolean.
func isUnset(m member) bool {
	if kind := m.value.Kind(); kind == '[' || kind == '{' {
		return len(bytes.TrimSpace(m.value[1:len(m.value)-1])) == 0
	}
	set, isBoolean := parseBoolean(m)
	return m.text() == "" || strings.EqualFold(m.text(), "none") || isBoolean && !set && m.field != "status"
}
