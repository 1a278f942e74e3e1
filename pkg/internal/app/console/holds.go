package console

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
)

func loadHolds(v *requestContext) (any, error) {
	list, err := invoke[legalhold.HoldList](v, "list_holds", struct{}{})
	v.addWarnings(list.Incomplete)
	return list.Holds, err
}

func changeHold(v *requestContext) error {
	if v.Get("release") != "" {
		return releaseHold(v)
	}
	scope := v.scope()
	covered, err := v.describeAgents(scope)
	if err != nil {
		return err
	}
	if covered == nil {
		covered = []string{"No agent is there yet. Check the spelling."}
	}
	if !v.requireConfirmation(confirmation{Heading: "Stop all erasure in " + v.Named(scope) + "?", Details: covered, Button: "Set the hold"}) {
		return nil
	}
	set, err := invoke[legalhold.SetResult](v, "set_hold", legalhold.HoldRequest{ID: scope, Reason: v.Get("reason")})
	if err != nil {
		return err
	}
	v.addSuccess(v.Named(string(set.Scope)) + " is under a legal hold, which now covers " + format.Count(set.Agents, "agent", "agents") + ".")
	if !set.Created {
		v.addWarnings("That hold was set before, and keeps its first reason.")
	}
	v.addWarnings(set.Incomplete)
	v.addWarnings(set.Warnings...)
	return nil
}

func releaseHold(v *requestContext) error {
	list, err := invoke[legalhold.HoldList](v, "list_holds", struct{}{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list.Holds, func(h legalhold.Hold) bool { return h.ID == v.Get("release") })
	if i < 0 {
		v.addWarnings("That hold is no longer in force.")
		return nil
	}
	scope := string(list.Holds[i].Scope)
	covered, err := v.describeAgents(scope)
	if err != nil {
		return err
	}
	covered = append(covered, "Erasure and retention will reach all of it, unless another hold covers it.")
	if !v.requireConfirmation(confirmation{Heading: "Release the hold on " + v.Named(scope) + "?", Details: covered, Button: "Release the hold", Danger: true}) {
		return nil
	}
	released, err := invoke[legalhold.ReleaseResult](v, "release_hold", legalhold.HoldRequest{ID: v.Get("release")})
	if err == nil {
		v.addSuccess("Released the hold on " + v.Named(string(released.Scope)) + ".")
		v.addWarnings(released.Incomplete)
	}
	return err
}

// describeAgents returns a line for each of the first agents in scope, and a count of the rest.
func (v *requestContext) describeAgents(scope string) (lines []string, err error) {
	agents, err := v.listAgentsInScope(scope)
	for _, agent := range agents {
		lines = append(lines, agent.AgentID+", with "+format.Count(agent.MemoryCount, "memory", "memories"))
	}
	return truncateAgentList(lines), err
}

// truncateAgentList returns the first ten of lines, followed by a count of the rest.
func truncateAgentList(lines []string) []string {
	const maxLines = 10
	if len(lines) <= maxLines {
		return lines
	}
	return append(lines[:maxLines], "and "+format.Count(len(lines)-maxLines, "more agent", "more agents"))
}
