//go:build withtools

package api_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestTools_EnforceAccessMatrixOnPostgreSQL(t *testing.T) {
	everyToolForEveryRole(t, servicetest.NewFactory(pgtest.Start(t, "fsync=off").NewStoreFactory()))
}
