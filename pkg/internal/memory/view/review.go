package view

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Review is a proposal or a quarantine, which needs a second principal's verdict.
type Review struct {
	ID string
	// Proposes is the action that an approval would take. It is empty for an active quarantine.
	Proposes ledger.Action
	// Written has the memory's id, the author and the reason, and for a proposed version its fields.
	// Its Number is 0, since it is no version yet.
	Written Version
	// ProposedNumber is the number that a proposed version would get.
	ProposedNumber int
	ExternalHash   string
	// Change is the encoded timeline.Change of a proposed update. It is empty for a new memory, and before format 4.
	Change string
	// Verdict and Reviewer are empty while the review is pending.
	Verdict, Reviewer string
	// DecidedSeq and DecidedAt are those of the verdict's entry.
	DecidedSeq uint64
	DecidedAt  memory.Instant
}

// reviews indexes the proposals, quarantines and verdicts of a view.
type reviews struct {
	all  []*Review
	byID map[string]*Review
	// byMemoryID indexes reviews by memory id.
	byMemoryID map[string][]*Review
	// byProposalKey indexes reviews by proposalKey.
	byProposalKey map[uint64][]*Review
	// quarantines maps a memory id to its active quarantine.
	quarantines map[string]*Review
	// keptBothAt maps a conflict id to the time of its kept-both verdict.
	keptBothAt map[string]memory.Instant
	// approvers maps the seq of a version to its approver.
	approvers map[uint64]string
}

func (r *reviews) ensureMaps() {
	if r.byID == nil {
		*r = reviews{
			byID: map[string]*Review{}, byMemoryID: map[string][]*Review{}, quarantines: map[string]*Review{},
			byProposalKey: map[uint64][]*Review{}, keptBothAt: map[string]memory.Instant{}, approvers: map[uint64]string{},
		}
	}
}

// openReview applies a proposal or a quarantine.
func (v *View) openReview(e *ledger.Entry) error {
	written, err := v.versionOf(e)
	if err != nil {
		return err
	}
	written.ID = strings.Clone(e.MemoryID)
	written.Number = 0
	written.Retraction = e.Proposes == ledger.Retract
	r := &Review{
		ID: strings.Clone(e.ReviewID), Proposes: ledger.Action(v.intern(string(e.Proposes))),
		Written: written, ProposedNumber: e.Version, ExternalHash: strings.Clone(e.ExternalHash), Change: strings.Clone(e.Change),
	}
	v.reviews.ensureMaps()
	v.addTopic(written.ID, e.Seq)
	key := proposalKey(r.Written.Principal, e)
	v.reviews.byProposalKey[key] = append(v.reviews.byProposalKey[key], r)
	v.reviews.all = append(v.reviews.all, r)
	v.reviews.byID[r.ID] = r
	v.reviews.byMemoryID[written.ID] = append(v.reviews.byMemoryID[written.ID], r)
	v.textBytes += e.TextBytes()
	if e.Action == ledger.Quarantine {
		v.reviews.quarantines[written.ID] = r
		v.setQuarantined(written.ID, true)
	}
	return nil
}

// closeReview applies a verdict. Only an approval lifts a quarantine.
func (v *View) closeReview(e *ledger.Entry) error {
	if e.Verdict != ledger.Approved && e.Verdict != ledger.Rejected && e.Verdict != ledger.KeptBoth {
		return fmt.Errorf("entry %d has the unknown verdict %.40q: %w", e.Seq, e.Verdict, ledger.ErrNewerFormat)
	}
	v.reviews.ensureMaps()
	r := v.reviews.byID[e.ReviewID]
	if r == nil {
		if !v.IsConflictResolved(e.ReviewID, memory.Forever) {
			v.reviews.keptBothAt[strings.Clone(e.ReviewID)] = memory.At(e.At, memory.Always)
		}
		return nil
	}
	r.Verdict = v.intern(e.Verdict)
	r.Reviewer = v.intern(e.Principal)
	r.DecidedSeq, r.DecidedAt = e.Seq, memory.At(e.At, memory.Always)
	if e.Verdict == ledger.Approved && v.reviews.quarantines[r.Written.ID] == r {
		delete(v.reviews.quarantines, r.Written.ID)
		v.setQuarantined(r.Written.ID, false)
	}
	return nil
}

func (v *View) setQuarantined(memoryID string, quarantined bool) {
	for _, i := range v.History(memoryID) {
		v.spans[i].quarantined = quarantined
	}
	v.Quarantines++
}

// Review returns the proposal or quarantine with an id, or nil.
func (v *View) Review(id string) *Review { return v.reviews.byID[id] }

// Reviews returns every proposal and quarantine, oldest first.
func (v *View) Reviews() []*Review { return v.reviews.all }

// ReviewsOf returns the reviews of memoryID, oldest first.
func (v *View) ReviewsOf(memoryID string) []*Review { return v.reviews.byMemoryID[memoryID] }

// proposalKey returns a hash that is equal for two proposals that may be duplicates.
func proposalKey(principal string, e *ledger.Entry) uint64 {
	subject := e.MemoryID
	if e.Version == 1 { // a new memory has a new id each time
		subject = cmp.Or(e.ExternalHash, e.Body[ledger.Content].Value)
	}
	return maphash.Comparable(hashSeed, [2]string{principal, subject})
}

// SimilarProposals returns the proposals by principal that e may duplicate.
func (v *View) SimilarProposals(principal string, e *ledger.Entry) []*Review {
	return v.reviews.byProposalKey[proposalKey(principal, e)]
}

// PendingReviews yields the reviews for which IsPending is true.
func (v *View) PendingReviews() iter.Seq[*Review] {
	return func(yield func(*Review) bool) {
		for _, r := range v.reviews.all {
			if v.IsPending(r) && !yield(r) {
				return
			}
		}
	}
}

// IsPending reports whether r has no verdict and its content was not erased.
func (v *View) IsPending(r *Review) bool {
	if r.Verdict != "" {
		return false
	}
	if r.ProposesVersion() {
		return r.Written.Content != ""
	}
	for _, i := range v.History(r.Written.ID) {
		if !v.spans[i].erased {
			return true
		}
	}
	return false
}

// ProposesVersion reports whether r proposes a version, as opposed to a proposed or active quarantine.
func (r *Review) ProposesVersion() bool { return r.ProposedNumber > 0 }

// QuarantineOf returns the quarantine that hides a memory, or nil.
func (v *View) QuarantineOf(memoryID string) *Review { return v.reviews.quarantines[memoryID] }

// IsConflictResolved reports whether a reviewer had kept both sides of the conflict with conflictID by the recorded time known.
func (v *View) IsConflictResolved(conflictID string, known memory.Instant) bool {
	at, ok := v.reviews.keptBothAt[conflictID]
	return ok && at <= known
}

// ApproverOf returns who approved a version that began as a proposal, or "".
func (v *View) ApproverOf(version *Version) string { return v.reviews.approvers[version.Seq] }

// CountQuarantined returns the number of memories that a read at at would match if they were not quarantined.
// If valid is set, it counts those that were valid then. It reads no text.
func (v *View) CountQuarantined(at ReadTime, valid *memory.Instant) (count int) {
	for id := range v.reviews.quarantines {
		for _, i := range v.History(id) {
			if !v.spans[i].erased && v.matchesRead(i, at, valid) {
				count++
				break
			}
		}
	}
	return count
}
