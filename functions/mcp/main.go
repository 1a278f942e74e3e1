// Command mcp is the Lambda function that serves a tenant's MCP endpoint.
package main

import "github.com/memanto-mcp/memanto-mcp/pkg/function"

func main() { function.MCP() }
