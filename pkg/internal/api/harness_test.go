package api_test

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"

const (
	jdoe = servicetest.Jdoe
)

type obj = servicetest.Object
