// Package secret reads and caches values from AWS Secrets Manager.
package secret

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"
)

const (
	valueTTL    = 30 * time.Second
	failureTTL  = 2 * time.Second
	readTimeout = 3 * time.Second
)

// Value is one secret, cached briefly so that rotating it needs no redeploy.
type Value struct {
	client *secretsmanager.Client
	id     string
	now    func() time.Time

	mu      sync.Mutex
	value   string
	err     error
	expires time.Time
}

// New returns the secret with the given ARN. It makes no request.
func New(cfg aws.Config, id string) *Value {
	if parsed, err := arn.Parse(id); err == nil {
		cfg.Region = parsed.Region
	}
	return &Value{client: secretsmanager.NewFromConfig(cfg), id: id, now: time.Now}
}

// Get returns the trimmed secret, or "" if it has never been set. It never returns an expired value: a failed read is an error.
func (v *Value) Get(ctx context.Context) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	// Wall-clock time, because Lambda may stop the monotonic clock with the process.
	if now := v.now().Round(0); !now.Before(v.expires) {
		v.value, v.err = v.read(ctx)
		v.expires = now.Add(valueTTL)
		if v.err != nil {
			v.expires = v.now().Round(0).Add(failureTTL)
		}
	}
	return v.value, v.err
}

func (v *Value) read(ctx context.Context) (string, error) {
	// The result is shared, so one caller's cancellation must not fail the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	out, err := v.client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &v.id})
	// Only the message distinguishes a secret without a value from one that does not exist.
	if missing, ok := errors.AsType[*types.ResourceNotFoundException](err); ok && strings.Contains(missing.ErrorMessage(), "staging label") {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("reading secret %s: %w", v.id, err)
	}
	return strings.TrimSpace(aws.ToString(out.SecretString)), nil
}
