// Package rollback undoes what one principal did in a time range, for example after a key has leaked.
//
// [Run] deletes nothing. It appends versions that restore or retract each affected memory, with other principals' later
// changes rebased onto them. It also rejects the principal's pending proposals, repeats the quarantines that it lifted,
// and revokes the keys that it created. What it cannot undo is listed with a note, and the result names the callers who
// were shown an affected version. Each page is previewed and confirmed as in package paging.
package rollback
