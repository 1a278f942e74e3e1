package ledger

import (
	"context"
	"strconv"
)

// RestoreKey returns the metadata key that stores the last seq of agent's ledger in a completed or running restore.
func RestoreKey(agent string) string { return "copy/" + agent }

// RestoredThrough returns the seq stored under that key, or 0 if the ledger of agent was never restored.
func RestoredThrough(ctx context.Context, store MetadataStore, agent string) (uint64, error) {
	value, err := store.GetMetadata(ctx, RestoreKey(agent))
	restored, _ := strconv.ParseUint(value, 10, 64) // a missing value is 0
	return restored, err
}

// RestoreMarker is implemented by a store that persists Entry.Restored, which lets most writes skip RestoredThrough.
type RestoreMarker interface{ MarksRestored() }
