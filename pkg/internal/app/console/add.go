package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

type newMemoryPage struct {
	// Agents lists the matter's agents to which the user may write. SelectedAgent is the one named after the user, if any.
	Agents        []string
	SelectedAgent string
	Editor        editor
}

func loadNewMemory(v *requestContext) (any, error) {
	if v.Matter == nil {
		return nil, errNoMatter
	}
	agents, err := v.listAgentsInScope(string(v.Matter.Workspace))
	if err != nil {
		return nil, err
	}
	var page newMemoryPage
	_, name := auth.SplitKind(strings.ToLower(v.User.Principal))
	for _, agent := range agents {
		principal, err := v.fetchIdentity(agent.AgentID)
		if err != nil {
			return nil, err
		}
		if principal.HasPermission("propose") {
			page.Agents = append(page.Agents, agent.AgentID)
		}
		if strings.TrimPrefix(format.Actor(agent.AgentID), "user-") == name {
			page.SelectedAgent = agent.AgentID
		}
	}
	page.SelectedAgent = cmp.Or(v.Get("of"), page.SelectedAgent)
	page.Editor.Values = url.Values{
		"memory_type": {v.query.Get("memory_type")}, "based_on": {v.query.Get("based_on")},
		"confidence": {fmt.Sprint(memory.DefaultConfidence)}, "source": {name},
	}
	if v.ShouldRefill("add") {
		page.Editor.Values, page.Editor.Open = v.Form, true
	}
	return page, nil
}

func addMemory(v *requestContext) error {
	draft, _, err := v.buildDraft(&service.Hit{Metadata: service.Metadata{Confidence: memory.DefaultConfidence}})
	if err != nil {
		return err
	}
	result, err := invoke[write.RememberResult](v, "remember", write.RememberRequest{AgentID: v.Get("of"), Draft: draft})
	switch {
	case err != nil:
		return err
	case result.Status == service.Proposed:
		v.addSuccess(proposedMessage)
	case result.Duplicate:
		v.addWarnings("That was on record already, so nothing was added.")
	default:
		v.addSuccess("Added.")
	}
	v.addWarnings(result.Warnings...)
	v.Outcome = result
	return nil
}
