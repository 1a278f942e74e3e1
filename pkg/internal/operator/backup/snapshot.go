package backup

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// snapshot is a consistent copy of ledgers that are being written to. It takes no lock, and keeps three invariants: each
// field that it lacks has its tombstone, each tombstone is applied to the entries that it yields, and after catchUp each
// based_on link has its version if the store does.
type snapshot struct {
	store   ledger.Reader
	scope   memory.Scope
	spool   *spool
	ledgers map[string]*ledgerCopy
	// links are those of the entries copied since catchUp last checked them.
	links []ledger.Link
}

// ledgerCopy is the entries of one ledger from its start to head, as they were when each was read.
type ledgerCopy struct {
	spoolWriter
	head ledger.Position
	// versions has the highest version of each memory id.
	versions   map[string]int
	tombstones tombstoneIndex
}

// recordsPerEntry counts the spool records of an entry: its header, hash and body.
const recordsPerEntry = 3

// copyLedgers brings the copy of each named ledger up to the ledger's end.
func (s *snapshot) copyLedgers(ctx context.Context, names []string) error {
	for _, name := range names {
		if s.ledgers[name] == nil {
			s.ledgers[name] = &ledgerCopy{spoolWriter: spoolWriter{spool: s.spool}, versions: map[string]int{}}
		}
		// A tombstone is stored before its text is removed, so the next read has the tombstone for any erased field.
		for again := true; again; {
			var err error
			if again, err = s.copyTail(ctx, name); err != nil {
				return cmp.Or(repository.CorruptionErrorsIn(name, err).Err(), err)
			}
		}
	}
	return nil
}

// copyTail copies the entries after the copy's head, even if their chain is broken.
func (s *snapshot) copyTail(ctx context.Context, name string) (sawErasedField bool, err error) {
	c := s.ledgers[name]
	for e, err := range s.store.Read(ctx, name, c.head.Seq, 0) {
		if err == nil {
			err = c.writeRecords([]byte(e.Encoded), []byte(e.Hash), ledger.PackBody(&e.Body))
		}
		if err != nil {
			return false, err
		}
		c.head = e.Position()
		c.tombstones.add(e)
		if e.IsVersion() {
			c.versions[strings.Clone(e.MemoryID)] = e.Version
		}
		s.links = append(s.links, e.BasedOn...)
		sawErasedField = sawErasedField || hasErasedField(e)
	}
	return sawErasedField, c.flush()
}

// catchUp is copyLedgers, followed by the tail of each ledger that has a linked version which the snapshot lacks.
// A version is stored before any link to it, so one more read finds it, unless the store never had it.
func (s *snapshot) catchUp(ctx context.Context, names []string) error {
	for len(names) > 0 {
		if err := s.copyLedgers(ctx, names); err != nil {
			return err
		}
		lacking := map[string]bool{}
		for _, link := range s.links {
			c := s.ledgers[link.Agent]
			if (c == nil || c.versions[link.MemoryID] < link.Version) && s.scope.Covers(memory.Scope(link.Agent)) {
				lacking[link.Agent] = true
			}
		}
		names, s.links = slices.Sorted(maps.Keys(lacking)), nil
	}
	return nil
}

// readEntries yields the copied entries of a ledger, without the fields that any of its copied tombstones erases.
func (s *snapshot) readEntries(name string) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		c := s.ledgers[name]
		if c == nil {
			return
		}
		for _, b := range c.blocks {
			records, err := s.spool.readRecords(b)
			if err != nil {
				yield(nil, err)
				return
			}
			for record := range slices.Chunk(records, recordsPerEntry) {
				if e, err := c.decodeEntry(record[0], record[1], record[2]); !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}

func (c *ledgerCopy) decodeEntry(header, hash, body []byte) (*ledger.Entry, error) {
	e, err := ledger.Decode(string(header), string(hash))
	if err != nil || e.Seq < c.tombstones.deletedAt {
		return e, err
	}
	e.Body, err = ledger.UnpackBody(body)
	c.tombstones.apply(e)
	return e, err
}
