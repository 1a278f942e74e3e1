package importer

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Row is one memory read from a file.
type Row struct {
	// Location identifies the row in messages, such as "line 7".
	Location string
	AgentID  string
	memory.Draft
	// CreatedAt and UpdatedAt are the source's timestamps. The content is recorded at the later one.
	CreatedAt, UpdatedAt string
	// Version orders rows that share an id and a date.
	Version int
	// LocalID is true if ExternalID is unique only within its file.
	LocalID bool
	// FormerIDs are the ids under which an earlier release may have stored the row.
	FormerIDs []string
	// Origin identifies the row's file independently of the path used, and File names it in messages. Both are empty for a pipe.
	Origin, File string
	// IsFileMarker marks a row that is not a memory and only records that its file, which may be empty, was read.
	IsFileMarker bool
	// IsDirectory is true for a file marker whose Origin is the imported directory.
	IsDirectory bool
	// Deleted rows are never stored. Ended rows are stored and then retracted, at EndedAt if the source gives it.
	Deleted, Ended bool
	EndedAt        string
	// ReplacedBy and Replaces are ids of other rows.
	ReplacedBy string
	Replaces   []string
	// LinksAreOptional is true if BasedOn may name memories that are neither in the file nor in the workspace.
	LinksAreOptional bool
	// HasMetadata is true if the tags or the content include metadata, which 0.3.0 did not store.
	HasMetadata bool
	// Columns has the fields for which the row has a cell or member, even an empty one.
	Columns []string

	// FormerContents has the content that earlier releases produced for the row, where it differs.
	FormerContents []string
	// Err is the error from parsing the row, if any.
	Err error
}

// StatusTagPrefix starts the tag that stores a row's status.
const StatusTagPrefix = "status:"

// Dates returns pointers to the row's date fields, so that a parser can normalize them.
func (r *Row) Dates() []*string {
	return []*string{&r.CreatedAt, &r.UpdatedAt, &r.EndedAt, &r.CapturedAt, &r.ValidFrom, &r.ValidTo, &r.DueAt}
}

// undated represents a date that the source omits.
const undated = memory.Always

// checkedRow is a Row that has passed validation.
type checkedRow struct {
	memory.Fields
	location string
	// origin is the hash of the row's Origin.
	origin                    string
	formerContents, formerIDs []string
	// hasSecret is true if the row appears to contain a credential or a card number.
	hasSecret bool
	// hash is the hash of the row's id, or "" if it has none.
	hash string
	// id is used to resolve replacements, and may be the id of a stored memory.
	id, replacedBy string
	replaces       []string
	// replacesStored has the ids of replaces that are not in the file.
	replacesStored            []string
	created, updated, endedAt memory.Instant
	version                   int
	localID, deleted, ended   bool
	hasMetadata               bool
	presence                  fieldPresence
	dates                     dateTexts
	dependencies              []dependency
	// isDependency is true if another row's based_on names this one.
	isDependency, linksAreOptional bool
	// parsed is the row before it was merged with its memory, or nil if that changed nothing.
	parsed *checkedRow
}

// contents returns the row's content, followed by the contents that earlier releases produced for it.
func (r *checkedRow) contents() []string { return append([]string{r.Content}, r.formerContents...) }

// recordedAt returns when the source recorded the row's content. For an ended row, updated is treated as its end time, unless endedAt
// is later.
func (r *checkedRow) recordedAt() memory.Instant {
	if r.ended && r.updated >= r.endedAt && r.created != undated {
		return r.created
	}
	return max(r.created, r.updated)
}

// endTime returns when an ended row ceased to be valid, or undated.
func (r *checkedRow) endTime() memory.Instant {
	if r.endedAt == undated && r.updated > r.created {
		return r.updated
	}
	return r.endedAt
}

// MaxImportRows limits the rows of one import, since all are held in memory during validation.
const MaxImportRows = 2_000_000

const maxRowsShown = 20

// ListRows joins the first 20 of locations for use in a message.
func ListRows(locations []string) string {
	locations = slices.Compact(slices.Clone(locations)) // one line may contain several memories
	if len(locations) > maxRowsShown {
		return strings.Join(locations[:maxRowsShown], ", ") + " and more"
	}
	return strings.Join(locations, ", ")
}

func checkRows(svc *service.Service, c auth.Caller, req *ImportRequest, files map[string]string) (byAgent map[string][]*checkedRow, err error) {
	var target memory.Selector
	if req.AgentID != "" {
		if target, err = svc.AuthorizeSelector(c, auth.Write, req.AgentID); err != nil {
			return nil, err
		}
	}
	var messages []string
	origins := originHashCache{}
	var firstErr, errorKinds error
	byAgent, total, invalidCount := map[string][]*checkedRow{}, 0, 0
	for row, err := range req.Rows {
		if err != nil {
			return nil, err
		}
		if row.Origin != "" {
			files[row.Origin] = row.File
		}
		if row.IsDirectory {
			req.directory = row.Origin
		}
		if row.IsFileMarker {
			continue
		}
		total++
		if total > MaxImportRows {
			return nil, apierror.New(apierror.LimitExceeded, "the file has more than %d memories. Split it.", MaxImportRows)
		}
		agent, checked, err := checkRow(svc, c, &row, target, origins)
		if err == nil {
			byAgent[agent] = append(byAgent[agent], checked)
			continue
		}
		invalidCount++
		if invalidCount <= maxRowsShown {
			firstErr = cmp.Or(firstErr, err)
			errorKinds = errors.Join(errorKinds, apierror.From(err).Kind)
			messages = append(messages, row.Location+": "+apierror.From(err).Message)
		}
	}
	if invalidCount > maxRowsShown {
		messages = append(messages, fmt.Sprintf("and %d more", invalidCount-maxRowsShown))
	}
	if invalidCount > 0 {
		message := fmt.Sprintf("%d of %d memories cannot be imported, so nothing was stored.\n%s", invalidCount, total, strings.Join(messages, "\n"))
		return nil, &apierror.Error{Code: apierror.From(firstErr).Code, Message: message, Kind: errorKinds}
	}
	return byAgent, nil
}

// originHashCache caches the hash of each agent and origin. Origins are hashed because a file name may be personal data.
type originHashCache map[[2]string]string

func (svc originHashCache) getHash(agent, origin string) string {
	key := [2]string{agent, origin}
	if svc[key] == "" && origin != "" {
		svc[key] = hashOrigin(agent, origin)
	}
	return svc[key]
}

func hashOrigin(agent, origin string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(agent+"\n"+origin)))
}

func checkRow(svc *service.Service, c auth.Caller, row *Row, target memory.Selector, origins originHashCache) (string, *checkedRow, error) {
	if row.Err != nil {
		return "", nil, row.Err
	}
	agent, err := resolveAgent(svc, c, row, target)
	if err != nil {
		return "", nil, err
	}
	checked := &checkedRow{
		location: row.Location, formerContents: row.FormerContents, version: row.Version, localID: row.LocalID,
		presence: newFieldPresence(row), linksAreOptional: row.LinksAreOptional, hasMetadata: row.HasMetadata,
		formerIDs: row.FormerIDs, origin: origins.getHash(agent, row.Origin),
		id: strings.TrimSpace(row.ExternalID), replacedBy: row.ReplacedBy, replaces: row.Replaces,
		deleted: row.Deleted, ended: row.Ended || row.Deleted,
		dates: dateTexts{
			created: row.CreatedAt, updated: row.UpdatedAt, validFrom: row.ValidFrom, validTo: row.ValidTo, due: row.DueAt, captured: row.CapturedAt,
			zone: svc.Rules.Zone,
		},
	}
	var hashErr, createdErr, updatedErr, endedErr error
	checked.hash, hashErr = memory.ExternalHash(agent, row.ExternalID)
	checked.created, createdErr = parsePastDate(svc, "created_at", row.CreatedAt)
	checked.updated, updatedErr = parsePastDate(svc, "updated_at", row.UpdatedAt)
	checked.endedAt, endedErr = parsePastDate(svc, "the date of archiving or deletion", row.EndedAt)
	if err := cmp.Or(hashErr, createdErr, updatedErr, endedErr); err != nil {
		return "", nil, err
	}
	if row.Deleted { // the content is used only to match a previously imported memory
		checked.Content = row.Content
		return agent, checked, nil
	}
	if checked.dependencies, err = parseDependencies(row.BasedOn); err != nil {
		return "", nil, err
	}
	warnings, err := svc.Rules.Secrets.Check(row.Texts()...)
	if err != nil {
		return "", nil, err
	}
	checked.hasSecret = warnings != nil
	checked.Fields, err = svc.Rules.New(row.Draft)
	return agent, checked, err
}

func resolveAgent(svc *service.Service, c auth.Caller, row *Row, target memory.Selector) (string, error) {
	if row.AgentID == "" && (target.Scope == "" || !target.Scope.IsAgent()) {
		return "", apierror.Invalid("there is no agent_id. Name one with option 'agent'.")
	}
	if row.AgentID == "" {
		return target.String(), nil
	}
	agent, err := svc.AuthorizeAgent(c, auth.Write, row.AgentID)
	if err == nil && target.Scope != "" && !target.Covers(agent) {
		return "", apierror.Invalid("agent_id is %s, but option 'agent' is %s. "+
			"Omit one of them, or to copy the memory there, add option 'ignore' agent_id.", agent, target)
	}
	return agent, err
}

func parsePastDate(svc *service.Service, name, text string) (memory.Instant, error) {
	if text == "" {
		return undated, nil
	}
	date, _, err := memory.ParseDate(name, text, svc.Rules.Zone)
	if err == nil && date > svc.Repository.Now() {
		return date, apierror.Invalid("%s %s is in the future. If it is a deadline, add option 'column' due_at=COLUMN. "+
			"If it is when the row becomes true, add option 'column' valid_from=COLUMN.", name, date)
	}
	return date, err
}
