// Command notary is the Lambda function that verifies a tenant's ledgers and signs their heads.
package main

import "github.com/memanto-mcp/memanto-mcp/pkg/function"

func main() { function.Notary() }
