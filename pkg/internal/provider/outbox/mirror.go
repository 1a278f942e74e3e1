package outbox

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// callTimeout limits an upload, and therefore how long one process's lease blocks the others.
const callTimeout = 20 * time.Second

// Mirror is an Index that stores each version's content in Moorcheh as one document.
type Mirror struct {
	store  Store
	client *moorcheh.Client
	now    func() time.Time
	secret atomic.Pointer[nameSecret]
}

// NewMirror returns a Mirror of store that uses client.
func NewMirror(store Store, client *moorcheh.Client) *Mirror {
	return &Mirror{store: store, client: client, now: time.Now}
}

// mirrorProgress records what Moorcheh has, or may have, of one ledger.
type mirrorProgress struct {
	// AcceptedSeq is the last entry whose upload was accepted, and SentSeq the last that may have been sent. SentSeq is saved first,
	// so that an erasure never misses a copy.
	AcceptedSeq uint64    `json:"done"`
	SentSeq     uint64    `json:"sent"`
	SentAt      time.Time `json:"sent_at,omitzero"`
	// IsLeased is true while the upload that began at SentAt is in flight.
	IsLeased bool `json:"claimed,omitempty"`

	// LastTombstoneSeq is the last tombstone that was added to Erasures.
	LastTombstoneSeq uint64    `json:"noticed,omitempty"`
	Erasures         []erasure `json:"erasures,omitempty"`
}

func readMirrorProgress(ctx context.Context, store Store, agent string) (*record[mirrorProgress], error) {
	return readRecord[mirrorProgress](ctx, store, "moorcheh/"+agent)
}

func (m *Mirror) loadNameSecret(ctx context.Context) (nameSecret, error) {
	if secret := m.secret.Load(); secret != nil {
		return *secret, nil
	}
	secret, err := readNameSecret(ctx, m.store)
	if err == nil {
		m.secret.Store(&secret)
	}
	return secret, err
}

// IndexedSeq implements Index.
func (m *Mirror) IndexedSeq(ctx context.Context, agent string) (uint64, error) {
	n, err := readMirrorProgress(ctx, m.store, agent)
	return n.value.AcceptedSeq, err
}

// Reset implements Index. Erasures in progress continue.
func (m *Mirror) Reset(ctx context.Context, agent string) error {
	return retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error {
		n, err := readMirrorProgress(ctx, m.store, agent)
		if err != nil {
			return err
		}
		run := mirrorRun{Mirror: m, agent: agent, progress: n}
		if err := run.recordTombstones(ctx); err != nil {
			return err
		}
		n.value.AcceptedSeq = 0
		return n.save(ctx)
	})
}

// Sync implements Index. It erases and then uploads, and each runs even if the other fails: an exhausted plan rejects uploads but not
// deletes.
func (m *Mirror) Sync(ctx context.Context, agent string, onProgress func(uint64)) (outcome Outcome, err error) {
	if err := m.client.Ready(ctx); errors.Is(err, moorcheh.ErrNoKey) {
		return Outcome{}, nil // the ledger retains the backlog until there is a key
	}
	secret, err := m.loadNameSecret(ctx)
	if err != nil {
		return Outcome{}, err
	}
	err = retry.WriteConflict.On(ctx, ledger.ErrConflict, func() (err error) {
		run := mirrorRun{Mirror: m, agent: agent, namespace: secret.namespace(agent), scope: secret.scope(agent), workspace: secret.workspace(agent)}
		defer func() { outcome = run.outcome }()
		if run.progress, err = readMirrorProgress(ctx, m.store, agent); err != nil {
			return err
		}
		if err := run.recordTombstones(ctx); err != nil {
			return err
		}
		eraseErr := run.processErasures(ctx)
		if errors.Is(eraseErr, ledger.ErrConflict) {
			return eraseErr
		}
		return errors.Join(eraseErr, run.upload(ctx, onProgress))
	})
	return outcome, err
}

// mirrorRun is one attempt to sync one agent.
type mirrorRun struct {
	*Mirror
	agent, namespace, scope, workspace string

	progress   *record[mirrorProgress]
	tombstones *tombstones
	limit      uint64 // uploads stop at this seq, before any unrecorded tombstone
	outcome    Outcome
}

func (r *mirrorRun) upload(ctx context.Context, onProgress func(uint64)) error {
	p := &r.progress.value
	onProgress(p.AcceptedSeq)
	if p.AcceptedSeq < r.limit && p.IsLeased && r.now().Sub(p.SentAt).Abs() < callTimeout {
		r.outcome.IsPending = true
		r.outcome.scheduleRetry(r.now().Add(minCheckInterval))
		return nil
	}
	for b, err := range r.tombstones.batches(ctx, r.store, r.agent, p.AcceptedSeq, r.limit, moorcheh.MaxBatch) {
		if err == nil && len(b.versions) > 0 {
			err = r.uploadWithLease(ctx, b)
		}
		if err != nil {
			return err
		}
		p.AcceptedSeq, p.IsLeased = b.lastSeq, false
		if err := r.progress.save(ctx); err != nil {
			return err
		}
		onProgress(p.AcceptedSeq)
	}
	return nil
}

// uploadWithLease saves a lease on b, checks for new tombstones, and only then uploads. Either it sees a tombstone in time, or whoever
// reads the progress record after that tombstone sees the lease.
func (r *mirrorRun) uploadWithLease(ctx context.Context, b batch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	p, before, known := &r.progress.value, r.progress.value, len(r.tombstones.list)
	p.SentSeq, p.SentAt, p.IsLeased = max(p.SentSeq, b.lastSeq), r.now(), true
	if err := r.progress.save(ctx); err != nil {
		return err
	}
	err := r.tombstones.extend(ctx, r.store, r.agent)
	if err == nil && len(r.tombstones.list) > known {
		err = ledger.ErrConflict
	}
	if err != nil {
		*p = before
	} else if err = r.uploadVersions(ctx, b.versions); err == nil {
		return nil
	}
	p.IsLeased = false
	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.progress.save(release) // an unreleased lease expires
	return err
}

func (r *mirrorRun) uploadVersions(ctx context.Context, versions []*ledger.Entry) error {
	documents := make([]moorcheh.Document, len(versions))
	for i, e := range versions {
		documents[i] = moorcheh.Document{
			ID: documentID(r.scope, e.Seq), Text: e.Body[ledger.Content].Value,
			Scope: r.scope, Workspace: r.workspace, Kind: e.MemoryType,
		}
	}
	err := r.client.Upload(ctx, r.namespace, documents)
	if remote.CauseOf(err) == remote.NotFound {
		if err = r.client.EnsureNamespace(ctx, r.namespace); err == nil {
			err = r.client.Upload(ctx, r.namespace, documents)
		}
	}
	if remote.CauseOf(err) == remote.Rejected && len(documents) > 1 {
		return r.uploadBisecting(ctx, documents, err)
	}
	return err
}

// uploadBisecting bisects a rejected batch, so that one text that Moorcheh rejects does not block the rest of the ledger. That text
// remains findable by lexical search. If many are rejected, the cause is not the text, and it returns rejection.
func (r *mirrorRun) uploadBisecting(ctx context.Context, documents []moorcheh.Document, rejection error) error {
	const maxSkipped = 3
	skipped := 0
	for parts := slices.Collect(slices.Chunk(documents, (len(documents)+1)/2)); len(parts) > 0; {
		part := parts[len(parts)-1]
		parts = parts[:len(parts)-1]
		switch err := r.client.Upload(ctx, r.namespace, part); {
		case err == nil:
		case remote.CauseOf(err) != remote.Rejected:
			return err
		case len(part) > 1:
			parts = append(parts, part[:len(part)/2], part[len(part)/2:])
		default:
			if skipped++; skipped > maxSkipped || skipped == len(documents) {
				return rejection
			}
		}
	}
	return nil
}

// Namespace returns the namespace that contains agent's documents, or "" if none has been sent.
func (m *Mirror) Namespace(ctx context.Context, agent string) (string, error) {
	if n, err := readMirrorProgress(ctx, m.store, agent); err != nil || n.value.SentSeq == 0 {
		return "", err
	}
	secret, err := m.loadNameSecret(ctx)
	return secret.namespace(agent), err
}
