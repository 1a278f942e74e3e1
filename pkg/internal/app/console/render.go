package console

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

//go:embed pages
var files embed.FS

// templateCache has the parsed templates of each time zone. They are parsed on first use, to keep a Lambda cold start fast.
var templateCache sync.Map

func loadTemplates(zone *time.Location) *template.Template {
	if known, ok := templateCache.Load(zone.String()); ok {
		return known.(*template.Template)
	}
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"time": func(value any) string { return format.Time(zone, value) },
		"date": format.Date, "link": format.Link, "webAddress": format.IsWebURL, "join": strings.Join, "has": slices.Contains[[]string],
		"words": format.Identifier, "count": format.Count, "numbers": format.Versions, "status": displayStatus, "title": explicitTitle, "scopes": auth.JoinScopes,
		"actor": format.Actor, "why": func(reason string) string { return staleReasonTexts[reason] },
		"types": func() []string { return memory.Types }, "provenances": func() []string { return memory.Provenances },
	}).ParseFS(files, "pages/*.html"))
	templateCache.Store(zone.String(), templates)
	return templates
}

func (v *requestContext) renderWithError(w http.ResponseWriter, name string, err error) {
	status := http.StatusOK
	if err != nil {
		apiErr := apierror.From(err)
		status = api.HTTPStatus(apiErr.Code)
		v.Notes = append(v.Notes, notification{"bad", formatError(apiErr)})
	}
	v.render(w, status, name)
}

func (v *requestContext) render(w http.ResponseWriter, status int, name string) {
	var page bytes.Buffer
	if loadTemplates(cmp.Or(v.zone, time.UTC)).ExecuteTemplate(&page, name+".html", v) != nil {
		http.Error(w, "The page could not be drawn.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the client has disconnected if this fails
}

// sendDownload writes the buffered file. Buffering ensures that a download is never silently truncated.
func (v *requestContext) sendDownload(w http.ResponseWriter) error {
	if v.maxReply > 0 && len(v.download.data) > v.maxReply {
		return apierror.New(apierror.LimitExceeded, "This file is over %d MB, which is more than the console can send. Choose less, or use the memanto-mcp command.",
			v.maxReply/1_000_000)
	}
	w.Header().Set("Content-Type", v.download.mediaType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": v.download.name}))
	_, _ = w.Write(v.download.data) // the client has disconnected if this fails
	return nil
}

// userMessages replaces the error messages whose hint is meant for a model.
var userMessages = map[apierror.Code]string{
	apierror.AgentNotFound:   "There is no such matter or agent. Check the spelling.",
	apierror.MemoryNotFound:  "This agent has no such memory.",
	apierror.Forbidden:       "Your access does not cover this. An administrator can grant it.",
	apierror.VersionConflict: "Someone changed this memory while you were editing. Read the new version, then save again.",
}

func formatError(apiErr *apierror.Error) string {
	switch {
	case apiErr.Code == apierror.TenantMismatch:
		return "That belongs to another tenant."
	case apiErr.Code == apierror.LegalHold:
		return "This is under a legal hold, so nothing in it can be erased."
	case apiErr.Code == apierror.WorkspaceClosed:
		return "This matter is closed. An admin can reopen it."
	case apiErr.Code == apierror.Unavailable && apiErr.Kind == nil && apiErr.Cause == nil:
		return "That could not be done just now. Try again shortly; repeating it is safe."
	case apiErr.ForModel != "" && userMessages[apiErr.Code] != "":
		return userMessages[apiErr.Code]
	}
	return apiErr.Message
}
