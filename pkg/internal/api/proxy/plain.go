package proxy

import (
	"context"
	"net/http"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// Call is an api.Client over plain HTTP.
func (c *Client) Call(ctx context.Context, name string, arguments []byte) ([]byte, error) {
	to := *c.url
	to.Path = strings.TrimSuffix(to.Path, "/mcp") + api.PlainPath + strings.TrimPrefix(name, api.Prefix)
	resp, reply, err := c.send(ctx, &to, http.Header{}, arguments)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK && json.Valid(reply) {
		return reply, nil
	}
	var failure api.ErrorResponse
	_ = json.Unmarshal(reply, &failure) // a gateway's own error has no code
	if e := failure.Error; e.Code != "" && resp.StatusCode != http.StatusUnauthorized {
		return nil, &apierror.Error{Code: e.Code, Message: e.Message, ForModel: e.Hint}
	}
	return nil, c.newStatusError(resp)
}
