package console

import (
	"cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// staleReasonTexts completes the page's sentence about a stale dependency.
var staleReasonTexts = map[string]string{
	view.WasChanged: "has changed", view.WasCorrected: "was corrected", view.WasRetracted: "was retracted", view.HasExpired: "has expired",
	view.WasErased: "was erased", view.IsWithheld: "is in quarantine", view.IsStale: "is in doubt itself",
}

// displayStatus returns the status to show for h, which is "erased" if its content is gone.
func displayStatus(h service.Hit) string {
	// A quarantine, or a proposal of one, is an annotation and never had content.
	if isNote := h.Version == 0 && h.Metadata.MemoryType == ""; h.Content == "" && !isNote {
		return "erased"
	}
	return cmp.Or(h.Status, "current")
}

// explicitTitle returns the title of h, or "" if it only repeats the content.
func explicitTitle(h service.Hit) string {
	return (&memory.Fields{Content: h.Content, Title: h.Title}).ExplicitTitle()
}
