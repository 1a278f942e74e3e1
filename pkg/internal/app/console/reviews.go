package console

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
)

// verdictButton is the button for one verdict. Style distinguishes a verdict that reveals text from one that does not.
type verdictButton struct{ Verdict, Label, Style string }

type reviewItem struct {
	review.Item
	// Choices has the verdicts that the user may give. If there are none, BlockedReason says why.
	Choices       []verdictButton
	BlockedReason string
	// Diff and Changes describe how Memory differs from Against.
	Diff    []format.Segment
	Changes []string
}

type reviewsPage struct {
	Waiting []reviewItem
	Next    string
}

func loadReviews(v *requestContext) (any, error) {
	var page reviewsPage
	request := review.ReviewsRequest{AgentID: v.scope(), Kinds: v.query["kinds"], Cursor: v.Get("cursor")}
	result, err := invoke[review.ReviewsResult](v, "list_reviews", request)
	v.addWarnings(result.Incomplete, result.Unrecorded)
	for _, w := range result.Reviews {
		item := v.newReviewItem(w)
		if w.Against != nil && w.Memory != nil && w.Proposes != "retract" {
			item.Diff = format.DiffWords(w.Against.Content, w.Memory.Content)
		}
		if item.Diff != nil && w.Kind == "proposal" {
			item.Changes = describeChanges(w.Against, w.Memory)
		}
		page.Waiting = append(page.Waiting, item)
	}
	if result.NextCursor != "" {
		page.Next = v.Link("cursor", result.NextCursor)
	}
	return page, err
}

func (v *requestContext) newReviewItem(w review.Item) reviewItem {
	item := reviewItem{Item: w}
	lift, reject := verdictButton{"approve", "Lift the quarantine", ""}, verdictButton{"reject", "Reject", "refuse"}
	switch {
	case w.Kind == "conflict":
		item.Choices = []verdictButton{{"keep-earlier", "Keep the earlier", "quiet"}, {"keep-later", "Keep the later", "quiet"}, {"keep-both", "Keep both", "quiet"}}
	case w.Kind == "needs_review":
		item.Choices = []verdictButton{{"approve", "It still holds", ""}, {"reject", "Retract it", "refuse"}}
	case w.Kind != "proposal" && w.Memory == nil: // Memory is returned only to those who may decide
		item.BlockedReason = "Only an admin reviews a quarantine."
	case w.Kind == "kept_hidden":
		item.Choices = []verdictButton{lift}
	case w.Kind == "quarantine":
		item.Choices = []verdictButton{lift, {"reject", "Keep it hidden", "refuse"}}
	case w.Principal == v.User.Principal:
		item.BlockedReason = "You made this proposal, so someone else must review it."
	case w.Obstacle != "":
		item.Choices = []verdictButton{reject}
	default:
		item.Choices = []verdictButton{{"approve", "Approve", ""}, reject}
	}
	return item
}

func submitReview(v *requestContext) error {
	result, err := invoke[review.ReviewResult](v, "review", review.ReviewRequest{ID: v.Get("review"), Verdict: v.Get("verdict"), Reason: v.Get("reason")})
	if err == nil {
		v.addSuccess("Recorded. " + result.Effect)
		v.addWarnings(result.Warnings...)
	}
	return err
}
