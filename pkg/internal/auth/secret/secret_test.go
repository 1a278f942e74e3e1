//go:build withtools

package secret

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

func TestGet_CachesValuesAndFailures(t *testing.T) {
	wire := awstest.Start(t)
	admin := secretsmanager.NewFromConfig(wire.Config(awstest.Tester))
	created, err := admin.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("token")})
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	v := New(wire.Config("function"), *created.ARN)
	v.now = func() time.Time { return now }
	expect := func(step string, wait time.Duration, expected string, wantErr bool, wantReads int) {
		t.Helper()
		now = now.Add(wait)
		reads := wire.RecordOperations("secretsmanager", func() {
			if actual, err := v.Get(t.Context()); actual != expected || (err != nil) != wantErr {
				t.Fatalf("%s: got %q, %v", step, actual, err)
			}
		})
		if len(reads) != wantReads {
			t.Fatalf("%s: %d reads, expected %d", step, len(reads), wantReads)
		}
	}
	expect("never set", 0, "", false, 1)
	if _, err := admin.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{SecretId: created.ARN, SecretString: new("s3cret\n")}); err != nil {
		t.Fatal(err)
	}
	expect("cached", valueTTL-time.Second, "", false, 0)
	expect("rotated", time.Second, "s3cret", false, 1)
	wire.InjectFault(func(awstest.Call, func() awstest.Reply) awstest.Reply {
		return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
	})
	expect("unreadable", valueTTL, "", true, 1)
	expect("failure cached", 0, "", true, 0)
	wire.InjectFault(nil)
	expect("readable again", failureTTL, "s3cret", false, 1)

	if _, err := New(wire.Config("function"), "no-such-secret").Get(t.Context()); err == nil {
		t.Fatal("Get returned no error for a secret that does not exist")
	}
}
