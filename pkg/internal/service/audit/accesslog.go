package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// AccessRequest is the input of AccessLog.
type AccessRequest struct {
	AgentID      string `json:"agent_id"`
	MemoryID     string `json:"memory_id"`
	Principal    string `json:"principal"`
	Conversation string `json:"conversation"`
	Since        string `json:"since"`
	Until        string `json:"until"`
	StaleOnly    bool   `json:"stale_only"`
	Limit        *int   `json:"limit"`
	Cursor       string `json:"cursor"`
}

// Read is the part of one receipt that the caller may see. It contains no memory text and no query.
type Read struct {
	ID           string `json:"id"`
	At           string `json:"at"`
	Principal    string `json:"principal"`
	OnBehalfOf   string `json:"on_behalf_of,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Tool         string `json:"tool"`
	AsOf         string `json:"as_of,omitempty"`
	ValidAt      string `json:"valid_at,omitempty"`
	// Searched is the scope of a name check.
	Searched memory.Scope `json:"searched,omitempty"`
	// Shown is in the order of the original result.
	Shown []ShownVersion `json:"shown"`
	// More counts the versions of an export that match the query, and are not listed in Shown.
	More int `json:"more,omitzero"`
	// Ledgers maps each ledger that was exported in full to its last exported seq.
	Ledgers map[string]uint64 `json:"ledgers,omitempty"`
	// Lost lists the ledgers whose history no longer contains the position that was read, if that was checked.
	Lost []string `json:"lost,omitempty"`
	// Erased lists the caller metadata fields of the read that were later erased.
	Erased []string `json:"erased,omitempty"`

	readings []receipt.ReadPosition
}

// ShownVersion is one version in a read.
type ShownVersion struct {
	AgentID string `json:"agent_id"`
	ID      string `json:"id"`
	// Version is 0 for a proposal.
	Version int `json:"version"`
	// Since is what happened to the version after the read. It is set with stale_only.
	Since string `json:"since_then,omitempty"`

	shown  receipt.Shown
	readAt receipt.ReadPosition
}

// AccessResult is one page of the access log, oldest first.
type AccessResult struct {
	Reads      []Read `json:"reads"`
	NextCursor string `json:"next_cursor,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
	Notice     string `json:"notice,omitempty"`
	Since      string `json:"since,omitempty"`
	Until      string `json:"until,omitempty"`
	service.SizeLimit
}

func (r *AccessResult) truncatePage(n int) {
	if n < len(r.Reads) {
		r.Reads = r.Reads[:n]
		r.NextCursor = pagination.Encode(accessCursor{r.Reads[n-1].ID})
	}
}

func (r *AccessResult) TruncationSteps() []service.TruncationStep {
	return []service.TruncationStep{service.TruncatePage(&r.Reads, r.truncatePage, "cursor")}
}

// NewRead converts r to a Read, without the agents on which c lacks permission.
func NewRead(r *receipt.Receipt, c auth.Caller, permission auth.Permission) Read {
	read := Read{
		ID: r.ID, At: memory.At(r.At, memory.Always).String(), Principal: r.Principal, OnBehalfOf: r.OnBehalfOf,
		Conversation: r.Conversation, Tool: r.Tool, AsOf: r.AsOf, ValidAt: r.ValidAt, Ledgers: map[string]uint64{},
	}
	for _, claim := range r.Erased() {
		read.Erased = append(read.Erased, claim.Field)
	}
	for _, source := range r.From {
		scope := memory.Scope(source.Agent)
		if !c.HasPermission(permission, scope) || source.Seq == 0 && !c.HasPermissionOnAll(permission, scope) && c.Name != r.Principal {
			continue
		}
		if source.Seq == 0 {
			read.Searched = scope
		}
		read.readings = append(read.readings, source.ReadPosition())
		if source.Whole {
			read.Ledgers[source.Agent] = source.Seq
		}
		for _, shown := range source.Shown {
			read.Shown = append(read.Shown, ShownVersion{
				AgentID: source.Agent, ID: shown.ID, Version: shown.Version, shown: shown, readAt: source.ReadPosition(),
			})
		}
	}
	slices.SortFunc(read.Shown, func(a, b ShownVersion) int { return cmp.Compare(a.shown.Index, b.shown.Index) })
	return read
}

// accessQuery selects receipts.
type accessQuery struct {
	from accessCursor
	AccessRequest
	scope  memory.Selector
	period Period
	limit  int
}

func parseAccessQuery(s *service.Service, c auth.Caller, req AccessRequest) (q accessQuery, err error) {
	q.AccessRequest = req
	q.MemoryID = strings.ToLower(strings.TrimSpace(req.MemoryID))
	if req.AgentID == "" {
		q.scope.Scope, err = s.AuthorizeTenant(c, auth.Audit)
	} else {
		q.scope, err = s.AuthorizeSelector(c, auth.Audit, req.AgentID)
	}
	if err != nil {
		return q, err
	}
	if q.from, err = pagination.Decode[accessCursor](req.Cursor); err != nil {
		return q, err
	}
	if q.period, err = ParsePeriod(s, c, req.Since, req.Until); err != nil {
		return q, err
	}
	q.limit, err = service.ParseLimit(req.Limit, 100, 1000)
	return q, err
}

// Bounds returns the lower and upper bounds of the ids of the receipts in p.
func (p Period) Bounds() (after, before string) {
	before = receipt.End
	if p.Until != memory.Forever {
		before = receipt.Bound(p.Until.Time().Add(time.Millisecond))
	}
	return receipt.Bound(p.Since.Time()), before
}

// mayMatch applies the filters that need only the receipt.
func (q *accessQuery) mayMatch(r *receipt.Receipt) bool {
	return q.period.Contains(memory.At(r.At, memory.Always)) &&
		(q.Principal == "" || auth.IsNamed(r.Principal, q.Principal)) &&
		(q.Conversation == "" || q.Conversation == r.Conversation)
}

func (q *accessQuery) selectsVersion(v *ShownVersion) bool {
	return q.scope.Covers(v.AgentID) && (q.MemoryID == "" || q.MemoryID == v.ID)
}

// matches reports whether read passes q. It is called before annotateReads with isFinal false, and again after it.
func (q *accessQuery) matches(read *Read, isFinal bool) bool {
	for i := range read.Shown {
		if v := &read.Shown[i]; q.selectsVersion(v) && (!isFinal || !q.StaleOnly || v.Since != "") {
			return true
		}
	}
	for agent := range read.Ledgers {
		if q.scope.Covers(agent) && (!isFinal || !q.needsLedgers() || slices.Contains(read.Lost, agent)) {
			return true
		}
	}
	return read.Searched != "" && !q.needsLedgers() && q.scope.Scope.Covers(read.Searched)
}

func (q *accessQuery) topic() receipt.Topic {
	return receipt.Topic{Scopes: []memory.Scope{q.scope.Scope}, Memories: slices.Collect(strings.FieldsSeq(q.MemoryID))}
}

func (q *accessQuery) needsLedgers() bool { return q.StaleOnly || q.MemoryID != "" }

// AccessLog returns one page of the reads that c may audit. Near the deadline it returns a short or empty page with a cursor.
func AccessLog(ctx context.Context, s *service.Service, c auth.Caller, req AccessRequest) (result AccessResult, err error) {
	q, err := parseAccessQuery(s, c, req)
	if err != nil {
		return result, err
	}
	result.Since, result.Until = q.period.Since.String(), q.period.Until.String()
	if s.NoReceipts {
		result.Notice = "Receipts are off here, so reads through this server are not recorded."
	}
	searchCtx, cancel := service.WithDeadlineMargin(ctx, 10*time.Second)
	defer cancel()
	var pending []Read
	var corruptions repository.CorruptionErrors
	flush := func() error {
		found, err := annotateReads(ctx, s, &q, pending)
		corruptions = append(corruptions, found...)
		result.Reads = append(result.Reads, slices.DeleteFunc(pending, func(read Read) bool { return !q.matches(&read, true) })...)
		pending = nil
		return err
	}
	after, before := q.period.Bounds()
	for r, err := range receipt.About(ctx, s.Receipts, q.topic(), max(after, q.from.Receipt), before) {
		if err != nil {
			return result, wrapReceiptError(err)
		}
		filterToTenant(s, r)
		if read := NewRead(r, c, auth.Audit); q.mayMatch(r) && !service.HidesReceipt(c, r) && q.matches(&read, false) {
			pending = append(pending, read)
		}
		if len(pending) > q.limit {
			if err := flush(); err != nil {
				return result, err
			}
		}
		if len(result.Reads) > q.limit {
			break
		}
		if searchCtx.Err() != nil {
			result.NextCursor = pagination.Encode(accessCursor{r.ID})
			break
		}
	}
	err = flush()
	result.truncatePage(q.limit)
	result.Incomplete = corruptions.Summary()
	if slices.ContainsFunc(result.Reads, func(read Read) bool { return read.More > 0 }) {
		result.Incomplete = strings.TrimSpace(result.Incomplete + " An export had more matching versions than are listed. Give an agent_id or a memory_id to see the rest.")
	}
	if gap, _ := receipt.FindGap(ctx, s.Receipts); gap.Overlaps(q.period.Since.Time()) { // a read error was already returned above
		result.Incomplete = strings.TrimSpace(result.Incomplete + " There were more reads: " + gap.String() + ".")
	}
	return result, err
}

// filterToTenant removes the sources of r that belong to other tenants, which occur only in a shared file.
func filterToTenant(s *service.Service, r *receipt.Receipt) {
	r.From = slices.DeleteFunc(r.From, func(from receipt.Source) bool { return !s.TenantScope().Covers(memory.Scope(from.Agent)) })
}

func wrapReceiptError(err error) error {
	if broken, ok := errors.AsType[*ledger.Break](err); ok {
		return apierror.New(apierror.Unavailable, "%s. Set since or until to exclude that receipt.", broken.Problem)
	}
	return err
}

// accessCursor is the last receipt that a page scanned.
type accessCursor struct{ Receipt string }
