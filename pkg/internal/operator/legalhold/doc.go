// Package legalhold sets, lists and releases legal holds. A hold blocks all erasure in an agent, a workspace or a tenant,
// and allows writes.
//
// A hold is an entry of the admin ledger or, for one agent, of that agent's ledger. A workspace's hold is also copied to
// each of its agents' ledgers, for their audit logs. A hold that arrives in an export is mirrored: it is separate from the
// store's own hold on the same scope.
package legalhold
