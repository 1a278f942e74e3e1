package backup

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// tombstoneIndex indexes the tombstones of one ledger by memory id.
type tombstoneIndex struct {
	redactions map[string][]*ledger.Header
	// deletedAt is the seq of the last delete_agent, and lastSeq that of the last tombstone of any kind.
	deletedAt, lastSeq uint64
}

// add indexes e if it is a tombstone.
func (x *tombstoneIndex) add(e *ledger.Entry) {
	if !e.IsTombstone() {
		return
	}
	if x.lastSeq = e.Seq; e.Action == ledger.DeleteAgent {
		x.deletedAt = e.Seq
		return
	}
	if x.redactions == nil {
		x.redactions = map[string][]*ledger.Header{}
	}
	x.redactions[e.MemoryID] = append(x.redactions[e.MemoryID], new(e.Header))
}

// erasedFields returns the fields of e that the tombstones erase.
func (x *tombstoneIndex) erasedFields(e *ledger.Entry) (fields ledger.FieldSet) {
	if e.Seq < x.deletedAt {
		return e.Committed()
	}
	for _, tombstone := range x.redactions[e.MemoryID] {
		if tombstone.Seq > e.Seq {
			fields |= tombstone.ErasedFields(e.MemoryID, e.Seq)
		}
	}
	return fields & e.Committed()
}

// apply removes the erased fields from e.
func (x *tombstoneIndex) apply(e *ledger.Entry) {
	for f := range x.erasedFields(e).All() {
		e.Body[f] = ledger.Text{}
	}
}

func hasErasedField(e *ledger.Entry) bool { return e.Committed()&^e.Present() != 0 }

// estimateLineBytes returns the approximate length of e's line in an export.
func estimateLineBytes(e *ledger.Entry) int {
	const overheadBytes = 250
	size := len(e.Encoded) + overheadBytes
	for _, text := range e.Body {
		size += len(text.Salt) + len(text.Value)
	}
	return size
}

// exportBatch is the consecutive entries of one ledger that a page may have.
type exportBatch struct {
	entries   []*ledger.Entry
	byteCount int
	// lateTombstones are the tombstones after the end that the export chose for the ledger.
	lateTombstones tombstoneIndex
}

func (b *exportBatch) isFull() bool { return b.byteCount >= paging.MaxPageBytes }

func (b *exportBatch) add(e *ledger.Entry) {
	if !b.isFull() {
		b.entries, b.byteCount = append(b.entries, e), b.byteCount+estimateLineBytes(e)
	}
}

// readExportBatch returns the next entries after at.After. If text was erased since at.End was chosen, it moves at.End to
// the last tombstone and applies the tombstones, so that the export has either a text or its tombstone.
func readExportBatch(ctx context.Context, svc *service.Service, at *exportCursor, isPageFull func() bool) ([]*ledger.Entry, error) {
	store, b := svc.Repository.Reader(), &exportBatch{}
	for e, err := range store.Read(ctx, at.Agent, at.After, 0) {
		if err != nil {
			return nil, err
		}
		if b.add(e); e.Seq >= at.End || b.isFull() || isPageFull() {
			break
		}
	}
	if b.entries == nil {
		return nil, apierror.New(apierror.Unavailable, "the ledger %s no longer has entry %d. Delete this output and export again.", at.Agent, at.After+1)
	}
	if err := b.readTail(ctx, store, at); err != nil || b.lateTombstones.lastSeq == 0 {
		return b.entries, err
	}
	erasesSentText, err := erasesUpTo(ctx, store, &b.lateTombstones, at.Agent, at.After)
	if err != nil {
		return nil, err
	}
	if erasesSentText { // the export must end before the tombstones, which it can while its remaining entries have their text
		lacksText := func(e *ledger.Entry) bool {
			return e.Seq <= at.End && b.lateTombstones.erasedFields(e)&^e.Present() != 0
		}
		if slices.ContainsFunc(b.entries, lacksText) {
			return nil, apierror.New(apierror.Unavailable, "text of %s was erased during the export, both in pages that were sent and in later ones. "+
				"Delete this output and export again, or use backup.", at.Agent)
		}
		return b.entries, nil
	}
	at.End = b.lateTombstones.lastSeq
	for _, e := range b.entries {
		b.lateTombstones.apply(e)
	}
	// A later page reads the store without these tombstones.
	return b.entries, purgeErased(ctx, svc, at.Agent)
}

// readTail indexes the tombstones after at.End, and continues a batch that reaches at.End with the entries after it.
func (b *exportBatch) readTail(ctx context.Context, store ledger.Reader, at *exportCursor) error {
	isContiguous := b.entries[len(b.entries)-1].Seq >= at.End
	// A tombstone is stored before its text is removed, so the next read has the tombstone for any erased field.
	for after, again := at.End, true; again; {
		again = false
		for e, err := range store.Read(ctx, at.Agent, after, 0) {
			if err != nil {
				return err
			}
			after = e.Seq
			b.lateTombstones.add(e)
			if isContiguous && !b.isFull() {
				b.add(e)
				again = again || hasErasedField(e)
			}
		}
	}
	return nil
}

// erasesUpTo reports whether tombstones erase a field of an entry of the ledger whose seq is at most lastSeq.
func erasesUpTo(ctx context.Context, store ledger.Reader, tombstones *tombstoneIndex, name string, lastSeq uint64) (bool, error) {
	if lastSeq == 0 {
		return false, nil
	}
	for e, err := range store.Read(ctx, name, 0, 0) {
		if err != nil || e.Seq > lastSeq {
			return false, err
		}
		if tombstones.erasedFields(e) != 0 {
			return true, nil
		}
	}
	return false, nil
}

// purgeErased removes the pending erased text of the ledger name from the store.
func purgeErased(ctx context.Context, svc *service.Service, name string) error {
	if svc.Repository.PurgeErased(ctx, name).InStore() {
		return apierror.New(apierror.Unavailable, "an erasure in %s cannot be purged now, and an export must not contain its text. Try again.", name)
	}
	return nil
}
