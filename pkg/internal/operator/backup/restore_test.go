package backup_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

type swappable struct{ ledger.Store }

func TestCachedView_DetectsStoreRollback(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The patient has a rare condition.")
	backup := w.NewEmpty()
	w.RequireNoError(w.CopyTo(backup, ""))
	store := &swappable{w.Store}
	server := w.NewInstance(func(c *service.Config) { c.Store = store })
	redact := obj{"memory_id": id, "reason": "request 14"}
	server.CallTool("redact_memory", redact)
	server.Remember("Written after the backup.")
	store.Store = backup.Store
	server.CallTool("redact_memory", redact)
	server.Remember("Written after the backup.")
	backup.NewInstance().ExpectHits("recall", obj{}, "Written after the backup./current")
}

func TestRestore_IsolatesClockSkewToItsLedger(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("60 days")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "90 days", "valid_from": "2026-06-01"})
	laptop := w.NewEmpty()
	laptop.SetDate("2027-01-10").CallTool("create_agent", obj{"agent_id": "acme:matter-4711:user-wrong-clock"})
	w.SetDate("2026-01-11")
	w.RequireNoError(laptop.CopyTo(w, ""))
	w.ExpectHits("recall_current", obj{}, "90 days/upcoming", "60 days/current")
	w.ExpectHits("recall_current", obj{"agent_id": matter}, "90 days/upcoming", "60 days/current")
}
