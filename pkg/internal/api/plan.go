package api

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
)

// ConfirmableRequest is a pointer to the request of erase, retention or rollback.
type ConfirmableRequest interface{ ConfirmRequestFields() *paging.ConfirmRequest }

// ConfirmableResult is a pointer to one page of the result of erase, retention or rollback.
type ConfirmableResult[Out any] interface {
	*Out
	ConfirmResultFields() *paging.ConfirmResult
	Join(page *Out)
}

// Plan is a destructive operation whose pages have all been previewed.
type Plan[Out any, Page ConfirmableResult[Out]] struct {
	// Preview is the merged preview of all pages.
	Preview Out

	call    Client
	name    string
	request ConfirmableRequest
	pages   []plannedPage[Out]
}

type plannedPage[Out any] struct {
	cursor  string
	preview *Out
}

// Preview previews every page of the operation name, and returns a Plan to confirm. It changes nothing.
func Preview[Out any, Page ConfirmableResult[Out]](ctx context.Context, call Client, name string, request ConfirmableRequest) (*Plan[Out, Page], error) {
	plan := &Plan[Out, Page]{call: call, name: name, request: request}
	confirm := request.ConfirmRequestFields()
	confirm.Cursor, confirm.Confirm = "", ""
	for page, err := range Pages(ctx, call, name, request, &confirm.Cursor, func(page *Out) string { return Page(page).ConfirmResultFields().NextCursor }) {
		if err != nil {
			return nil, err
		}
		plan.pages = append(plan.pages, plannedPage[Out]{confirm.Cursor, page})
		Page(&plan.Preview).Join(page)
	}
	return plan, nil
}

// Confirm applies exactly what was previewed. With an error, it still returns what was applied.
func (p *Plan[Out, Page]) Confirm(ctx context.Context) (done Out, err error) {
	confirm := p.request.ConfirmRequestFields()
	for _, planned := range p.pages {
		page := *planned.preview
		previewed := *Page(&page).ConfirmResultFields()
		if previewed.Confirm != "" {
			confirm.Cursor, confirm.Confirm = planned.cursor, previewed.Confirm
			if page, err = Invoke[Out](ctx, p.call, p.name, p.request); err != nil {
				return done, err
			}
		}
		Page(&done).Join(&page)
		Page(&done).ConfirmResultFields().DryRun = false
		if previewed.NextCursor != "" && Page(&page).ConfirmResultFields().NextCursor == "" {
			return done, apierror.New(apierror.Unavailable, "the operation stopped before its last page. Run it again to process the remaining pages.")
		}
	}
	return done, nil
}
