// Package erasure erases text across a tenant: by search ([EraseMatching]), by age ([Retain]) or entirely
// ([RemoveTenant]). [Subject] reports what an erasure would find.
//
// An erasure runs one page at a time, in three phases. The scan applies a [Criterion] to each memory, annotation and
// receipt in scope, and collects [Finding]s. The plan drops those under a legal hold and hashes the rest into a
// confirmation token; a call without that token stops here, as a preview. The apply phase appends a tombstone for each
// finding, checking the criterion and the holds again under the ledger's lock, and then purges the text from the store and
// its indexes.
//
// Entry headers and hashes remain, so the ledger still verifies. The [ErasureReport] lists what was erased, held or is
// still pending, and contains none of the erased text.
package erasure
