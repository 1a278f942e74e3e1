package stdio_test

import (
	"context"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/stdio"
)

func TestServe_AnswersEachLineAndRejectsOversizedByID(t *testing.T) {
	long := `{"params":"` + strings.Repeat("x", api.MaxMessageBytes) + `","id":7}`
	var out strings.Builder
	err := stdio.Serve(t.Context(), strings.NewReader("\ufeffone\r\n\nquiet\n"+long+"\nlast"), &out, func(_ context.Context, line []byte) []byte {
		if string(line) == "quiet" {
			return nil
		}
		return line
	})
	lines := strings.Split(out.String(), "\n")
	if err != nil || len(lines) != 4 || lines[0] != "one" || !strings.Contains(lines[1], `"id":7,"error"`) || lines[2] != "last" {
		t.Errorf("got %.200q, %v", lines, err)
	}
}

func TestServe_SlowMessageDoesNotBlockOthers(t *testing.T) {
	secondReceived := make(chan struct{})
	var out strings.Builder
	err := stdio.Serve(t.Context(), strings.NewReader("1\n2\n"), &out, func(_ context.Context, line []byte) []byte {
		if line[0] == '1' {
			<-secondReceived
		} else {
			close(secondReceived)
		}
		return line
	})
	if err != nil || len(strings.Fields(out.String())) != 2 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
