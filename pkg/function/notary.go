package function

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Notary verifies the ledger entries since the last checkpoint, signs the ledgers' heads with a KMS key, and writes the
// checkpoint to a bucket with Object Lock. It does not return.
func Notary() {
	start(func(_ context.Context, p *process) (func(context.Context, notaryEvent) error, error) {
		n := notary{p, kms.NewFromConfig(p.aws), s3.NewFromConfig(p.aws), p.env.SigningKey, p.env.CheckpointBucket}
		return n.handle, p.env.Require("MEMANTO_SIGNING_KEY_ARN", "MEMANTO_CHECKPOINT_BUCKET")
	})
}

type notaryEvent struct {
	// Restart accepts ledgers that do not extend the last checkpoint, as after permanent data loss. It always raises the alarm.
	Restart bool `json:"restart"`
}

type notary struct {
	*process
	kms         *kms.Client
	s3          *s3.Client
	key, bucket string
}

func (n notary) handle(ctx context.Context, event notaryEvent) error {
	ctx, cancel := withReportMargin(ctx)
	defer cancel()
	err := n.run(ctx, event.Restart)
	if _, broken := errors.AsType[*ledger.Break](err); broken || event.Restart {
		n.log.LogMetrics(ctx, "the ledgers do not continue the last checkpoint", []telemetry.Metric{telemetry.Count("VerificationFailures", 1)},
			slog.Bool("restart", event.Restart), slog.Any("error", err))
	}
	return err
}

func (n notary) run(ctx context.Context, restart bool) error {
	described, err := n.kms.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &n.key})
	if err != nil {
		return err
	}
	public, err := checkpoint.ParsePublicKey(described.PublicKey)
	if err != nil {
		return fmt.Errorf("%s: %w", n.key, err)
	}
	var previous *checkpoint.Checkpoint
	if !restart { // a restart must work even if the last checkpoint cannot be read
		if previous, err = n.readLatest(ctx, public); err != nil {
			return err
		}
	}
	// Without a LedgerScanner, the table is never scanned. The expected heads detect a ledger that is missing from the agent
	// list.
	store := struct {
		ledger.Store
		ledger.AuditTrail
	}{n.store, n.store}
	delivered, report, err := checkpoint.Take(ctx, evidence.StoreVerifier{Store: store, Scope: memory.TenantScope(n.env.Tenant)}, previous, time.Now())
	if err != nil {
		return err
	}
	signed, err := delivered.Sign(kmsSigner{ctx, n.kms, n.key, public})
	if err != nil {
		return err
	}
	dated := delivered.CreatedAt.Format("2006/01/02/150405Z") + ".jws"
	for _, name := range []string{dated, latestObjectKey} {
		_, err := n.s3.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &n.bucket, Key: &name, Body: strings.NewReader(signed + "\n"), ContentType: new("application/jose"),
			ChecksumAlgorithm: s3types.ChecksumAlgorithmSha256, // a locked bucket requires one
		})
		if err != nil {
			return err
		}
	}
	n.log.LogMetrics(ctx, "checkpoint", []telemetry.Metric{telemetry.Count("NotaryRuns", 1)},
		slog.String("object", dated), slog.Int("ledgers", len(delivered.Heads)), slog.Int("new_entries", report.Entries))
	return nil
}

// readLatest returns nil before the first checkpoint.
func (n notary) readLatest(ctx context.Context, public *ecdsa.PublicKey) (*checkpoint.Checkpoint, error) {
	signed, err := fetchLatest(ctx, n.s3, n.bucket)
	if errors.Is(err, errNoCheckpoint) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf(`reading %s (if its key is gone for good, invoke the notary with {"restart": true}): %w`, latestObjectKey, err)
	}
	previous, err := checkpoint.Open(signed, public)
	if err != nil {
		return nil, &ledger.Break{Problem: latestObjectKey + ": " + err.Error()}
	}
	return previous, nil
}

// kmsSigner is a crypto.Signer, for one run, whose private key never leaves KMS.
type kmsSigner struct {
	ctx    context.Context
	client *kms.Client
	key    string
	public crypto.PublicKey
}

func (s kmsSigner) Public() crypto.PublicKey { return s.public }

func (s kmsSigner) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) ([]byte, error) {
	out, err := s.client.Sign(s.ctx, &kms.SignInput{
		KeyId: &s.key, Message: digest, MessageType: kmstypes.MessageTypeDigest, SigningAlgorithm: kmstypes.SigningAlgorithmSpecEcdsaSha256,
	})
	if err != nil {
		return nil, err
	}
	return out.Signature, nil
}
