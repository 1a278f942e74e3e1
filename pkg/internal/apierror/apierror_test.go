package apierror_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func TestFrom_ClassifiesCauseAndHidesItFromCaller(t *testing.T) {
	const retry, noRetry = "repeating a write is safe", "will not help"
	for name, test := range map[string]struct {
		cause  error
		code   apierror.Code
		advice string
	}{
		"store failure":      {ledger.ErrUnavailable, apierror.Unavailable, retry},
		"lost race":          {ledger.ErrConflict, apierror.Unavailable, retry},
		"timeout":            {context.DeadlineExceeded, apierror.Unavailable, retry},
		"cancellation":       {context.Canceled, apierror.Unavailable, retry},
		"connection refused": {&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, apierror.Unavailable, retry},
		"AWS error":          {&smithy.OperationError{Err: errors.New("throttled")}, apierror.Unavailable, retry},
		"full disk":          {ledger.ErrFull, apierror.Unavailable, "disk space is freed"},
		"unexpected error":   {errors.New("panic of type runtime.Error"), apierror.Internal, noRetry},
		"malformed entry":    {ledger.ErrMalformed, apierror.Internal, noRetry},
	} {
		t.Run(name, func(t *testing.T) {
			actual := apierror.From(fmt.Errorf("db.example: %w", test.cause))
			if actual.Code != test.code || !strings.Contains(actual.Message, test.advice) {
				t.Errorf("got %q, expected code %s and %q", actual, test.code, test.advice)
			}
			if !errors.Is(actual, test.cause) || strings.Contains(actual.Error(), "db.example") {
				t.Errorf("the cause must be wrapped and left out of the message: %+v", *actual)
			}
		})
	}
}

func TestWithPrefix_DoesNotModifyOriginal(t *testing.T) {
	original := apierror.NewWithAdvice(apierror.Forbidden, "Stop.", "no.")
	if actual := apierror.WithPrefix("line 2", original).Error(); actual != "forbidden: line 2: no. Stop." || original.Error() != "forbidden: no. Stop." {
		t.Errorf("got %q from %q", actual, original)
	}
}
