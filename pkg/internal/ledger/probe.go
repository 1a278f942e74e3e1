package ledger

import (
	"context"
	"errors"
	"strings"
)

// End is a previously observed head of a ledger. Its Hash may be a prefix.
type End struct {
	Agent string
	Position
}

// ProbeResult is the current state of an End. Last is the entry at that position, or nil if the ledger does not contain it.
// Grown reports whether a later entry exists.
type ProbeResult struct {
	Last  *Entry
	Grown bool
}

// IsUnreadable reports whether err is a decoding error of one entry, as opposed to a store failure.
func IsUnreadable(err error) bool {
	return errors.Is(err, ErrMalformed) || errors.Is(err, ErrNewerFormat)
}

// Probe returns the current state of each of ends, in one store request.
func Probe(ctx context.Context, store Reader, ends []End) ([]ProbeResult, error) {
	var refs []Ref
	for _, e := range ends {
		refs = append(refs, Ref{Agent: e.Agent, Seq: e.Seq}, Ref{Agent: e.Agent, Seq: e.Seq + 1})
	}
	entries, err := store.GetEntries(ctx, refs)
	if IsUnreadable(err) {
		return probeByBisection(ctx, store, ends)
	}
	if err != nil {
		return nil, err
	}
	found := make([]ProbeResult, len(ends))
	for i, e := range ends {
		if last := entries[2*i]; last != nil && strings.HasPrefix(last.Hash, e.Hash) {
			found[i] = ProbeResult{Last: last, Grown: entries[2*i+1] != nil}
		}
	}
	return found, nil
}

// probeByBisection bisects ends to isolate the ledger whose entry cannot be decoded.
func probeByBisection(ctx context.Context, store Reader, ends []End) ([]ProbeResult, error) {
	if len(ends) == 1 {
		return []ProbeResult{{}}, nil
	}
	first, err := Probe(ctx, store, ends[:len(ends)/2])
	if err != nil {
		return nil, err
	}
	second, err := Probe(ctx, store, ends[len(ends)/2:])
	return append(first, second...), err
}
