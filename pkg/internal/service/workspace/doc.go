// Package workspace manages agents and workspaces. [CreateAgent], [GetAgent] and [ListAgents] work on single ledgers. A
// workspace is the agents that share the prefix <tenant>:<workspace>. Its name and status are stored in a ledger of its
// own, by [NameWorkspace], [CloseWorkspace] and [ReopenWorkspace].
package workspace
