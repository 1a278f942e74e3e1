package timeline

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// The values of Change.LaterPeriods.
const (
	// Keep applies a change to its own interval only, as FOR PORTION OF does.
	Keep = "keep"
	// Replace drops everything that is later than the start of a change.
	Replace = "replace"
)

// LaterPeriodsValues lists the values of Change.LaterPeriods.
var LaterPeriodsValues = []string{Keep, Replace}

// Change is one update of a memory.
type Change struct {
	// Given names the fields that the change sets, and Values has their new values.
	Given  memory.FieldSet
	Values memory.Fields
	// Now is the time of the call. It selects the current period, and is the default valid_from.
	Now memory.Date
	// Version, if set, selects the period that this version states.
	Version int
	// LaterPeriods is Keep or Replace. If it is empty, a change that would drop a later period is an error.
	LaterPeriods string
	// Correct says that the selected period was wrong on every date.
	Correct bool
	// Retract says that nothing is true from valid_from on or, with Correct, in the selected period.
	Retract bool
	// Reinstate undoes the latest retraction, before the rest of the change is applied.
	Reinstate bool
	// RestoreVersion, if set, first returns to the periods as they were when that version was written.
	RestoreVersion int
}

func (c *Change) flags() map[string]*bool {
	return map[string]*bool{"correct": &c.Correct, "retract": &c.Retract, "reinstate": &c.Reinstate}
}

func (c *Change) numbers() map[string]*int {
	return map[string]*int{"version": &c.Version, "restore_version": &c.RestoreVersion}
}

// Encode returns all of c except Values, as a URL query. It contains no memory text, so a ledger header can store it.
func (c *Change) Encode() string {
	query := url.Values{"given": c.Given.Names(), "now": {c.Now.String()}}
	if c.LaterPeriods != "" {
		query.Set("later_periods", c.LaterPeriods)
	}
	for name, flag := range c.flags() {
		if *flag {
			query.Set(name, "true")
		}
	}
	for name, number := range c.numbers() {
		if *number != 0 {
			query.Set(name, strconv.Itoa(*number))
		}
	}
	return strings.ReplaceAll(query.Encode(), "%3A", ":")
}

// DecodeChange is the inverse of Encode. It returns an error for anything that Encode would not have written.
func DecodeChange(encoded string, values memory.Fields) (Change, error) {
	query, _ := url.ParseQuery(encoded) // the comparison below reports every error
	now, _ := time.Parse(time.RFC3339Nano, query.Get("now"))
	c := Change{Values: values, Now: memory.DateOf(now)}
	c.LaterPeriods, _ = memory.ParseEnum("later_periods", query.Get("later_periods"), LaterPeriodsValues)
	for _, name := range query["given"] {
		field, _ := memory.ParseField(name)
		c.Given |= field
	}
	for name, flag := range c.flags() {
		*flag = query.Has(name)
	}
	for name, number := range c.numbers() {
		*number, _ = strconv.Atoi(query.Get(name))
	}
	if c.Encode() != encoded {
		return Change{}, fmt.Errorf("%w: cannot decode change %.200q", ledger.ErrMalformed, encoded)
	}
	return c, nil
}
