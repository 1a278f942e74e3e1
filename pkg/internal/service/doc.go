// Package service is the core that every operation shares: the [Service], the [Authorizer] and the response path. The
// subpackages implement the operations.
//
// An operation is a function of a context, a *Service, an auth.Caller and a request struct. It first calls an Authorize
// method, which validates agent_id and checks the caller's permission without reading the store. It then reads or appends
// to ledgers through Service.Repository, and returns a result struct.
//
// The dispatcher passes each result to [Service.FinalizeResponse]. That resolves the links of each [Hit], truncates the
// result to its [SizeLimit], stores a receipt of the memory text that remains, and only then returns the JSON.
//
// See package write for a write and a redaction, package recall for a read, and package operator/erasure for erasure by search.
package service
