// Package access manages API keys and ethical walls, which are stored as entries of a tenant's admin ledger.
//
// A key has a role, scopes and walls of its own, and inherits the walls of its person and of its creator. [SetWall] denies
// a person a scope, whichever key or token they use. A caller can never grant more access than it has: each change is
// checked against the walls as of the append, not a cached copy.
package access
