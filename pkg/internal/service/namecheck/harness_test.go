package namecheck_test

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"

type obj = servicetest.Object
