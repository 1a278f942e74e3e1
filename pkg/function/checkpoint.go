package function

import (
	"context"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
)

// latestObjectKey is the S3 key of the checkpoint that the next notary run extends. The bucket retains every version of it.
const latestObjectKey = "latest.jws"

var errNoCheckpoint = apierror.New(apierror.VersionConflict, "the notary has signed no checkpoint yet. It runs every hour.")

func fetchLatest(ctx context.Context, client *s3.Client, bucket string) (string, error) {
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: new(latestObjectKey)})
	if _, first := errors.AsType[*s3types.NoSuchKey](err); first {
		return "", errNoCheckpoint
	}
	if err != nil {
		return "", err
	}
	defer object.Body.Close()
	signed, err := io.ReadAll(io.LimitReader(object.Body, checkpoint.MaxBytes))
	return string(signed), err
}

// readLatestCheckpoint returns the checkpoint for an evidence pack. The endpoint has no permission to sign one.
func (p *process) readLatestCheckpoint(ctx context.Context, _, _ string) (*checkpoint.Checkpoint, error) {
	signed, err := fetchLatest(ctx, s3.NewFromConfig(p.aws), p.env.CheckpointBucket)
	if err != nil {
		return nil, err
	}
	return checkpoint.DecodeUnverified(signed)
}
