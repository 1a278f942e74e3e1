package outbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
)

// Prune deletes the documents whose text is not in the ledgers, and returns their count. A store restored from a backup has no record
// of later uploads, so no erasure would delete those. prefix is a tenant followed by a colon, or "" for all.
func (m *Mirror) Prune(ctx context.Context, prefix string) (removed int, err error) {
	secret, err := m.loadNameSecret(ctx)
	if err != nil {
		return 0, err
	}
	namespaces := map[string]bool{secret.namespace(prefix + "any:agent"): true} // the backup may contain no agent
	for agent, err := range ledger.Names(ctx, m.store, prefix) {
		if err != nil {
			return 0, err
		}
		namespaces[secret.namespace(agent)] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		orphans, err := m.findOrphans(ctx, secret, namespace)
		if err == nil {
			_, err = m.client.Delete(ctx, namespace, orphans)
		}
		if err != nil {
			return removed, err
		}
		remaining, err := m.client.FindExisting(ctx, namespace, orphans)
		if err != nil {
			return removed, err
		}
		if removed += len(orphans) - len(remaining); len(remaining) > 0 {
			return removed, fmt.Errorf("%s still has %d of the documents that it was asked to delete", moorcheh.Name, len(remaining))
		}
	}
	return removed, nil
}

// findOrphans returns the ids in namespace that no ledger accounts for. It lists the namespace before it reads any ledger, so a
// concurrently written memory is never included.
func (m *Mirror) findOrphans(ctx context.Context, secret nameSecret, namespace string) ([]string, error) {
	byScope := map[string]map[string]bool{}
	for item, err := range m.client.Documents(ctx, namespace) {
		if errors.Is(err, moorcheh.ErrNoNamespace) {
			break
		} else if err != nil {
			return nil, err
		}
		if scope, _, ok := parseDocumentID(string(item.ID)); ok {
			if byScope[scope] == nil {
				byScope[scope] = map[string]bool{}
			}
			byScope[scope][string(item.ID)] = true
		}
	}
	for agent, err := range ledger.Names(ctx, m.store, "") {
		if scope := secret.scope(agent); err == nil && byScope[scope] != nil {
			err = m.removeLiveIDs(ctx, agent, scope, byScope[scope])
		}
		if err != nil {
			return nil, err
		}
	}
	var orphans []string
	for _, ids := range byScope {
		orphans = slices.AppendSeq(orphans, maps.Keys(ids))
	}
	return orphans, nil
}

// removeLiveIDs deletes from ids the documents of agent's unerased versions.
func (m *Mirror) removeLiveIDs(ctx context.Context, agent, scope string, ids map[string]bool) error {
	erased, err := readTombstones(ctx, m.store, agent, 0)
	if err != nil {
		return err
	}
	for b, err := range erased.batches(ctx, m.store, agent, 0, erased.head, moorcheh.MaxBatch) {
		if err != nil {
			return err
		}
		for _, version := range b.versions {
			delete(ids, documentID(scope, version.Seq))
		}
	}
	return nil
}
