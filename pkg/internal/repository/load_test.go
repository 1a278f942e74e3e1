package repository_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestPurge_RemovesTextUnderConcurrentLoad(t *testing.T) {
	first := servicetest.New(t)
	path := first.Path
	var worlds []*servicetest.Harness
	for range 2 {
		first.Reopen()
		worlds = append(worlds, first.NewInstance(func(c *service.Config) { c.CacheBytes = 20000 }))
	}
	var group sync.WaitGroup
	for g := range 4 {
		w, agent := worlds[g%2], fmt.Sprint("acme:matter-4711:u", g/2)
		w.CallTool("create_agent", obj{"agent_id": agent})
		group.Go(func() {
			for i := range 25 {
				word := map[bool]string{true: "zzsecretzz ", false: "kept "}[i%2 == 0]
				id := w.Remember(fmt.Sprint(g, i, " ", strings.Repeat(word, 1+i*i)), obj{"agent_id": agent, "tags": word})
				w.CallTool("update_memory", obj{"agent_id": agent, "memory_id": id, "confidence": 0.5, "reason": word})
				w.CallTool("recall", obj{"agent_id": matter, "query": word})
				w.CallTool("audit_log", obj{"agent_id": matter, "limit": 5})
				w.CallTool("list_agents", nil)
				if i%2 == 0 {
					w.CallTool("redact_memory", obj{"agent_id": agent, "memory_id": id, "reason": "request"})
				}
			}
		})
	}
	group.Wait()
	for _, name := range []string{path, path + "-wal"} {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte("zzsecretzz")) {
			t.Errorf("erased text is in %s", name)
		}
	}
}
