// Package conflicts detects memories that may contradict or duplicate each other.
//
// After a write commits, an [Adviser] compares the new memories with the readable ones in their workspace, within a time
// limit, and appends an open_conflict entry to both ledgers of each conflict. [List] scans a scope for open conflicts, and
// [Find] looks one up by its review id. The comparison itself is in search/conflict.
package conflicts
