package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// ErrIncomplete is the Kind of the error that follows all readable results, if a ledger could not be read.
var ErrIncomplete = errors.New("incomplete")

// AuditEntries yields every entry that request selects, across all pages.
func AuditEntries(ctx context.Context, call Client, request audit.AuditRequest) iter.Seq2[audit.AuditEntry, error] {
	return func(yield func(audit.AuditEntry, error) bool) {
		request.Limit = new(1000)
		incomplete := ""
		for page, err := range Pages(ctx, call, "audit_log", &request, &request.Cursor, func(p *audit.AuditResult) string { return p.NextCursor }) {
			if err != nil {
				yield(audit.AuditEntry{}, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(entry, nil) {
					return
				}
			}
			incomplete = cmp.Or(incomplete, page.Incomplete)
		}
		if incomplete != "" {
			yield(audit.AuditEntry{}, &apierror.Error{Code: apierror.Unavailable, Message: incomplete, Kind: ErrIncomplete})
		}
	}
}

// FullHistory returns all versions of memoryID, across all pages.
func FullHistory(ctx context.Context, call Client, agentID, memoryID string) (all recall.HistoryResult, err error) {
	for more := true; more && err == nil; more = all.HasMore {
		earlier := all.Versions
		all, err = Invoke[recall.HistoryResult](ctx, call, "history", recall.HistoryRequest{AgentID: agentID, MemoryID: memoryID, Offset: len(earlier)})
		all.Versions = append(earlier, all.Versions...)
	}
	return all, err
}

// Pages calls the operation name repeatedly and yields each page. cursor points into request, and next returns a page's next_cursor.
func Pages[Out any](ctx context.Context, call Client, name string, request any, cursor *string, next func(*Out) string) iter.Seq2[*Out, error] {
	return func(yield func(*Out, error) bool) {
		for {
			page, err := Invoke[Out](ctx, call, name, request)
			if !yield(&page, err) || err != nil {
				return
			}
			*cursor = next(&page)
			if *cursor == "" {
				return
			}
		}
	}
}

// Export writes to w the export of agent: an agent id, a workspace, or "" for all that the caller may operate on.
func Export(ctx context.Context, call Client, agent string, w io.Writer) error {
	request := &backup.ExportRequest{Agent: agent}
	for page, err := range Pages(ctx, call, "export", request, &request.Cursor, func(p *backup.ExportPage) string { return p.NextCursor }) {
		if err == nil {
			_, err = io.WriteString(w, page.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Evidence returns the evidence pack of agent and its report.
func Evidence(ctx context.Context, call Client, agent string) (file []byte, contents pack.Report, _ error) {
	request := &backup.EvidenceRequest{Agent: agent}
	for page, err := range Pages(ctx, call, "evidence", request, &request.Cursor, func(p *backup.EvidencePage) string { return p.NextCursor }) {
		if err != nil {
			return nil, contents, err
		}
		file, contents = append(file, page.Data...), page.Contents
	}
	return file, contents, nil
}

// mergePages returns all of pages joined into one. With an error, it returns the pages before it.
func mergePages[Out any](pages iter.Seq2[*Out, error], join func(all, page *Out)) (all Out, _ error) {
	for page, err := range pages {
		if err != nil {
			return all, err
		}
		join(&all, page)
	}
	return all, nil
}

// Subject returns the merged pages of the access request for query.
func Subject(ctx context.Context, call Client, query erasure.SubjectQuery) (erasure.SubjectReport, error) {
	request, next := &erasure.SubjectRequest{SubjectQuery: query}, func(p *erasure.SubjectReport) string { return p.NextCursor }
	return mergePages(Pages(ctx, call, "subject", request, &request.Cursor, next), (*erasure.SubjectReport).Join)
}

// Verify verifies the ledgers in the scope agent, up to the first break, and returns the merged pages.
func Verify(ctx context.Context, call Client, agent string) (backup.VerifyResult, error) {
	request, next := &backup.VerifyRequest{Agent: agent}, func(p *backup.VerifyResult) string { return p.NextCursor }
	return mergePages(Pages(ctx, call, "verify", request, &request.Cursor, next), (*backup.VerifyResult).Join)
}

// Reads yields each page of the reads that request selects.
func Reads(ctx context.Context, call Client, request audit.AccessRequest) iter.Seq2[*audit.AccessResult, error] {
	request.Limit = new(1000)
	return Pages(ctx, call, "access_log", &request, &request.Cursor, func(p *audit.AccessResult) string { return p.NextCursor })
}

// Replay rebuilds the read receiptID, merging all rows of its receipt.
func Replay(ctx context.Context, call Client, receiptID string) (audit.ReplayResult, error) {
	request, next := &audit.ReplayRequest{Receipt: receiptID}, func(p *audit.ReplayResult) string { return p.Next }
	return mergePages(Pages(ctx, call, "show_receipt", request, &request.Receipt, next), func(all, page *audit.ReplayResult) {
		if all.Read.ID == "" {
			*all = *page
			all.Next = ""
			return
		}
		all.Shown = append(all.Shown, page.Shown...)
		all.Read.Shown = append(all.Read.Shown, page.Read.Shown...)
		all.Read.Lost = append(all.Read.Lost, page.Read.Lost...)
		all.Read.Ledgers = mergeLedgers(all.Read.Ledgers, page.Read.Ledgers)
		all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
	})
}

func mergeLedgers(into, from map[string]uint64) map[string]uint64 {
	if into == nil {
		return from
	}
	maps.Copy(into, from)
	return into
}

// Workspaces returns all pages of the workspaces whose ids start with a prefix.
func Workspaces(ctx context.Context, call Client, prefix string) (workspace.WorkspaceList, error) {
	request, next := &workspace.ListAgentsRequest{Prefix: prefix}, func(p *workspace.WorkspaceList) string { return p.NextCursor }
	return mergePages(Pages(ctx, call, "list_workspaces", request, &request.Cursor, next), func(all, page *workspace.WorkspaceList) {
		all.Workspaces = append(all.Workspaces, page.Workspaces...)
		all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
	})
}
