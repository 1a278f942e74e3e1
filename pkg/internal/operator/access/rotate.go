package access

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

const maxGraceDays = 30

// RotateRequest is the input of RotateKey.
type RotateRequest struct {
	Name string `json:"name"`
	// Grace is how long the previous secret stays valid, such as 1h or 7d. By default it is invalid immediately.
	Grace string `json:"grace"`
}

// RotateKey gives a key a new secret. Its name, role, scopes, walls and expiry stay the same. The caller learns the
// secret, so the limits of CreateKey apply.
func RotateKey(ctx context.Context, svc *service.Service, c auth.Caller, req RotateRequest) (result KeyResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return result, err
	}
	grace, err := parseGrace(req.Grace)
	if err != nil {
		return result, err
	}
	secret := auth.NewSecret()
	err = appendKeyEntry(ctx, svc, c, req.Name, func(c auth.Caller, _ *view.Admin, key auth.Key, now memory.Instant) (*ledger.Entry, error) {
		if !key.IsActive(now.Time()) {
			return nil, apierror.Invalid("key %s is revoked or has expired, so it cannot be rotated. Create a new key.", key.Name)
		}
		if key.Outlives(c.Principal) {
			return nil, apierror.New(apierror.Forbidden, "%s expires after your own key, so you may not rotate it.", key.Name)
		}
		rotation := ledger.Header{Action: ledger.RotateKey, KeyName: key.Name, KeyHash: auth.HashSecret(secret), Scope: auth.JoinScopes(key.Scopes)}
		if grace > 0 {
			rotation.GraceUntil = now.Time().Add(grace)
		}
		applied := ledger.Entry{Header: rotation}
		applied.At, applied.Principal = now.Time(), c.Name
		key.Apply(&applied)
		result = KeyResult{Key: redactWalls(c, key), Secret: secret}
		return &ledger.Entry{Header: rotation}, nil
	})
	if err != nil {
		return KeyResult{}, err
	}
	return result, nil
}

// parseGrace parses a Go duration, or a whole number of days such as 7d.
func parseGrace(text string) (grace time.Duration, err error) {
	const day = 24 * time.Hour
	text = strings.TrimSpace(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 8)
		grace = time.Duration(days) * day
	} else if text != "" {
		grace, err = time.ParseDuration(text)
	}
	if err != nil || grace < 0 || grace > maxGraceDays*day {
		return 0, apierror.Invalid("grace must be a duration of at most %d days, such as 30m, 1h or 7d (got %.40q).", maxGraceDays, text)
	}
	return grace, nil
}
