package console

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// page is one route of the console. Its template has the same name.
type page struct {
	Name, Title string
	// permissions are required both to list and to open the page.
	permissions []auth.Permission
	// menus has the menus that list the page. parent is the tab to highlight for a page that is in no menu.
	menus  menu
	parent string
	// load fetches the page's data. It may return partial data with an error.
	load func(*requestContext) (any, error)
	// handleForm, if set, handles a POST before load is called.
	handleForm func(*requestContext) error
}

type menu uint8

const (
	topMenu menu = 1 << iota
	matterMenu
	firmMenu
)

var (
	needsRead         = []auth.Permission{auth.Read}
	needsPropose      = []auth.Permission{auth.Propose}
	needsWrite        = []auth.Permission{auth.Write}
	needsAudit        = []auth.Permission{auth.Audit}
	needsOperate      = []auth.Permission{auth.Operate}
	needsReadAndAudit = []auth.Permission{auth.Read, auth.Audit}
)

const homePageName = "home"

// pages is in menu order. A user starts on the first page that they may open.
var pages = []page{
	{Name: homePageName, Title: "Home", permissions: needsRead, menus: topMenu, load: loadHome, handleForm: changeMemory},
	{Name: "workspaces", Title: "Matters", permissions: needsRead, menus: topMenu, load: loadMatters},
	{Name: "brief", Title: "Brief", permissions: needsRead, menus: matterMenu, load: loadBrief, handleForm: changeMemory},
	{Name: "deadlines", Title: "Deadlines", permissions: needsRead, menus: matterMenu, load: loadDeadlines, handleForm: changeMemory},
	{Name: "search", Title: "Memories", permissions: needsRead, menus: matterMenu, load: loadSearch, handleForm: changeMemory},
	{Name: "memory", Title: "Memory", permissions: needsRead, parent: "search", load: loadMemory, handleForm: changeMemory},
	{Name: "add", Title: "Add a memory", permissions: needsPropose, parent: "search", load: loadNewMemory, handleForm: addMemory},
	{Name: "erased", Title: "Erased in part", permissions: needsReadAndAudit, parent: "search", load: loadErased},
	{Name: "timeline", Title: "Timeline", permissions: needsRead, menus: matterMenu, load: loadTimeline},
	{Name: "parties", Title: "Parties", permissions: needsRead, menus: matterMenu, load: loadParties},
	{Name: "reviews", Title: "Review", permissions: needsWrite, menus: topMenu | matterMenu, load: loadReviews, handleForm: submitReview},
	{Name: "audit", Title: "Audit trail", permissions: needsAudit, menus: matterMenu | firmMenu, load: loadAudit},
	{Name: "audit.csv", Title: "Audit trail", permissions: needsAudit, parent: "audit", load: downloadAudit},
	{Name: "reads", Title: "Who read what", permissions: needsAudit, menus: matterMenu | firmMenu, load: loadReads},
	{Name: "reads.csv", Title: "Who read what", permissions: needsAudit, parent: "reads", load: downloadReads},
	{Name: "read", Title: "What was shown", permissions: needsReadAndAudit, parent: "reads", load: loadRead},
	{Name: "manage", Title: "Manage", permissions: needsWrite, menus: matterMenu, load: loadManage, handleForm: handleManageForm},
	{Name: "verify", Title: "Integrity", permissions: needsAudit, menus: firmMenu, load: loadVerification},
	{Name: "checkpoint.pub", Title: "Public key", permissions: needsAudit, load: downloadPublicKey},
	{Name: "holds", Title: "Holds", permissions: needsOperate, menus: firmMenu, load: loadHolds, handleForm: changeHold},
	{Name: "walls", Title: "Walls", permissions: needsOperate, menus: firmMenu, load: loadWalls, handleForm: changeWall},
	{Name: "keys", Title: "Keys", permissions: needsOperate, menus: firmMenu, load: loadKeys, handleForm: changeKey},
	{Name: "subject", Title: "Access request", permissions: needsOperate, menus: firmMenu, handleForm: handleSubjectRequest},
	{Name: "erase", Title: "Erasure", permissions: needsOperate, menus: firmMenu, handleForm: handleEraseForm},
	{Name: "rollback", Title: "Rollback", permissions: needsOperate, menus: firmMenu, handleForm: handleRollbackForm},
	{Name: "evidence", Title: "Evidence pack", permissions: needsOperate, menus: firmMenu, handleForm: downloadEvidencePack},
}

// listPermittedPages returns the pages in menus that user may open.
func listPermittedPages(user identity, menus menu) []page {
	return slices.DeleteFunc(slices.Clone(pages), func(p page) bool { return p.menus&menus == 0 || !user.hasAllPermissions(p.permissions) })
}

// tab is a link in a menu.
type tab struct {
	Title, Address string
	Current        bool
}

// Menu returns the links at the top of every page.
func (v *requestContext) Menu() (tabs []tab) {
	for _, p := range listPermittedPages(v.User, topMenu) {
		current := v.Matter == nil && p.Name == v.Page.Name || v.Matter != nil && p.Name == "workspaces"
		tabs = append(tabs, tab{p.Title, "./" + p.Name, current})
	}
	if firm := listPermittedPages(v.User, firmMenu); len(firm) > 0 {
		tabs = append(tabs, tab{"The firm", "./" + firm[0].Name, v.InFirm()})
	}
	return tabs
}

// InFirm reports whether the page belongs to the firm-wide menu.
func (v *requestContext) InFirm() bool {
	return v.Matter == nil && (v.Page.menus&firmMenu != 0 || v.Page.parent == "reads")
}

// SectionTabs returns the tabs of the current matter, or of the firm-wide menu. Each links to the whole matter, whichever agent is
// open.
func (v *requestContext) SectionTabs() (tabs []tab) {
	in, scope := firmMenu, ""
	if v.Matter != nil {
		in, scope = matterMenu, string(v.Matter.Workspace)
	}
	for _, p := range listPermittedPages(v.ScopedUser, in) {
		tabs = append(tabs, tab{p.Title, format.Link(p.Name, "agent", scope), p.Name == v.Page.Name || p.Name == v.Page.parent})
	}
	return tabs
}
