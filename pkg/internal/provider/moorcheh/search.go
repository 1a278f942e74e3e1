package moorcheh

import (
	"context"
	"net/http"
	"strings"
)

// Search is a query and its metadata filters. An empty filter matches anything.
type Search struct {
	Namespace string
	Query     string

	Scope, Workspace, MemoryType string // only letters, digits and _.-
}

// Result is one match. Its text is never decoded, so it cannot reach a caller.
type Result struct {
	ID    ID      `json:"id"`
	Score float64 `json:"score"`
}

// Search returns the top MaxBatch matches of s.
func (c *Client) Search(ctx context.Context, s Search) ([]Result, error) {
	// A # starts a filter, and the service has no way to escape one.
	words := strings.FieldsFunc(s.Query, func(r rune) bool { return r == '#' || r == '＃' || r == ' ' })
	if len(words) == 0 {
		return nil, nil
	}
	for _, filter := range [][2]string{{"scope", s.Scope}, {"workspace", s.Workspace}, {"kind", s.MemoryType}} {
		if filter[1] != "" {
			words = append(words, "#"+filter[0]+":"+filter[1])
		}
	}
	var response struct {
		Results []Result `json:"results"`
	}
	err := c.call(ctx, http.MethodPost, "/search", struct {
		Namespaces []string `json:"namespaces"`
		Query      string   `json:"query"`
		TopK       int      `json:"top_k"`
		KioskMode  bool     `json:"kiosk_mode"`
	}{Namespaces: []string{s.Namespace}, Query: strings.Join(words, " "), TopK: MaxBatch}, &response)
	return response.Results, err
}
