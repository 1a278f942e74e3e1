package paging

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"strconv"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// ConfirmRequest is embedded in the request of a destructive operation, which previews and confirms each page.
type ConfirmRequest struct {
	// Cursor is the NextCursor of the previous page.
	Cursor string `json:"cursor"`
	// Confirm is the token of this page's preview. Without it, or with DryRun, nothing changes.
	Confirm string `json:"confirm"`
	DryRun  bool   `json:"dry_run"`
	// Quiet omits memory text from a preview.
	Quiet bool `json:"quiet"`
}

// ConfirmResult is embedded in the result that answers a ConfirmRequest.
type ConfirmResult struct {
	DryRun bool `json:"dry_run"`
	// Confirm is the token of a preview that has actions. Repeating the call with it performs exactly those.
	Confirm    string `json:"confirm,omitempty"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// Preview is one page of a destructive operation. Its token hashes only positions, so it reveals no text.
type Preview struct {
	Page
	request ConfirmRequest
	// Now is the time of the page's preview. The confirmation reuses it, so elapsed time adds no actions.
	Now         memory.Instant
	digest      hash.Hash
	actionCount int
}

// ErrPreviewChanged is returned for a token whose page has changed since its preview.
var ErrPreviewChanged = apierror.New(apierror.VersionConflict, "the planned changes differ from the preview, so nothing was done. Preview it again.")

// NewPreview starts the page of operation that request specifies. It returns an error for an invalid cursor or token.
func NewPreview(c auth.Caller, operation string, request ConfirmRequest, now memory.Instant) (p *Preview, err error) {
	p = &Preview{request: request, Now: now, digest: sha256.New()}
	if p.Page, err = NewPage(c, request.Cursor); err != nil {
		return nil, err
	}
	if !p.IsDryRun() {
		parts := strings.SplitN(request.Confirm, ".", 3)
		at, err := strconv.ParseInt(parts[min(1, len(parts)-1)], 36, 64)
		if len(parts) != 3 || err != nil || memory.Instant(at) > p.Now {
			return nil, apierror.Invalid("confirm is not the token of a preview. Call without it first.")
		}
		p.Now = memory.Instant(at)
		p.HasFixedEnd = true
		if p.Until, err = pagination.Decode[Position](parts[2]); err != nil {
			return nil, err
		}
	}
	_, _ = fmt.Fprintln(p.digest, operation, p.Now)
	return p, nil
}

// IsDryRun reports whether the call only previews.
func (p *Preview) IsDryRun() bool { return p.request.DryRun || p.request.Confirm == "" }

// ShowsText reports whether the result may include memory text.
func (p *Preview) ShowsText() bool { return p.IsDryRun() && !p.request.Quiet }

// AddAction adds an action on entry seq of agent to the token. detail distinguishes actions on one entry.
func (p *Preview) AddAction(agent string, seq uint64, detail int) {
	_, _ = fmt.Fprintln(p.digest, agent, seq, detail)
	p.actionCount++
}

// Token returns the confirmation token: the hash of the actions, the preview's time and the page's end.
func (p *Preview) Token() string {
	return fmt.Sprintf("%x.%s.%s", p.digest.Sum(nil)[:16], strconv.FormatInt(int64(p.Now), 36), p.Next)
}

// Decide fills in result, and reports whether the request confirms exactly the actions of this page.
func (p *Preview) Decide(result *ConfirmResult) (isConfirmed bool, err error) {
	token := p.Token()
	*result = ConfirmResult{DryRun: p.IsDryRun(), NextCursor: p.Next.String()}
	switch {
	case p.actionCount == 0: // also reached by a retry after a lost response
		return false, nil
	case result.DryRun:
		result.Confirm = token
		return false, nil
	case p.request.Confirm != token:
		return false, ErrPreviewChanged
	}
	return true, nil
}

// ConfirmRequestFields returns s, for generic code over the requests that embed it.
func (s *ConfirmRequest) ConfirmRequestFields() *ConfirmRequest { return s }

// ConfirmResultFields returns s, for generic code over the results that embed it.
func (s *ConfirmResult) ConfirmResultFields() *ConfirmResult { return s }
