package console

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

type managePage struct {
	Agents []workspace.Agent
	Holds  []legalhold.Hold
	Walls  []access.Wall
}

func loadManage(v *requestContext) (_ any, err error) {
	if v.Matter == nil {
		return nil, errNoMatter
	}
	var page managePage
	if page.Agents, err = v.listAgentsInScope(string(v.Matter.Workspace)); err != nil {
		return nil, err
	}
	if !v.ScopedUser.HasPermission("operate") {
		return page, nil
	}
	isOutsideMatter := func(scope memory.Scope) bool {
		return !scope.Covers(v.Matter.Workspace) && !v.Matter.Workspace.Covers(scope)
	}
	holdList, err := invoke[legalhold.HoldList](v, "list_holds", struct{}{})
	if err != nil {
		return nil, err
	}
	v.addWarnings(holdList.Incomplete)
	page.Holds = slices.DeleteFunc(holdList.Holds, func(h legalhold.Hold) bool { return isOutsideMatter(h.Scope) })
	wallList, err := invoke[access.WallList](v, "list_walls", struct{}{})
	if err != nil {
		return nil, err
	}
	page.Walls = slices.DeleteFunc(wallList.Walls, func(w access.Wall) bool { return isOutsideMatter(w.Scope) })
	return page, nil
}

// handleManageForm performs the action of a form that applies to a whole matter.
func handleManageForm(v *requestContext) error {
	switch v.Get("action") {
	case "name":
		return v.changeMatter("update_workspace", workspace.WorkspaceChange{Name: v.Get("name")}, "The matter has its new name.")
	case "close":
		return closeMatter(v)
	case "reopen":
		return v.changeMatter("reopen_workspace", workspace.WorkspaceChange{Reason: v.Get("reason")}, "The matter is open again.")
	case "hold", "release":
		return changeHold(v)
	case "wall", "lift":
		return changeWall(v)
	case "pack":
		return downloadEvidencePack(v)
	}
	return errNoAction
}

var errNoAction = apierror.Invalid("The form asks for nothing that this page does. Reload the page.")

func (v *requestContext) changeMatter(operation string, request workspace.WorkspaceChange, successMessage string) error {
	request.Scope = v.scope()
	result, err := invoke[workspace.ChangedWorkspace](v, operation, request)
	if err != nil {
		return err
	}
	v.reportChange(result.Changed, successMessage)
	v.addWarnings(result.Warnings...)
	return nil
}

// reportChange shows successMessage if changed is true, and otherwise a warning that nothing changed.
func (v *requestContext) reportChange(changed bool, successMessage string) {
	if changed {
		v.addSuccess(successMessage)
	} else {
		v.addWarnings("It was so already, and nothing was changed.")
	}
}

// closeMatter sets Force only if the confirmation listed the open deadlines and proposals.
func closeMatter(v *requestContext) error {
	if v.Get("confirmed") != "" {
		request := workspace.WorkspaceChange{Reason: v.Get("reason"), Force: v.Get("confirmed") == "despite"}
		return v.changeMatter("close_workspace", request, "The matter is closed.")
	}
	if v.resolveMatter(); v.Matter == nil {
		return errNoMatter
	}
	q := confirmation{Heading: "Close " + v.Label(*v.Matter) + "?", Button: "Close the matter", Details: []string{
		"Nothing more can be written to it, until an admin reopens it.", "It stays in searches and in checks of names.",
	}}
	answer := "yes"
	if v.Matter.Deadlines+v.Matter.Proposals > 0 {
		answer, q.Danger = "despite", true
		q.Details = append(q.Details, "It still has "+format.Count(v.Matter.Deadlines, "open deadline", "open deadlines")+" and "+
			format.Count(v.Matter.Proposals, "proposal", "proposals")+". Its deadlines will leave everyone's home page.")
	}
	v.showConfirmation(q, "confirmed", answer)
	return nil
}

func loadWalls(v *requestContext) (any, error) {
	list, err := invoke[access.WallList](v, "list_walls", struct{}{})
	return list.Walls, err
}

func changeWall(v *requestContext) error {
	request := access.WallRequest{Scope: v.scope(), Person: v.Get("person"), Reason: v.Get("reason")}
	operation, successMessage := "set_wall", " is kept out of "
	if v.Get("action") == "lift" {
		operation, successMessage, request.Scope = "lift_wall", " is no longer kept out of ", v.Get("wall")
	} else {
		request.NewPerson = v.Get("new_person") != ""
	}
	wall, err := invoke[access.WallResult](v, operation, request)
	if err != nil {
		return err
	}
	v.reportChange(wall.Changed, wall.Person+successMessage+v.Named(string(wall.Scope))+".")
	v.addWarnings(wall.Warnings...)
	return nil
}
