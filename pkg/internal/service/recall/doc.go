// Package recall implements the reads of memories: [Recall], [RecallCurrent], [Answer] and [History].
//
// A recall authorizes agent_id, which can be an agent, a workspace or a tenant, and parses the request into a
// search.Query. Package planner selects the agents to read and attaches the optional semantic index and reranker.
// search.Find ranks their versions, as recorded by as_of_date and valid at valid_at. The requested page becomes
// service.Hits, and [ResultMetadata] reports the ledger positions, the resolved dates, and anything that was withheld or
// not searched.
//
// The dispatcher then calls Service.FinalizeResponse, which truncates the result and stores its receipt.
package recall
