package receipt

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// ReadPosition is the position up to which one read saw one ledger. Hash is empty in a format 1 receipt.
type ReadPosition struct {
	ledger.Ref
	Hash string
}

// ReadPosition returns the ledger position at which s was read.
func (s *Source) ReadPosition() ReadPosition {
	return ReadPosition{Ref: ledger.Ref{Agent: s.Agent, Seq: s.Seq}, Hash: s.Hash}
}

// Matches reports whether hash, that of the ledger's entry at r.Seq or "" if it is missing, matches r.
// Seq 0 denotes a searched scope, and always matches.
func (r ReadPosition) Matches(hash string) bool {
	return r.Seq == 0 || hash != "" && (r.Hash == "" || r.Hash == hash)
}

// FindLostPositions returns those of readings that the ledgers no longer contain, as after restoring an older backup.
// The current entries cannot show what such a read returned, even if their ids and numbers are the same.
func FindLostPositions(ctx context.Context, store ledger.Reader, readings []ReadPosition) (map[ReadPosition]bool, error) {
	var refs []ledger.Ref
	hashes := map[ledger.Ref]string{}
	for _, reading := range readings {
		if _, asked := hashes[reading.Ref]; !asked {
			hashes[reading.Ref] = ""
			refs = append(refs, reading.Ref)
		}
	}
	if refs == nil {
		return nil, nil
	}
	entries, err := store.GetEntries(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if e != nil {
			hashes[refs[i]] = e.Hash
		}
	}
	lost := map[ReadPosition]bool{}
	for _, reading := range readings {
		if !reading.Matches(hashes[reading.Ref]) {
			lost[reading] = true
		}
	}
	return lost, nil
}
