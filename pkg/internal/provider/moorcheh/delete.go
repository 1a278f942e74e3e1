package moorcheh

import (
	"context"
	"errors"
	"net/http"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// A 404 is ambiguous: the hosted service returns it when it has none of the ids, the on-premises server for the hosted routes, and a
// proxy for a server that is down. A document therefore counts as absent only in a response that lists others.

type idList struct {
	IDs []string `json:"ids"`
}

// itemsPath returns the path under which the documents of namespace are fetched and deleted.
func itemsPath(namespace string, onPremises bool) string {
	if onPremises {
		return namespacePath(namespace) + "/items"
	}
	return namespacePath(namespace) + "/documents"
}

// FindExisting returns those of ids that are indexed in namespace.
func (c *Client) FindExisting(ctx context.Context, namespace string, ids []string) ([]string, error) {
	var present []string
	for batch := range slices.Chunk(ids, MaxBatch-1) { // one slot is reserved for the sentinel
		found, err := c.fetch(ctx, namespace, batch, c.onPremises.Load())
		if remote.CauseOf(err) == remote.NotFound {
			found, err = c.fetchWithNewSentinel(ctx, namespace, batch)
		}
		if err != nil {
			return nil, err
		}
		present = append(present, found...)
	}
	return present, nil
}

// fetchWithNewSentinel also requests a document that is known to exist. The route that returns it is the one this server supports.
func (c *Client) fetchWithNewSentinel(ctx context.Context, namespace string, ids []string) ([]string, error) {
	sentinelID, err := c.findAnyDocument(ctx, namespace)
	if err != nil || sentinelID == "" {
		return nil, err
	}
	c.sentinelIDs.Store(namespace, sentinelID)
	onPremises := c.onPremises.Load()
	found, err := c.fetch(ctx, namespace, ids, onPremises)
	if remote.CauseOf(err) != remote.NotFound {
		return found, err
	}
	found, err = c.fetch(ctx, namespace, ids, !onPremises)
	if err == nil {
		c.onPremises.Store(!onPremises)
	}
	return found, err
}

// findAnyDocument returns the id of one document in namespace, or "" if there is none.
func (c *Client) findAnyDocument(ctx context.Context, namespace string) (string, error) {
	for item, err := range c.Documents(ctx, namespace) {
		switch {
		case errors.Is(err, ErrNoNamespace):
			return "", nil
		case err != nil:
			return "", err
		case !item.IsSummary:
			return string(item.ID), nil
		}
	}
	return "", nil
}

// fetch returns those of ids that one request finds.
func (c *Client) fetch(ctx context.Context, namespace string, ids []string, onPremises bool) ([]string, error) {
	requestedIDs := slices.Clone(ids)
	sentinelID, known := c.sentinelIDs.Load(namespace)
	if known && !slices.Contains(requestedIDs, sentinelID.(string)) {
		requestedIDs = append(requestedIDs, sentinelID.(string))
	}
	var response struct {
		Items     []Item `json:"items"`
		Documents []Item `json:"documents"`
	}
	err := c.call(ctx, http.MethodPost, itemsPath(namespace, onPremises)+"/get", idList{requestedIDs}, &response)
	if err != nil {
		return nil, err
	}
	if response.Items == nil && response.Documents == nil {
		return nil, errMalformedResponse
	}
	var found []string
	for _, item := range slices.Concat(response.Items, response.Documents) {
		if slices.Contains(ids, string(item.ID)) {
			found = append(found, string(item.ID))
		}
	}
	return found, nil
}

// deleteResponse is the response to a delete. The on-premises server returns neither member.
type deleteResponse struct {
	Removed     int               `json:"actual_deletions"`
	Unprocessed []json.RawMessage `json:"unprocessed_ids"`
}

// Delete deletes ids from namespace, and returns the count that the service reports. Success does not prove that all are gone: a
// queued upload may be indexed afterwards.
func (c *Client) Delete(ctx context.Context, namespace string, ids []string) (removed int, err error) {
	remaining := 0
	for batch := range slices.Chunk(ids, maxDeletes) {
		response, err := c.delete(ctx, namespace, batch)
		if remote.CauseOf(err) == remote.NotFound {
			response, err = c.deleteExisting(ctx, namespace, batch)
		}
		if err != nil {
			return removed, err
		}
		removed += response.Removed
		remaining += len(response.Unprocessed)
	}
	if remaining > 0 {
		return removed, errPartial("delete", remaining)
	}
	return removed, nil
}

// deleteExisting first fetches ids, which also detects the server's routes, and deletes those that exist.
func (c *Client) deleteExisting(ctx context.Context, namespace string, ids []string) (deleteResponse, error) {
	present, err := c.FindExisting(ctx, namespace, ids)
	if err != nil || len(present) == 0 {
		return deleteResponse{}, err
	}
	return c.delete(ctx, namespace, present)
}

func (c *Client) delete(ctx context.Context, namespace string, ids []string) (response deleteResponse, err error) {
	err = c.call(ctx, http.MethodPost, itemsPath(namespace, c.onPremises.Load())+"/delete", idList{ids}, &response)
	return response, err
}
