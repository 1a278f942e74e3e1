package api

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/memorytool"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// withAliases returns p with names as its aliases.
func withAliases(p params.Param, names ...string) params.Param {
	p.Aliases = names
	return p
}

// scopesParam declares a list of scopes or walls. It keeps a blank item, probably an unset variable, so that validation rejects it.
func scopesParam(name, doc string) params.Param {
	return params.Param{Name: name, Kind: params.List, Doc: doc, KeepsBlanks: true}
}

func agentParam(doc string) params.Param { return withAliases(stringParam("agent", doc), "agent_id") }

var (
	keyName        = stringParam("name", "Whose key it is. Audit rows show it, and it is never reused.").AsRequired()
	wallScope      = withAliases(stringParam("scope", "An agent id, or a prefix that ends in :*."), "agent", "agent_id").AsRequired()
	person         = stringParam("person", "A principal, such as user:jdoe or key:jdoe. A bare name stands for both.").AsRequired()
	workspaceParam = withAliases(stringParam("scope", "A workspace, such as acme:matter-4711:*."), "workspace", "agent", "agent_id").AsRequired()
	keyScope       = withAliases(scopesParam("scope", "Agent ids, or prefixes that end in :*. An empty list is refused."), "scopes")
	holdTarget     = withAliases(stringParam("id", "An agent, or a workspace such as acme:matter-4711:*."), "agent", "agent_id", "scope").AsRequired()
	reason         = stringParam("reason", "Why, for the record.")
	dryRun         = boolParam("dry_run", "Make every check, and change nothing.")
	lastVersion    = intParam("expected_version", "Refuse unless this is still the last version.")
	matching       = params.Param{Name: "matching", Kind: params.List, Verbatim: true, KeepsBlanks: true,
		Doc: "Names, addresses or numbers. It finds whole words, and a name in its usual forms. What only may be the same is under near."}
	searchScope = agentParam("Any read scope. With matching, search only there. Without it, take everything there.")
)

// withConfirmParams returns extra plus the parameters of an operation with preview and confirmation.
func withConfirmParams(extra ...params.Param) []params.Param {
	return slices.Concat(extra, []params.Param{
		reason, cursor,
		stringParam("confirm", "The confirm of this page's preview. Without it nothing changes."),
		boolParam("dry_run", "Only preview, even with confirm."),
		boolParam("quiet", "Keep memory text out of the preview."),
	})
}

const previewNote = " A call previews one page. Repeat it with the confirm that it gave to do exactly that, then go on with next_cursor."

// Operations lists the operations that are not MCP tools. Their parameters have the names of the command's flags.
var Operations = []Operation{
	defineOperation("whoami", "Who am I", auth.Anyone, service.WhoAmI,
		"Name the caller, and say what it may do.", agentParam("Give the rights over this agent or workspace; by default over any.")),
	defineOperation("amend", "Amend a version", auth.Propose, write.Amend,
		"Like update_memory, for the period that one version states. Later periods stay.",
		slices.Concat([]params.Param{agentID, memoryID, intParam("version", "The version to change.").AsRequired()}, updateParams(),
			[]params.Param{boolParam("done", "true closes a promise or deadline."), reason.AsRequired(), lastVersion,
				{Name: "clear", Kind: params.List, Enum: write.ClearableFields, Doc: "Fields to empty first."}})...),
	defineOperation("reinstate", "Undo a retraction", auth.Propose, write.Reinstate,
		"Bring back, in one write, each period that a memory's retraction ended or cancelled, with its own dates.",
		agentID, memoryID, reason.AsRequired(), lastVersion.AsRequired()),

	defineOperation("memory_tool", "Memory tool", auth.Read, memorytool.Run,
		"Run a call of Anthropic's memory tool on an agent's files. view takes a reader, and the other commands a writer.",
		agentID, params.Param{Name: "input", Kind: params.Object, Required: true, Doc: "The call as the model made it."}),
	defineOperation("list_workspaces", "List workspaces", auth.Read, workspace.ListWorkspaces,
		"List the workspaces that the caller may read, with each one's name, status, counts and next deadline.",
		stringParam("prefix", "Start of the id, such as acme:matter-47."), cursor),
	defineOperation("list_memories", "List memories", auth.Read, workspace.ListMemories,
		"List a workspace's parties, what is done in it, or some of its memories by id, newest first.",
		agentParam("An agent or a workspace.").AsRequired(), listParam("ids", "In place of with."), offset,
		params.Param{Name: "with", Kind: params.String, Enum: workspace.MemoryFilters, Doc: "What each has."}),
	defineOperation("update_workspace", "Name workspace", auth.Write, workspace.NameWorkspace,
		"Give a workspace a name for people. It is text, and can be erased.", workspaceParam, stringParam("name", "Such as Acme v Globex.").AsRequired()),
	defineOperation("close_workspace", "Close workspace", auth.Erase, workspace.CloseWorkspace,
		"Refuse all further writes to a workspace. It stays in recall and in checks of names, and leaves firm-wide briefs and deadlines.",
		workspaceParam, reason.AsRequired(), boolParam("force", "Close it although a deadline is open or a proposal waits.")),
	defineOperation("reopen_workspace", "Reopen workspace", auth.Erase, workspace.ReopenWorkspace,
		"Let a closed workspace take writes again.", workspaceParam, reason.AsRequired()),
	defineOperation("create_key", "Create key", auth.Operate, access.CreateKey,
		"Make an API key, which is returned once. It reaches no further, and lasts no longer, than the caller's own.",
		keyName, params.Param{Name: "role", Kind: params.String, Enum: auth.Roles, Required: true, Doc: "What the key may do."},
		keyScope, scopesParam("deny", "Scopes that are walled off, whatever scope says."), stringParam("expires", "The last date on which it works."),
		stringParam("person", "Whose key it is, such as jdoe or user:jdoe. The key has that person's walls. "+
			"Required if the key would reach behind a wall that binds another key."), dryRun),
	defineOperation("rotate_key", "Rotate key", auth.Operate, access.RotateKey,
		"Give a key a new secret, which is returned once. Its name, rights and walls stay the same.",
		keyName, stringParam("grace", "How long the old secret still works, such as 1h or 7d. By default it ends at once.")),
	defineOperation("update_key", "Update key", auth.Operate, access.UpdateKey,
		"Change a key's scopes and walls, and keep its secret. scope replaces all of its scopes.",
		keyName, keyScope, scopesParam("deny", "Walls to add."), scopesParam("lift", "Walls to take away."), dryRun),
	defineOperation("list_keys", "List keys", auth.Operate, access.Keys,
		"List the keys that reach no further than the caller, without their secrets."),
	defineOperation("revoke_key", "Revoke key", auth.Operate, access.RevokeKey,
		"Stop a key, within 30 seconds everywhere.", keyName),

	defineOperation("set_wall", "Set wall", auth.Operate, access.SetWall,
		"Keep a person out of a scope, whatever their token says. It binds their keys, the keys that they made, and calls made on their behalf.",
		wallScope, person, reason.AsRequired(), boolParam("new_person", "Accept a person whom the store has never seen.")),
	defineOperation("lift_wall", "Lift wall", auth.Operate, access.LiftWall,
		"End a wall. Nobody lifts their own, or their maker's.", wallScope, person, reason.AsRequired()),
	defineOperation("list_walls", "List walls", auth.Operate, access.Walls,
		"List the walls that the store keeps for people."),
	defineOperation("list_people", "List people", auth.Operate, access.ListPeople,
		"List the principals that the store has seen, each with the keys that a wall on them would bind."),
	defineOperation("set_hold", "Set hold", auth.Operate, legalhold.Set,
		"Stop all erasure in an agent or a workspace.", holdTarget, reason.AsRequired()),
	defineOperation("release_hold", "Release hold", auth.Operate, legalhold.Release,
		"End a legal hold. id may also be the hold's own.", holdTarget),
	defineOperation("list_holds", "List holds", auth.Operate, legalhold.List,
		"List the legal holds in force."),

	defineOperation("subject", "Access request", auth.Operate, erasure.Subject,
		"Return everything that is held about a person, a page at a time.", matching, searchScope, cursor),
	defineOperation("erase", "Erase by text", auth.Operate, erasure.EraseMatching,
		"Erase every version that holds some text, or all of a workspace."+previewNote,
		withConfirmParams(matching, searchScope, boolParam("whole", "Take every version of each memory that is found."),
			boolParam("finish", "Only finish the erasures that are pending in the store."))...),
	defineOperation("retention", "Retention", auth.Operate, erasure.Retain,
		"Erase what has outlived every rule that applies to it, but for what is still in use."+previewNote,
		withConfirmParams(params.Param{Name: "rule", Kind: params.List, Required: true, Verbatim: true, KeepsBlanks: true, Aliases: []string{"rules"},
			Doc: "Such as type:observation=90d, tag:tax=7y, scope:acme:matter-9:*=18m or receipts=7y."})...),
	defineOperation("list_retention_runs", "List retention runs", auth.Operate, erasure.Runs,
		"List the receipts of the last hundred scheduled runs of retention, newest first."),
	defineOperation("rollback", "Roll back", auth.Operate, rollback.Run,
		"Undo what one principal wrote in a period, with new versions, and list who was shown it."+previewNote,
		withConfirmParams(stringParam("principal", "As in the audit log, such as key:mail-bot.").AsRequired(), since.AsRequired(), until)...),

	defineOperation("export", "Export", auth.Operate, backup.Export,
		"Return whole ledgers as JSON Lines. Join the data of all pages.",
		agentParam("An agent or a workspace; by default all that the caller may operate on."), cursor),
	defineOperation("evidence", "Evidence pack", auth.Operate, backup.Evidence,
		"Return one matter's signed pack, a zip. Decode the data of each page, and join them.",
		agentParam("An agent, a workspace or a tenant, as acme:*.").AsRequired(), cursor),
	defineOperation("public_key", "Public key", auth.Audit, backup.PublicKey,
		"Return the key that checks packs and checkpoints, if this server signs them itself."),
	defineOperation("verify", "Verify", auth.Audit, backup.Verify,
		"Check that no ledger was altered, that of holds and keys included. It stops at the first break.",
		agentParam("Any read scope; by default all that the caller may audit."), cursor),
	defineOperation("show_receipt", "Show receipt", auth.Audit, audit.Replay,
		"Rebuild the text that a read showed, with what has changed since. It takes the rights to audit and to read.",
		stringParam("receipt", "The id of a read.").AsRequired()),

	defineOperation("list_reviews", "List reviews", auth.Write, review.List,
		"List the proposals, quarantines and conflicts that wait for the caller.",
		agentParam("Any read scope; by default all that the caller may write to."), cursor,
		params.Param{Name: "kinds", Kind: params.List, Enum: review.Kinds, Doc: "Default all but kept_hidden, which is the quarantines that were upheld."}),
	defineOperation("review", "Review", auth.Write, review.Decide,
		"Decide on a proposal, a quarantine or a conflict. To approve lets the text be seen, and to reject keeps it from being seen.",
		stringParam("id", "The id from list_reviews.").AsRequired(),
		params.Param{Name: "verdict", Kind: params.String, Enum: review.Verdicts, Required: true,
			Doc: "Those that start with keep are for a conflict, and the others for all else."}, reason.AsRequired()),
	defineOperation("list_conflicts", "List conflicts", auth.Read, conflicts.List,
		"List the pairs of current memories that may contradict each other.",
		agentParam("Any read scope.").AsRequired(), intParam("latest", "Look at only this many of the newest memories."), cursor),
}
