package backup

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// PublicKeyResult is the output of PublicKey. PEM is empty if the server does not have the key.
type PublicKeyResult struct {
	PEM string `json:"pem,omitempty"`
}

// PublicKey returns the public key that verifies packs and checkpoints.
func PublicKey(_ context.Context, svc *service.Service, c auth.Caller, _ struct{}) (result PublicKeyResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Audit); err != nil || svc.PublicKey == nil {
		return result, err
	}
	key, err := svc.PublicKey()
	if key == nil {
		return result, err
	}
	encoded, err := checkpoint.EncodePublicKey(key)
	return PublicKeyResult{PEM: string(encoded)}, err
}
