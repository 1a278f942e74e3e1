package parse

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
)

// A heading can mark every item under it as ended. An item's own words never do, since they may describe its subject.

var endingHeading = lazyregexp.New(`(?i)^[^\pL]*(?:` + markdown.ObsoleteWords + `|expired|inactive)[^\pL]*$|` +
	`^[^\pL]*(?:archived|superseded|obsolete|outdated|deprecated) \pL+[^\pL]*$|[(\[]` + markdown.ObsoleteWords + `[)\]]|` +
	`\b(?:(?:is|are) (?:now |all )?` + markdown.ObsoleteWords + `|no longer (?:true|valid|current|appl(?:y|ies)))[^\pL]*$`)

// lifecycleOfHeading returns the state that a heading or a name implies, such as "Archived", "Fees (superseded)" or "These no longer
// apply:".
func lifecycleOfHeading(heading string) lifecycle {
	if endingHeading().MatchString(heading) {
		return stateEnded
	}
	return stateActive
}
