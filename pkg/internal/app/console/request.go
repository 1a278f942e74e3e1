package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// requestContext holds the state of one request, and is the data passed to its template.
type requestContext struct {
	session
	ctx  context.Context
	zone *time.Location

	Page page
	// User has the user's permissions on any agent, and ScopedUser those on the page's agent.
	User, ScopedUser identity
	// Matter is set on a page that belongs to a matter.
	Matter  *workspace.Workspace
	matters []workspace.Workspace
	// query is the part of Form that came from the URL. Only that is copied into links.
	query url.Values
	// Form has the submitted values, so that none are lost after an error. Failed is true if the form was rejected.
	Form              url.Values
	Failed, cancelled bool
	// refilled is true once the page has restored the submitted values into their form.
	refilled bool
	// Closed is the deadline that was just marked as done. It is no longer in its list, and is shown so that it can be reopened.
	Closed *service.Hit
	Notes  []notification
	// Confirmation, if set, is a preview that awaits confirmation.
	Confirmation *confirmation
	// Data is the result of the page's loader, and Outcome that of its form handler.
	Data, Outcome any
	download      *download
}

type notification struct{ Style, Text string }

// confirmation is a prompt that carries its form in hidden fields, so that the console stores nothing.
type confirmation struct {
	Heading string
	Details []string
	Button  string
	Danger  bool
	Fields  url.Values
}

type download struct {
	name, mediaType string
	data            []byte
}

type identity struct{ service.Identity }

// HasPermission reports whether the user has the named permission.
func (p identity) HasPermission(permission string) bool { return slices.Contains(p.Rights, permission) }

func (p identity) hasAllPermissions(permissions []auth.Permission) bool {
	return !slices.ContainsFunc(permissions, func(permission auth.Permission) bool { return !p.HasPermission(permission.Name()) })
}

func invoke[Out any](v *requestContext, operation string, request any) (Out, error) {
	return api.Invoke[Out](v.ctx, v.call, operation, request)
}

// initialize parses the form and identifies the user. The form is parsed first, so that it is preserved even if the endpoint is down.
func (v *requestContext) initialize(r *http.Request) (err error) {
	v.zone = time.UTC
	if r.ParseForm() != nil {
		return apierror.Invalid("The form is too large or could not be read. Shorten the text and try again.")
	}
	v.Form, v.query = r.Form, r.URL.Query()
	if v.User, err = v.fetchIdentity(""); err != nil {
		return err
	}
	v.ScopedUser = v.User
	if zone, err := time.LoadLocation(v.User.Timezone); err == nil {
		v.zone = zone
	}
	return nil
}

// fetchIdentity returns the user's permissions on agent, or on any agent if agent is "".
func (v *requestContext) fetchIdentity(agent string) (principal identity, err error) {
	principal.Identity, err = invoke[service.Identity](v, "whoami", service.IdentityRequest{Agent: agent})
	return principal, err
}

// Link returns the URL of this page with the query pairs (name, value, ...) changed.
func (v *requestContext) Link(pairs ...string) string {
	return format.LinkWithValues(v.Page.Name, v.query, pairs...)
}

// ShouldRefill reports whether the form for action was rejected or cancelled, and so is shown again with its values.
func (v *requestContext) ShouldRefill(action string) bool {
	isRefill := (v.Failed || v.cancelled) && v.Get("action") == action
	v.refilled = v.refilled || isRefill
	return isRefill
}

// SubmittedValue returns the submitted field name if the form for action is being refilled, and otherwise "".
func (v *requestContext) SubmittedValue(action, name string) string {
	if !v.ShouldRefill(action) {
		return ""
	}
	return v.Get(name)
}

// UnrestoredForm returns a rejected form that the page did not refill. Templates must call it last.
func (v *requestContext) UnrestoredForm() url.Values {
	// A page with no loader consists of its one form.
	if !v.Failed || v.refilled || v.Page.handleForm != nil && v.Page.load == nil {
		return nil
	}
	return v.Form
}

// HasAnyField reports whether any of the form fields in names is non-empty.
func (v *requestContext) HasAnyField(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return v.Get(name) != "" })
}

// Location names the store or endpoint.
func (v *requestContext) Location() string { return v.location }

// Hosted reports whether the user can sign out.
func (v *requestContext) Hosted() bool { return v.hosted }

// Get returns the form field name, trimmed.
func (v *requestContext) Get(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

// formLines returns the non-empty lines of the form field name.
func (v *requestContext) formLines(name string) (items []string) {
	for line := range strings.Lines(v.Form.Get(name)) {
		if line = strings.TrimSpace(line); line != "" {
			items = append(items, line)
		}
	}
	return items
}

func (v *requestContext) addSuccess(text string) {
	v.Notes = append(v.Notes, notification{"good", text})
}

// addWarnings adds each non-empty message to the page as a warning.
func (v *requestContext) addWarnings(messages ...string) {
	for _, message := range messages {
		if message != "" {
			v.Notes = append(v.Notes, notification{"warn", message})
		}
	}
}

// requireConfirmation reports whether the form was confirmed. If not, it shows the prompt q.
func (v *requestContext) requireConfirmation(q confirmation) bool {
	if v.Get("confirmed") != "" {
		return true
	}
	v.showConfirmation(q, "confirmed", "yes")
	return false
}

// showConfirmation shows q with the current form as hidden fields, changed by pairs (name, value, ...).
func (v *requestContext) showConfirmation(q confirmation, pairs ...string) {
	q.Fields = format.MergeValues(v.Form, append(pairs, "offset", "")...)
	v.Confirmation = &q
}

// scope returns the form's agent or workspace.
func (v *requestContext) scope() string { return v.normalizeScope(v.Get("agent")) }

// normalizeScope appends :* to input if it is a workspace or a tenant as displayed, unless an agent has exactly that id.
func (v *requestContext) normalizeScope(input string) string {
	scope, err := memory.ParseScope(input)
	if err != nil || strings.Contains(input, "*") || scope.Segments() >= 3 || v.User.Tenant == "" && v.isAgent(input) {
		return input
	}
	return input + ":*"
}

func (v *requestContext) isAgent(id string) bool {
	if !v.User.HasPermission("read") {
		_, err := invoke[audit.AuditResult](v, "audit_log", audit.AuditRequest{AgentID: id, Limit: new(1)})
		return err == nil
	}
	found, _ := invoke[workspace.GetAgentResult](v, "get_agent", workspace.AgentRequest{AgentID: id})
	return found.Agent != nil
}

// isTimeBudgetSpent reports whether a multi-page search that began at started should stop and offer to continue.
func (v *requestContext) isTimeBudgetSpent(started time.Time) bool {
	return time.Since(started) > 8*time.Second
}
