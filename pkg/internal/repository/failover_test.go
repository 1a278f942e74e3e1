package repository_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// failoverStore is a store whose Store a test replaces under a running server.
type failoverStore struct{ ledger.Store }

func TestFailover(t *testing.T) { checkFailover(t, servicetest.New) }

// checkFailover runs the failover cases on the stores that newHarness opens.
func checkFailover(t *testing.T, newHarness servicetest.Factory) {
	// newCluster returns a server on the primary, a replica with the same entries, and the store that connects them.
	newCluster := func(t *testing.T) (server, replica *servicetest.Harness, connection *failoverStore) {
		primary := newHarness(t)
		connection = &failoverStore{primary.Store}
		return primary.NewInstance(func(c *service.Config) { c.Store = connection }), newHarness(t), connection
	}
	for _, c := range []struct {
		name string
		// lost are applied only to the primary, and later only to the replica.
		lost, later []string
		expected    apierror.Code
	}{
		{"closed at the seq of a lost rename", []string{"update_workspace"}, []string{"close_workspace"}, apierror.WorkspaceClosed},
		{"closed below the seq of a lost reopening", []string{"close_workspace", "reopen_workspace"}, []string{"close_workspace"}, apierror.WorkspaceClosed},
		{"open after a lost closing", []string{"close_workspace"}, nil, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			server, replica, connection := newCluster(t)
			apply := func(w *servicetest.Harness, operations []string) {
				for _, operation := range operations {
					arguments := obj{"agent_id": matter, "reason": "r"}
					if operation == "update_workspace" {
						arguments = obj{"agent_id": matter, "name": "Falcon"}
					}
					_, err := w.TryTool(operation, arguments)
					w.RequireNoError(err)
				}
			}
			apply(server, c.lost)
			_, _ = server.TryTool("remember", obj{"content": "This write caches the status."})
			apply(replica, c.later)
			connection.Store = replica.Store

			var code apierror.Code
			if _, err := server.TryTool("remember", obj{"content": "Written after the failover."}); err != nil {
				code = apierror.From(err).Code
			}
			if diff := cmp.Diff(c.expected, code); diff != "" {
				t.Errorf("error code of the write (-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestFailover_RepeatsLostPurge(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("xyzzy")
	// The store confirms the first purge without applying it.
	connection := &failoverStore{servicetest.HookedStore{Store: w.Store, BeforeErase: func() error { return nil }}}
	server := w.NewInstance(func(c *service.Config) { c.Store = connection })
	server.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"})
	connection.Store = w.Store

	w.RequireNoError(server.Service.Repository.Runner.RunOnce(t.Context(), ledger.Erasures).Err())
	w.ExpectErased("xyzzy")
}
