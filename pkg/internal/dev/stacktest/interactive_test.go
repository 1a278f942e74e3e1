//go:build withtools && interactive

package stacktest_test

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
)

// TestRunInteractive implements `make rig`: it runs a stack until it is interrupted.
func TestRunInteractive(t *testing.T) {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	stack := stacktest.Start(t, stacktest.Options{Servers: 2})
	fmt.Printf(`Tenant %s is running on emulators. Ctrl-C stops it and discards its data.

  claude mcp add --transport http memanto %s --header "Authorization: Bearer %s"

  env %s AWS_SECRET_ACCESS_KEY=testing AWS_REGION=us-east-1 dist/memanto-mcp --stack %s agents

`, stacktest.Tenant, stack.URL, stack.Token, strings.Join(stack.Proxy.Environ(stacktest.Operator), " "), stacktest.StackName)
	for printedBytes := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		stack.DeliverStreamRecords()
		logs := stack.ReadLogs()
		for line := range strings.Lines(logs[printedBytes:]) {
			if strings.HasPrefix(line, "{") {
				fmt.Print(line)
			}
		}
		printedBytes = len(logs)
	}
}
