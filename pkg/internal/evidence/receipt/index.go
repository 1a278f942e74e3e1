package receipt

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// A tenant's receipt index divides its older receipts into segments.
// It only points to receipts: a range whose segment is missing or corrupt is scanned in full, as is everything after the last segment.

const (
	// MaxArrivalDelay is the maximum time between a receipt's timestamp and its arrival in the store, due to latency or a slow clock.
	MaxArrivalDelay = 15 * time.Minute
	// SegmentSize is the number of receipts in a segment, and so about the most that a search scans unnecessarily.
	SegmentSize = 4096
)

// index is the list of a tenant's segments.
type index struct {
	store  Store
	tenant string
	// generation changes whenever receipts may have been inserted among the indexed ones: after an import, or if the receipts file was
	// replaced.
	generation string
	// ends has the last id of each segment.
	ends []string
}

func (x *index) listFile() string { return "reads/" + x.tenant + ":" }

func (x *index) file(segment int) string { return x.listFile() + strconv.Itoa(segment) }

// idRange returns the exclusive bounds of the ids in segment. The segment after the last one is unbounded above.
func (x *index) idRange(segment int) (after, before string) {
	before = End
	if segment > 0 {
		after = x.ends[segment-1]
	}
	if segment < len(x.ends) {
		before = x.ends[segment] + "!"
	}
	return after, before
}

// label returns the string that ties a segment's file to its position in this index.
func (x *index) label(segment int) string {
	after, before := x.idRange(segment)
	return x.generation + " " + after + " " + before
}

// openIndex loads the index of tenant. It returns an empty one if the stored index is missing, corrupt or stale.
func openIndex(ctx context.Context, store Store, tenant string) (*index, error) {
	x := &index{store: store, tenant: tenant}
	heads, err := store.GetBlobParts(ctx, []ledger.BlobPart{{File: x.listFile()}})
	if err != nil {
		return x, ctx.Err()
	}
	file := indexfile.Open(x.listFile(), heads[0])
	if file == nil || indexfile.Load(ctx, store, file.RequestAll()) != nil {
		return x, ctx.Err()
	}
	if err := x.readGeneration(ctx); err != nil {
		return x, err
	}
	list := file.Read(0)
	if basis, ends := list.Text(), list.Words(); basis == x.generation && list.Err() == nil {
		x.ends = ends
	}
	return x, nil
}

func (x *index) readGeneration(ctx context.Context) error {
	imports, err := Imports(ctx, x.store)
	if err != nil {
		return err
	}
	for first, err := range x.store.Receipts(ctx, "", End) {
		x.generation = fmt.Sprint(imports, " ", first.ID)
		return err
	}
	return nil
}

// ExtendIndex builds the missing segments of tenant's index. Any number of processes may call it concurrently.
func ExtendIndex(ctx context.Context, store Store, tenant string, now time.Time) error {
	ctx = ledger.WithTenant(ctx, tenant)
	x, err := openIndex(ctx, store, tenant)
	if err == nil && x.ends == nil {
		err = x.readGeneration(ctx)
	}
	if err == nil {
		err = x.repair(ctx)
	}
	for full := true; full && err == nil; {
		full, err = x.extend(ctx, now)
	}
	if _, broken := errors.AsType[*ledger.Break](err); broken || errors.Is(err, ledger.ErrConflict) {
		return nil // a search encounters the corrupt receipt itself, and reports it
	}
	return err
}

func (x *index) repair(ctx context.Context) error {
	files, err := x.open(ctx, 0, len(x.ends))
	for segment, file := range files {
		if file == nil && err == nil {
			err = x.rebuild(ctx, segment)
		}
	}
	return err
}

// extend adds a segment, if there are enough receipts after the last one that are older than the maximum arrival delay.
func (x *index) extend(ctx context.Context, now time.Time) (full bool, err error) {
	after, _ := x.idRange(len(x.ends))
	count, last := 0, ""
	for row, err := range x.store.Receipts(ctx, after, Bound(now.Add(-MaxArrivalDelay))) {
		if err != nil {
			return false, err
		}
		if count++; count == SegmentSize {
			last = row.ID
			break
		}
	}
	settled, err := TimeOf(last)
	if last == "" || err != nil {
		return false, nil
	}
	// After this, not even a slow clock can add a receipt to the segment.
	if err := x.store.SealReceipts(ctx, settled.Add(time.Millisecond)); err != nil {
		return false, err
	}
	x.ends = append(x.ends, last)
	if err := x.rebuild(ctx, len(x.ends)-1); err != nil {
		return false, err
	}
	return true, x.putFile(ctx, x.listFile(), func() ([][]byte, error) {
		var list indexfile.Writer
		list.Text(x.generation)
		list.Words(x.ends)
		return [][]byte{list.Data}, nil
	})
}

func (x *index) rebuild(ctx context.Context, segment int) error {
	after, before := x.idRange(segment)
	return x.putFile(ctx, x.file(segment), func() ([][]byte, error) {
		return encodeSegment(x.label(segment), x.tenant, Between(ctx, x.store, after, before))
	})
}

func (x *index) putFile(ctx context.Context, file string, encode func() ([][]byte, error)) error {
	token, err := x.store.AcquireFencingToken(ctx, file)
	if err != nil {
		return err
	}
	sections, err := encode()
	if err != nil {
		return err
	}
	return x.store.PutBlob(ctx, file, token, indexfile.Parts(file, sections))
}
