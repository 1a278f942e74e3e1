package api

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// Client calls the operation name, with its prefix, as one fixed caller on a local store or a remote endpoint. The
// commands and the console use only this, so they are authorized like any host.
type Client func(ctx context.Context, name string, arguments []byte) (result []byte, err error)

// ClientFor returns a Client that calls d as p.
func (d *Dispatcher) ClientFor(p auth.Principal) Client {
	return func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		return d.Call(ctx, auth.Caller{Principal: p}, name, arguments)
	}
}

// Invoke calls the operation name, without its prefix, with in as its arguments, and decodes the result.
func Invoke[Out any](ctx context.Context, call Client, name string, in any) (out Out, err error) {
	arguments, err := json.Marshal(in, json.OmitZeroStructFields(true))
	if err != nil {
		return out, apierror.Invalid("an argument is not valid UTF-8. Convert it and try again.")
	}
	result, err := call(ctx, Prefix+name, arguments)
	if err == nil {
		err = json.Unmarshal(result, &out)
	}
	return out, err
}
