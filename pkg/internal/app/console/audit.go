package console

import (
	"bytes"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

var auditActions = []ledger.Action{
	ledger.Remember, ledger.Update, ledger.Retract, ledger.Redact, ledger.Propose, ledger.Quarantine, ledger.Review,
	ledger.CreateAgent, ledger.DeleteAgent, ledger.SetHold, ledger.ReleaseHold, ledger.CreateKey, ledger.UpdateKey, ledger.RotateKey, ledger.RevokeKey,
	ledger.SetWall, ledger.LiftWall, ledger.NameWorkspace, ledger.CloseWorkspace, ledger.ReopenWorkspace,
	ledger.OpenConflict, ledger.RunRetention, ledger.ExpireReceipts, ledger.EraseClaims,
}

type auditRow struct {
	audit.AuditEntry
	// Link is "" unless the entry concerns a memory that the user may open.
	Link string
}

type auditPage struct {
	Rows           []auditRow
	Actions        []string
	Next, Download string
}

const entriesPerPage = 100

// isMemory reports whether e concerns a memory. In an admin ledger, MemoryID is a hold's scope instead.
func isMemory(e *audit.AuditEntry) bool { return e.MemoryID != "" && !ledger.IsAdmin(e.AgentID) }

func (v *requestContext) auditRequest() audit.AuditRequest {
	return audit.AuditRequest{
		AgentID: v.scope(), Since: v.Get("since"), Until: v.Get("until"), Cursor: v.Get("cursor"),
		NewestFirst: v.Get("order") != "oldest",
	}
}

func (v *requestContext) matchesAuditFilter(e *audit.AuditEntry) bool {
	action := v.Get("action")
	return (action == "" || action == e.Action) && strings.Contains(strings.ToLower(e.Principal), strings.ToLower(v.Get("principal")))
}

// fetchAuditEntries reads pages until minCount entries pass filter or time runs out, and returns the cursor at which to resume.
func (v *requestContext) fetchAuditEntries(minCount int, filter func(*audit.AuditEntry) bool) (entries []audit.AuditEntry, cursor string, _ error) {
	request := v.auditRequest()
	request.Limit = new(entriesPerPage)
	for started := time.Now(); ; {
		result, err := invoke[audit.AuditResult](v, "audit_log", request)
		if err != nil {
			return nil, "", err
		}
		for i := range result.Entries {
			if filter(&result.Entries[i]) {
				entries = append(entries, result.Entries[i])
			}
		}
		request.Cursor = result.NextCursor
		if request.Cursor == "" || len(entries) >= minCount || v.isTimeBudgetSpent(started) {
			v.addWarnings(result.Incomplete)
			return entries, request.Cursor, nil
		}
	}
}

func loadAudit(v *requestContext) (any, error) {
	page := auditPage{Download: format.LinkWithValues("audit.csv", v.Form, "cursor", "")}
	for _, action := range auditActions {
		page.Actions = append(page.Actions, string(action))
	}
	entries, cursor, err := v.fetchAuditEntries(entriesPerPage, v.matchesAuditFilter)
	for _, e := range entries {
		row := auditRow{AuditEntry: e}
		if isMemory(&e) && e.Action != string(ledger.Propose) && e.Action != string(ledger.Review) && v.User.HasPermission("read") {
			row.Link = format.Link("memory", "agent", e.AgentID, "id", e.MemoryID)
		}
		page.Rows = append(page.Rows, row)
	}
	if cursor != "" {
		page.Next = format.LinkWithValues("audit", v.Form, "cursor", cursor)
	}
	return page, err
}

func downloadAudit(v *requestContext) (any, error) {
	var file bytes.Buffer
	err := api.WriteAuditCSV(&file, func(yield func(audit.AuditEntry, error) bool) {
		for e, err := range api.AuditEntries(v.ctx, v.call, v.auditRequest()) {
			if (err != nil || v.matchesAuditFilter(&e)) && !yield(e, err) {
				return
			}
		}
	})
	v.download = &download{"audit.csv", "text/csv; charset=utf-8", file.Bytes()}
	return nil, err
}

func loadVerification(v *requestContext) (any, error) {
	verdict, err := api.Verify(v.ctx, v.call, v.scope())
	if err != nil {
		return nil, err
	}
	if verdict.Break != nil && ledger.IsAdmin(verdict.Break.Agent) {
		verdict.Break.Agent = "the ledger of holds and keys"
	}
	return verdict, nil
}
