//go:build withtools || live

package stacktest_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
)

// installFakeKMS replaces moto's signatures with those of a local key, and returns the public key. Moto still validates the
// request, but its own signature would hash the digest twice.
func installFakeKMS(t *testing.T, stack *stacktest.Stack) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	requireNoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	requireNoError(t, err)
	stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		reply := send()
		var in struct {
			Message     []byte
			MessageType string
		}
		_ = json.Unmarshal(call.Body, &in)
		switch {
		case reply.Status != http.StatusOK:
		case call.Operation == "GetPublicKey":
			reply.Body, _ = json.Marshal(args{"PublicKey": public})
		case call.Operation == "Sign" && in.MessageType == "DIGEST":
			signature, _ := ecdsa.SignASN1(rand.Reader, key, in.Message)
			reply.Body, _ = json.Marshal(args{"Signature": signature})
		}
		return reply
	})
	return public
}

func TestNotary(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c, sh, bucket := connectAsAdmin(t, stack), newOperatorTerminal(t, stack), stack.Output("CheckpointBucket")
	latest := func() string {
		t.Helper()
		object, err := stack.NewS3Client().GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: new("latest.jws")})
		requireNoError(t, err)
		defer object.Body.Close()
		if object.ObjectLockMode != types.ObjectLockModeGovernance {
			t.Errorf("the checkpoint's lock is %q", object.ObjectLockMode)
		}
		signed, err := io.ReadAll(object.Body)
		requireNoError(t, err)
		return string(signed)
	}
	public := installFakeKMS(t, stack)
	alarms := func() int { return strings.Count(stack.ReadLogs(), `"VerificationFailures":1`) }

	callTool(c, "remember", agent, args{"content": "one"})
	requireNoError(t, stack.Notary.Invoke(stacktest.ScheduledEvent, nil))
	callTool(c, "remember", agent, args{"content": "two"})
	requireNoError(t, stack.Notary.Invoke(stacktest.ScheduledEvent, nil))
	if runs := findLogLines(stack, "checkpoint"); len(runs) != 2 || runs[1]["new_entries"] != 1.0 || runs[1]["NotaryRuns"] != 1.0 || alarms() != 0 {
		t.Fatalf("the second run should verify only what is new: %v", runs)
	}
	signed := latest()
	against := []string{"verify", "--checkpoint", sh.writeFile(signed), "--public-key", sh.writeFile(base64.StdEncoding.EncodeToString(public))}
	sh.expectSuccess("agree with the checkpoint", against...)

	// With its last entry deleted from both tables, the ledger is still internally consistent.
	records, audit := stack.TableNames()
	tamperWithItem(t, stack, records, recordKey(3), nil)
	tamperWithItem(t, stack, audit, auditKey(3), nil)
	sh.expectSuccess("OK", "verify")
	sh.expectFailure("entry 3", against...)
	if err := stack.Notary.Invoke(stacktest.ScheduledEvent, nil); err == nil || alarms() != 1 || latest() != signed {
		t.Fatalf("a truncated ledger gave %v and %d alarms", err, alarms())
	}

	requireNoError(t, stack.Notary.Invoke(args{"restart": true}, nil))
	requireNoError(t, stack.Notary.Invoke(stacktest.ScheduledEvent, nil))
	if alarms() != 2 || latest() == signed {
		t.Fatalf("a restart left %d alarms", alarms())
	}

	_, err := stack.NewS3Client().PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: &bucket, Key: new("latest.jws"), Body: strings.NewReader("forged"), ChecksumAlgorithm: types.ChecksumAlgorithmSha256,
	})
	requireNoError(t, err)
	if err := stack.Notary.Invoke(stacktest.ScheduledEvent, nil); err == nil || alarms() != 3 {
		t.Fatalf("a forged checkpoint gave %v and %d alarms", err, alarms())
	}

	restart := stack.Proxy.RecordOperations("s3", func() { requireNoError(t, stack.Notary.Invoke(args{"restart": true}, nil)) })
	if slices.Contains(restart, http.MethodGet) {
		t.Error("a restart read the last checkpoint, whose key may be gone")
	}

	// S3 requires ListBucket to report that the first checkpoint does not exist.
	if unused := stack.ListUnusedPermissions("Notary"); len(unused) != 1 || !strings.HasPrefix(unused[0], "s3:ListBucket") {
		t.Errorf("the notary has unused permissions: %q", unused)
	}
}
