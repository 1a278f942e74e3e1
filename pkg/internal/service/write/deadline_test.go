package write_test

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestUpdate_RejectsDueAtAfterValidTo(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Offer open.", obj{"due_at": "2027-01-08", "valid_to": "2027-01-08"})
	_, err := w.CallOperation("update_memory", obj{"agent_id": servicetest.Jdoe, "memory_id": id, "due_at": "2027-01-20"})
	w.ExpectContains("error", fmt.Sprint(err), "before the new deadline")
	w.CallTool("update_memory", obj{"memory_id": id, "due_at": "2027-01-20", "valid_to": "2027-01-20"})
}
