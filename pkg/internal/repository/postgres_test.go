//go:build withtools

package repository_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestOnPostgreSQL(t *testing.T) {
	newHarness := servicetest.NewFactory(pgtest.Start(t, "fsync=off").NewStoreFactory())
	t.Run("Linearizable", func(t *testing.T) { checkLinearizable(t, newHarness(t)) })
	t.Run("Failover", func(t *testing.T) { checkFailover(t, newHarness) })
}
