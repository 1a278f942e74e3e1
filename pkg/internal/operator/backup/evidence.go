package backup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// EvidenceRequest is the input of Evidence.
type EvidenceRequest struct {
	Agent  string `json:"agent"`
	Cursor string `json:"cursor"`
}

// EvidencePage is the output of Evidence. The Data of all pages, joined, is a zip of Size bytes with the digest SHA256.
type EvidencePage struct {
	Data       []byte      `json:"data"`
	Size       int         `json:"size"`
	SHA256     string      `json:"sha256"`
	Contents   pack.Report `json:"contents"`
	NextCursor string      `json:"next_cursor,omitempty"`
	service.ReceiptInfo
}

// packCursor lets any instance rebuild the same pack, regardless of later writes, and continue from Offset.
type packCursor struct {
	LastReceipt, Checkpoint string
	// Ends has the last entry of each ledger that is in the pack.
	Ends   map[string]uint64
	SHA256 string
	Offset int
}

// packBytesPerPage is the page size before base64 adds a third.
const packBytesPerPage = 3 << 20

// Evidence returns a page of the pack of an agent, a workspace or a tenant.
func Evidence(ctx context.Context, svc *service.Service, c auth.Caller, req EvidenceRequest) (page EvidencePage, err error) {
	selector, names, err := resolvePackScope(ctx, svc, c, req.Agent)
	if err != nil {
		return page, err
	}
	at, err := pagination.Decode[packCursor](req.Cursor)
	if err != nil || at.Offset < 0 {
		return page, pagination.ErrInvalidCursor
	}
	archive, err := loadPack(ctx, svc, c, selector, names, &at)
	if err != nil {
		return page, wrapPackError(err)
	}
	if req.Cursor != "" && (at.SHA256 != archive.SHA256 || at.Offset > len(archive.File)) {
		return page, errPackChanged
	}
	page = EvidencePage{Data: archive.File[at.Offset:], Size: len(archive.File), SHA256: archive.SHA256, Contents: archive.Report}
	for _, agent := range slices.Sorted(maps.Keys(archive.Report.Heads)) {
		page.AddReceiptItems(receipt.Item{Agent: agent, Read: archive.Report.Heads[agent], Whole: true})
	}
	if c.Owner || len(page.Data) <= packBytesPerPage {
		svc.Packs.Remove(archive)
		return page, nil
	}
	svc.Packs.Put(archive)
	at.SHA256, at.Offset = archive.SHA256, at.Offset+packBytesPerPage
	page.Data, page.NextCursor = page.Data[:packBytesPerPage], pagination.Encode(at)
	return page, nil
}

var errPackChanged = apierror.New(apierror.VersionConflict,
	"something was erased or hidden, or the checkpoint changed, while the pack was fetched. Start again without a cursor.")

// resolvePackScope returns the scope id, and the ledgers in it that c may operate on.
func resolvePackScope(ctx context.Context, svc *service.Service, c auth.Caller, id string) (memory.Scope, []string, error) {
	selector, err := svc.AuthorizeSelector(c, auth.Operate, id)
	if err != nil {
		return "", nil, err
	}
	if selector.Actor != "" {
		return "", nil, apierror.Invalid("agent must be an agent id, a workspace or a tenant; it cannot select an actor across workspaces.")
	}
	names, err := svc.ListExistingLedgers(ctx, c, auth.Operate, selector.Scope)
	if err == nil && len(names) == 0 {
		err = service.ErrNoAgent(selector.Scope)
	}
	return selector.Scope, names, err
}

// loadPack returns the pack of the cursor at, from this process's cache or by building it.
func loadPack(ctx context.Context, svc *service.Service, c auth.Caller, scope memory.Scope, names []string, at *packCursor) (*pack.Archive, error) {
	archive := svc.Packs.Find(at.SHA256)
	if archive == nil || archive.Report.Scope != scope {
		contents, err := collectPackContents(ctx, svc, scope, names, at)
		if err != nil {
			return nil, err
		}
		contents.Omits = func(r *receipt.Receipt) bool { return service.HidesReceipt(c, r) }
		if archive, err = pack.Build(ctx, contents); err != nil {
			return nil, err
		}
	}
	for agent, head := range archive.Report.Heads {
		if _, allowed := slices.BinarySearch(names, agent); !allowed {
			return nil, errPackChanged
		}
		if err := checkNoErasureOrQuarantine(ctx, svc, agent, head.Seq); err != nil {
			svc.Packs.Remove(archive)
			return nil, err
		}
	}
	return archive, nil
}

func checkNoErasureOrQuarantine(ctx context.Context, svc *service.Service, agent string, since uint64) error {
	for e, err := range svc.Repository.Reader().Read(ctx, agent, since, 0) {
		if err != nil {
			return err
		}
		if e.IsTombstone() || e.Action == ledger.Quarantine {
			return errPackChanged
		}
	}
	return nil
}

func wrapPackError(err error) error {
	if broken, ok := errors.AsType[*ledger.Break](err); ok {
		// The break may be in another matter, so only the store's owner sees its location.
		return &apierror.Error{Code: apierror.VersionConflict, Cause: broken, Message: "no pack was made, because the evidence does not verify. Run: memanto-mcp verify"}
	}
	return err
}

// collectPackContents returns the contents of a pack. It takes the checkpoint first, so that every ledger extends at least to it.
func collectPackContents(ctx context.Context, svc *service.Service, scope memory.Scope, names []string, at *packCursor) (contents pack.Contents, err error) {
	if svc.Checkpoints == nil {
		return contents, apierror.New(apierror.VersionConflict, "this server has no checkpoint, which an evidence pack requires.")
	}
	isFirst := at.LastReceipt == ""
	contents = pack.Contents{Scope: scope, Store: svc.Repository.Reader(), Receipts: svc.Receipts}
	if contents.Checkpoint, err = svc.Checkpoints(ctx, ledger.TenantOf(string(scope)), at.Checkpoint); err != nil {
		return contents, err
	}
	if contents.Checkpoint.Seal == nil {
		return contents, apierror.New(apierror.VersionConflict, "the checkpoint has no seal, which an evidence pack for one matter requires. Use a newer checkpoint.")
	}
	if isFirst {
		at.Checkpoint = contents.Checkpoint.ID()
		at.LastReceipt, at.Ends = receipt.NewID(svc.ReceiptTime(ctx)), map[string]uint64{}
	}
	contents.LastReceipt = at.LastReceipt
	if contents.At, err = receipt.TimeOf(at.LastReceipt); err != nil {
		return contents, pagination.ErrInvalidCursor
	}
	for _, name := range names {
		if isFirst {
			var found ledgerStats
			found, err = statAfterPurge(ctx, svc, name)
			at.Ends[name] = found.end
		} else if at.Ends[name] > 0 {
			err = checkNoErasureOrQuarantine(ctx, svc, name, at.Ends[name])
		}
		if err != nil {
			return contents, err
		}
		if at.Ends[name] > 0 {
			contents.Ends = append(contents.Ends, ledger.Ref{Agent: name, Seq: at.Ends[name]})
		}
	}
	return contents, nil
}
