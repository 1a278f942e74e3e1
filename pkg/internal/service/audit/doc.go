// Package audit implements the logs of writes and reads. Neither log contains memory text.
//
// [AuditLog] merges the entry headers of all ledgers in a scope by recorded time. [AccessLog] lists receipts: who was
// shown which versions, and optionally which of those were later corrected, retracted or erased. [Replay] rebuilds the
// text that one receipt recorded, from the ledgers.
package audit
