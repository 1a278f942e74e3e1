// Command memanto-mcp is typed, auditable memory for MCP hosts.
package main

import "github.com/memanto-mcp/memanto-mcp/pkg/cli"

func main() { cli.Main() }
