package conflicts_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

func agentsOf(hits []service.Hit) (agents []string) {
	for _, hit := range hits {
		agents = append(agents, hit.AgentID)
	}
	return agents
}

func TestRemember_ComparesOnlyReadableAgentsOfWorkspace(t *testing.T) {
	const walled, otherMatter = "acme:matter-4711:secret", "acme:matter-47110:user-jdoe"
	w := servicetest.New(t)
	for _, agent := range []string{sibling, walled, otherMatter} {
		w.CallTool("create_agent", obj{"agent_id": agent})
		w.Remember("The notice period is 60 days.", obj{"agent_id": agent})
	}
	for name, c := range map[string]struct {
		key      access.KeyRequest
		expected []string
	}{
		"behind a wall": {access.KeyRequest{Name: "a", Role: "writer", Deny: []string{walled}}, []string{sibling}},
		"one agent":     {access.KeyRequest{Name: "b", Role: "writer", Scopes: []string{jdoe}}, nil},
	} {
		keyed := w.WithKey(c.key)
		written := keyed.CallTool("remember", obj{"content": "The notice period is 90 days.", "source": name})
		w.Expect("agentsOf", c.expected, agentsOf(written.Conflicts))
		listed, err := conflicts.List(t.Context(), keyed.Service, keyed.Caller, conflicts.ConflictsRequest{AgentID: jdoe})
		w.RequireNoError(err)
		w.Expect("len(listed.Conflicts)", len(c.expected), len(listed.Conflicts))
		w.CallTool("update_memory", obj{"memory_id": written.ID, "retract": true})
	}
}

func TestList_ReturnsConflictOnceUntilMemoryChanges(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": sibling})
	earlier := w.Remember("The notice period is 60 days.")
	later := w.SetDate("2026-06-01").Remember("The notice period is 90 days.", obj{"agent_id": sibling})
	list := func(id string) (pairs [][2]string) {
		listed, err := conflicts.List(t.Context(), w.Service, w.Caller, conflicts.ConflictsRequest{AgentID: id})
		w.RequireNoError(err)
		for _, c := range listed.Conflicts {
			pairs = append(pairs, [2]string{c.Later.ID, c.Earlier.ID})
		}
		return pairs
	}
	for _, id := range []string{jdoe, sibling, matter} {
		w.Expect("list", [][2]string{{later, earlier}}, list(id))
	}
	w.CallTool("update_memory", obj{"memory_id": earlier, "content": "The notice period is 90 days."})
	w.Expect("len(list)", 0, len(list(matter)))
}

func TestRemember_SucceedsWhenClassifierFails(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for name, misbehave := range map[string]func(){"fails": func() {}, "hangs": func() { <-release }, "panics": func() { panic("judge") }} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t, func(c *service.Config) {
				c.ClassifyContradictions = func(context.Context, [][2]string) ([]float32, error) {
					misbehave()
					return nil, errors.New(name)
				}
			})
			w.Remember("The notice period is 60 days.")
			written := w.CallTool("remember", obj{"content": "The notice period is 90 days."})
			w.Expect("agentsOf", []string{jdoe}, agentsOf(written.Conflicts))
			w.Expect("len(Results)", 2, len(w.CallTool("recall", obj{"query": "notice"}).Results))
		})
	}
}

func TestRemember_WarnsOfReadableDuplicateInSiblingAgent(t *testing.T) {
	const text = "The client prefers morning calls."
	w := servicetest.New(t)
	siblingID := w.RememberIn(sibling, text)
	walled := w.WithPrincipal(servicetest.NewWalledAdmin(sibling))
	w.Expect("Warnings", []string(nil), walled.CallTool("remember", obj{"content": text, "source": "behind a wall"}).Warnings)
	w.CallTool("create_agent", obj{"agent_id": "acme:matter-4711:third"})
	w.CallTool("delete_agent", obj{"agent_id": jdoe})
	w.Expect("Warnings", []string(nil), w.CallTool("remember", obj{"agent_id": "acme:matter-4711:third", "content": text, "source_uri": "dms://a"}).Warnings)
	w.CallTool("create_agent", obj{"agent_id": jdoe})
	w.Expect("Warnings", []string{"memory " + siblingID + " in " + sibling + " says the same. If they are one, retract this one."}, w.CallTool("remember", obj{"content": text}).Warnings)
}

// newConflictingFees stores pairs conflicting pairs of memories, spread over actors agents of one workspace.
func newConflictingFees(t testing.TB, pairs, actors int) *servicetest.Harness {
	w := servicetest.New(t)
	w.ImportRows(2*pairs, func(i int) importer.Row {
		content := fmt.Sprintf("The fee for matter %d is %d pounds.", 100_000+i/2, 200+i%2)
		return importer.Row{AgentID: fmt.Sprintf("acme:fees:a%d", i/2%actors), Draft: memory.Draft{Content: content}}
	})
	return w
}

func listAll(w *servicetest.Harness) (pairs []conflicts.Conflict, pages int, incomplete string) {
	for req := (conflicts.ConflictsRequest{AgentID: "acme:fees:*"}); pages == 0 || req.Cursor != ""; pages++ {
		page, err := conflicts.List(w.Context(), w.Service, w.Caller, req)
		w.RequireNoError(err)
		pairs, req.Cursor, incomplete = append(pairs, page.Conflicts...), page.NextCursor, page.Incomplete
	}
	return pairs, pages, incomplete
}

func TestList_PaginatesWithoutDuplicates(t *testing.T) {
	for actors, isPartial := range map[int]bool{2: false, 125: true} {
		t.Run(fmt.Sprint(actors), func(t *testing.T) {
			w := newConflictingFees(t, 250, actors)
			pairs, pages, incomplete := listAll(w)
			ids := map[string]bool{}
			for _, c := range pairs {
				ids[c.ID] = true
			}
			w.Expect("len(pairs)", 250, len(pairs))
			w.Expect("len(ids)", 250, len(ids))
			w.Expect("pages", 3, pages)
			w.Expect("incomplete != ''", isPartial, incomplete != "")
			agent, id, _ := strings.Cut(pairs[0].ID, "/")
			found, err := conflicts.Find(t.Context(), w.Service, w.Caller, agent, id)
			w.RequireNoError(err)
			w.Expect("found.Earlier.ID", pairs[0].Earlier.ID, found.Earlier.ID)
		})
	}
}

func BenchmarkRemember_ByAgentCount(b *testing.B) {
	for _, actors := range []int{2, 100, 1000, 10_000} {
		b.Run(fmt.Sprint(actors), func(b *testing.B) {
			w, n := newConflictingFees(b, actors, actors), 0
			for b.Loop() {
				n++
				w.Remember(fmt.Sprintf("The hearing of case %d is in room 5.", n), obj{"agent_id": "acme:fees:a0"})
			}
		})
	}
}

func BenchmarkConflicts_ByMemoryCount(b *testing.B) {
	for _, size := range []int{3000, 30_000} {
		w := servicetest.New(b)
		w.ImportRows(size, func(i int) importer.Row {
			content := fmt.Sprintf("The fee for matter %d is %d pounds.", 100_000+max(i, 1), 200+i)
			return importer.Row{AgentID: "acme:fees:ann", Draft: memory.Draft{Content: content}}
		})
		var pairs []conflicts.Conflict
		b.Run(fmt.Sprint("list/", size), func(b *testing.B) {
			for b.Loop() {
				pairs, _, _ = listAll(w)
			}
		})
		b.Run(fmt.Sprint("verdict/", size), func(b *testing.B) {
			agent, id, _ := strings.Cut(pairs[0].ID, "/")
			for b.Loop() {
				_, err := conflicts.Find(b.Context(), w.Service, w.Caller, agent, id)
				w.RequireNoError(err)
			}
		})
	}
}
