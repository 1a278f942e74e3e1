package conflicts_test

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"

const (
	jdoe    = servicetest.Jdoe
	matter  = servicetest.Matter
	sibling = servicetest.Sibling
)

type obj = servicetest.Object
