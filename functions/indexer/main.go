// Command indexer is the Lambda function that updates a tenant's indexes from its ledgers.
package main

import "github.com/memanto-mcp/memanto-mcp/pkg/function"

func main() { function.Indexer() }
