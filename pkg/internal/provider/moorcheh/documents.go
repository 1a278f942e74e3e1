package moorcheh

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// The service's limits.
const (
	MaxBatch     = 100 // documents in one upload, fetch or page, and results of one search
	maxDeletes   = 1000
	minTextRunes = 10
)

// Document is what Memanto uploads. The fields after Text are metadata that a search can filter on.
type Document struct {
	ID        string `json:"id"`
	Text      string `json:"text"`
	Scope     string `json:"scope,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Kind      string `json:"kind,omitempty"`
}

// ID is a document's id. Other clients may have stored it as a number.
type ID string

// UnmarshalJSON accepts a string or a number.
func (id *ID) UnmarshalJSON(data []byte) error {
	var number json.Number
	if data[0] != '"' && json.Unmarshal(data, &number) == nil {
		*id = ID(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// Item is a stored document, from any client.
type Item struct {
	ID        ID                         `json:"id"`
	Text      string                     `json:"text"`
	Metadata  map[string]json.RawMessage `json:"metadata"`
	CreatedAt json.RawMessage            `json:"created_at"`
	IsSummary bool                       `json:"is_summary"`
}

// Upload queues documents for asynchronous indexing in namespace. An existing id is overwritten. Documents that a partial response
// omits are retried once.
func (c *Client) Upload(ctx context.Context, namespace string, documents []Document) error {
	for batch := range slices.Chunk(slices.Clone(documents), MaxBatch) {
		for i := range batch {
			batch[i].Text = padText(batch[i].Text)
		}
		remaining, err := c.upload(ctx, namespace, batch)
		if err == nil && len(remaining) > 0 {
			remaining, err = c.upload(ctx, namespace, remaining)
		}
		if err != nil {
			return err
		}
		if len(remaining) > 0 {
			return errPartial("accept", len(remaining))
		}
	}
	return nil
}

func (c *Client) upload(ctx context.Context, namespace string, batch []Document) (remaining []Document, err error) {
	var response struct {
		Status    string            `json:"status"`
		Submitted []ID              `json:"submitted_ids"`
		Failed    []json.RawMessage `json:"failed_documents"`
	}
	err = c.call(ctx, http.MethodPost, namespacePath(namespace)+"/documents", struct {
		Documents []Document `json:"documents"`
	}{batch}, &response)
	if err != nil || response.Submitted == nil && len(response.Failed) == 0 && response.Status != "partial" {
		return nil, err // a response with no lists, as from the on-premises server, means that all were accepted
	}
	return slices.DeleteFunc(batch, func(d Document) bool { return slices.Contains(response.Submitted, ID(d.ID)) }), nil
}

// padText pads text with periods to the service's minimum length, which adds no word to it.
func padText(text string) string {
	if missingRunes := minTextRunes - utf8.RuneCountInString(strings.TrimSpace(text)); missingRunes > 0 {
		return strings.TrimSpace(text) + " " + strings.Repeat(".", missingRunes)
	}
	return text
}

func errPartial(verb string, documents int) error {
	return fmt.Errorf("%w: it did not %s %d documents",
		&remote.Failure{Provider: Name, Cause: remote.Unavailable, Status: http.StatusMultiStatus}, verb, documents)
}

// Documents yields every item of namespace, following pagination. The error wraps ErrNoNamespace only if the service's list lacks the
// name.
func (c *Client) Documents(ctx context.Context, namespace string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		query := url.Values{"limit": {strconv.Itoa(MaxBatch)}}
		for {
			var page struct {
				Items      []Item `json:"items"`
				Pagination struct {
					HasMore   bool   `json:"has_more"`
					NextToken string `json:"next_token"`
				} `json:"pagination"`
			}
			err := c.call(ctx, http.MethodGet, namespacePath(namespace)+"/documents/fetch-text-data?"+query.Encode(), nil, &page)
			next := page.Pagination.NextToken
			isTokenRepeated := page.Pagination.HasMore && (next == "" || next == query.Get("next_token"))
			if err == nil && (isTokenRepeated || page.Items == nil) {
				err = errMalformedResponse
			}
			if remote.CauseOf(err) == remote.NotFound {
				err = c.explainNotFound(ctx, namespace, err)
			}
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if !page.Pagination.HasMore {
				return
			}
			query.Set("next_token", next)
		}
	}
}
