// Package backup copies ledgers out of and into a store, and verifies them.
//
// [Export] returns the ledgers and receipts of a scope, a page at a time. [Backup] writes a consistent copy of a live
// store, including its keys. Both contain either a text or its tombstone, never both. [Evidence] builds a pack that a
// third party can verify, and [Verify] checks the hash chains in place.
//
// [Restore] validates a whole file, restores its walls and legal holds, and then appends the entries that the store lacks,
// with their hashes unchanged. It never rewrites an entry, so it cannot undo an erasure.
package backup
