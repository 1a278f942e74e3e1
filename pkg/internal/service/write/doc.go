// Package write implements the operations that change memories: [Remember], [RememberBatch], [Update], [Amend],
// [Reinstate], [Redact] and [DeleteAgent].
//
// A write authorizes the caller, validates the fields and resolves based_on. It then calls Repository.Append with a
// function that builds ledger entries from the agent's current view; that function runs again after a write conflict. The
// call returns once the entries are durable. A duplicate stores nothing, so a retry is safe. A caller with only the
// propose permission stores a proposal for package review to decide. Conflict detection runs after the commit and can only
// add warnings.
//
// An update never modifies an entry. Package timeline computes the memory's new periods, and each changed period is
// appended as a version.
//
// A redaction appends a tombstone, unless a legal hold covers the agent. Reads hide the text from then on.
// Repository.PurgeErased then removes it from the store and the indexes, and the result lists what is still pending. The
// entry headers remain, so the hash chain still verifies.
package write
