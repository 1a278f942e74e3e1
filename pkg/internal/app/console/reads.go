package console

import (
	"bytes"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

type readsPage struct {
	Reads          []audit.Read
	Next, Download string
}

func (v *requestContext) accessRequest() audit.AccessRequest {
	return audit.AccessRequest{
		AgentID: v.scope(), MemoryID: v.Get("id"), Principal: v.Get("principal"), Conversation: v.Get("conversation"),
		Since: v.Get("since"), Until: v.Get("until"), StaleOnly: v.Get("stale_only") != "", Cursor: v.Get("cursor"),
	}
}

func loadReads(v *requestContext) (any, error) {
	result, err := invoke[audit.AccessResult](v, "access_log", v.accessRequest())
	v.addWarnings(result.Notice, result.Incomplete)
	page := readsPage{Reads: result.Reads, Download: format.LinkWithValues("reads.csv", v.Form, "cursor", "")}
	if result.NextCursor != "" {
		page.Next = format.LinkWithValues("reads", v.Form, "cursor", result.NextCursor)
	}
	return page, err
}

func downloadReads(v *requestContext) (any, error) {
	var file bytes.Buffer
	err := api.WriteReadsCSV(&file, api.Reads(v.ctx, v.call, v.accessRequest()))
	v.download = &download{"reads.csv", "text/csv; charset=utf-8", file.Bytes()}
	return nil, err
}

func loadRead(v *requestContext) (any, error) {
	replayed, err := api.Replay(v.ctx, v.call, v.Get("receipt"))
	if err != nil {
		return nil, err
	}
	v.addWarnings(replayed.Incomplete, replayed.Unrecorded)
	return replayed, nil
}
