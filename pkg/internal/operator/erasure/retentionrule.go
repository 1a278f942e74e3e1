package erasure

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// retentionRule sets the retention period of the memories that meet all its conditions, or of receipts.
type retentionRule struct {
	text            string
	memoryType, tag string
	scope           memory.Selector
	receipts        bool
	// closed restricts the rule to closed workspaces, and counts from the close date.
	closed              bool
	years, months, days int
	used                bool
}

func (r *retentionRule) end(from time.Time) time.Time { return from.AddDate(r.years, r.months, r.days) }

// A tag may contain an ampersand, so "&" separates conditions only before a condition keyword.
var nextCondition = regexp.MustCompile(`\s*&\s*((?:type|tag|scope):|closed\b)`)

func parseRules(written []string) ([]retentionRule, error) {
	if len(written) == 0 {
		return nil, apierror.Invalid("--rule is required, because nothing expires by default. For example: --rule type:observation=90d.")
	}
	rules := make([]retentionRule, len(written))
	for i, text := range written {
		if err := rules[i].parse(text); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

func (r *retentionRule) parse(text string) error {
	malformed := apierror.Invalid("--rule %.80q is invalid. Write type:NAME=AGE, tag:NAME=AGE, scope:SCOPE=AGE, closed=AGE or receipts=AGE, "+
		"with an age like 90d, 18m (months) or 7y. Join conditions with &.", text)
	r.text, text = text, memory.FoldCase(text)
	split := strings.LastIndex(text, "=")
	if split < 0 || split > len(text)-3 {
		return malformed
	}
	unit := map[byte]*int{'d': &r.days, 'm': &r.months, 'y': &r.years}[text[len(text)-1]]
	count, err := strconv.ParseUint(strings.TrimSpace(text[split+1:len(text)-1]), 10, 16)
	if unit == nil || err != nil {
		return malformed
	}
	*unit = int(count)
	conditions := strings.TrimSpace(text[:split])
	if conditions == "receipts" {
		r.receipts = true
		return nil
	}
	var kinds []string
	for condition := range strings.SplitSeq(nextCondition.ReplaceAllString(conditions, "\n$1"), "\n") {
		kind, name, _ := strings.Cut(condition, ":")
		name = strings.TrimSpace(name)
		switch {
		case strings.TrimSpace(condition) == "closed":
			r.closed = true
		case name == "" || slices.Contains(kinds, kind):
			err = malformed
		case kind == "type":
			r.memoryType, err = memory.ParseEnum("--rule type", name, memory.Types)
		case kind == "tag":
			r.tag = name
		case kind == "scope":
			r.scope, err = memory.ParseSelector(name)
		default:
			err = malformed
		}
		if err != nil {
			return err
		}
		kinds = append(kinds, kind)
	}
	return nil
}

// Schedule is the configuration of scheduled retention.
type Schedule struct {
	Rules  []string
	DryRun bool
}

var ruleEnd = regexp.MustCompile(`(?i)(=\s*\d+[dmy]|^\s*dry-run|[,;\s]dry-run)(?:[,;\s]+|$)`)

// ParseSchedule parses rules separated by commas, semicolons or spaces. The word dry-run sets DryRun.
func ParseSchedule(text string) (s Schedule, err error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return s, nil
	}
	text = ruleEnd.ReplaceAllString(text, "$1\n")
	for rule := range strings.SplitSeq(text, "\n") {
		rule = strings.Trim(rule, ",; ")
		if strings.EqualFold(rule, "dry-run") {
			s.DryRun = true
		} else if rule != "" {
			s.Rules = append(s.Rules, rule)
		}
	}
	_, err = parseRules(s.Rules)
	return s, err
}
