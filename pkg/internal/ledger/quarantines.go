package ledger

import "strings"

// Quarantines tracks which memories of a ledger are quarantined. The zero value is empty.
type Quarantines struct {
	// reviewIDs maps a memory id to the review id of its quarantine.
	reviewIDs map[string]string
}

// Add applies the next entry.
func (q *Quarantines) Add(e *Entry) {
	switch {
	case e.Action == Quarantine:
		if q.reviewIDs == nil {
			q.reviewIDs = map[string]string{}
		}
		q.reviewIDs[strings.Clone(e.MemoryID)] = strings.Clone(e.ReviewID)
	case e.Action == Review && e.Verdict == Approved && q.reviewIDs[e.MemoryID] == e.ReviewID:
		delete(q.reviewIDs, e.MemoryID)
	}
}

// Contains reports whether memoryID is quarantined after the entries added so far.
func (q *Quarantines) Contains(memoryID string) bool { return q.reviewIDs[memoryID] != "" }
