package console

import (
	"encoding/base64"
	"html/template"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
)

// previewOrConfirm previews one page of the destructive operation name or, if the form has a token, confirms it, and then prompts for
// the next step. A preview skips pages with nothing to do, and accumulates their results.
func previewOrConfirm[Out any, Page api.ConfirmableResult[Out]](v *requestContext, name string, request api.ConfirmableRequest, buildPrompt func(*Out) confirmation) (all Out, _ error) {
	step := request.ConfirmRequestFields()
	step.Cursor, step.Confirm = v.Get("cursor"), v.Get("token")
	for started := time.Now(); ; {
		page, err := invoke[Out](v, name, request)
		if err != nil {
			v.Outcome = nil
			return all, err
		}
		confirmResult := *Page(&page).ConfirmResultFields()
		Page(&all).Join(&page)
		v.Outcome = &all
		switch {
		case confirmResult.Confirm != "":
			q := buildPrompt(&page)
			if confirmResult.NextCursor != "" {
				q.Details = append(q.Details, "This is one part. The next is shown once it is done.")
			}
			v.showConfirmation(q, "cursor", step.Cursor, "token", confirmResult.Confirm)
			return all, nil
		case confirmResult.NextCursor == "":
			return all, nil
		case !confirmResult.DryRun || v.isTimeBudgetSpent(started):
			v.showConfirmation(confirmation{Heading: "There is more to search.", Button: "Preview the next part"}, "cursor", confirmResult.NextCursor, "token", "")
			return all, nil
		}
		step.Cursor = confirmResult.NextCursor
	}
}

func handleEraseForm(v *requestContext) error {
	request := &erasure.EraseRequest{SubjectQuery: v.parseSubjectCriteria(), Whole: v.Get("whole") != "", Reason: v.Get("reason")}
	result, err := previewOrConfirm(v, "erase", request, func(page *erasure.EraseResult) confirmation {
		records := len(page.Erased) + page.CountClaims().Erased
		if records == 0 {
			return confirmation{Heading: "Finish the earlier erasures?", Button: "Finish them"}
		}
		return confirmation{
			Heading: "Erase exactly what is listed here?", Button: "Erase for good", Danger: true,
			Details: []string{format.Count(records, "record loses", "records lose") + " text. This cannot be undone."},
		}
	})
	if !result.DryRun && !result.At.IsZero() {
		v.Data = erasureReportURL(&result.ErasureReport)
	}
	v.addWarnings(result.Incomplete, result.Stopped, result.Unrecorded)
	v.addWarnings(result.Warnings...)
	return err
}

func handleRollbackForm(v *requestContext) error {
	request := &rollback.RollbackRequest{Principal: v.Get("principal"), Since: v.Get("since"), Until: v.Get("until"), Reason: v.Get("reason")}
	result, err := previewOrConfirm(v, "rollback", request, func(page *rollback.RollbackResult) confirmation {
		return confirmation{
			Heading: "Undo exactly what is listed here?", Button: "Roll back", Danger: true,
			Details: []string{format.Count(page.Acts(), "change is", "changes are") +
				" undone with new versions, or by revoking a key. The history stays."},
		}
	})
	v.addWarnings(result.Incomplete, result.Unrecorded)
	v.addWarnings(result.Warnings...)
	return err
}

// erasureReportURL returns the report as a data URL, since the console stores nothing. A report contains no erased text.
func erasureReportURL(receipt *erasure.ErasureReport) template.URL {
	data, _ := json.Marshal(receipt, jsontext.WithIndent(" "))                                     // cannot fail: it was just decoded from JSON
	return template.URL("data:application/json;base64," + base64.StdEncoding.EncodeToString(data)) //nolint:gosec // base64 holds no markup
}

// matterCount counts the items of one matter that a preview changes and skips.
type matterCount struct {
	Matter             matterLink
	Acts, SkippedCount int
}

type matterCounts []matterCount

func (ts *matterCounts) add(matter matterLink, isSkipped bool) {
	i := slices.IndexFunc(*ts, func(t matterCount) bool { return t.Matter == matter })
	if i < 0 {
		i, *ts = len(*ts), append(*ts, matterCount{Matter: matter})
	}
	if isSkipped {
		(*ts)[i].SkippedCount++
	} else {
		(*ts)[i].Acts++
	}
}

// CountByMatter groups the result of an erasure or a rollback by matter.
func (v *requestContext) CountByMatter() (ts matterCounts) {
	switch result := v.Outcome.(type) {
	case *erasure.EraseResult:
		for _, finding := range slices.Concat(result.Erased, result.Held) {
			ts.add(v.MatterLink(finding.AgentID), finding.Held)
		}
	case *rollback.RollbackResult:
		for i := range result.Changes {
			ts.add(v.MatterLink(result.Changes[i].AgentID), !result.Changes[i].Acts())
		}
	}
	return ts
}
