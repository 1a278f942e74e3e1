package rollback

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
)

// rebasedHistory is a memory's history as it would be without the versions that are rolled back. A version repeats every field
// that its writer did not change, so another principal's versions are rebased onto what remains.
type rebasedHistory struct {
	// actual replays the stored versions, and target only the changes that stay.
	actual, target timeline.Timeline
	// kept has the other principals' versions, each with only its writer's changes.
	kept []timeline.Version
	// affectedVersions has the numbers of the versions that contain anything that is rolled back.
	affectedVersions []int
	// lastDerived is the number of the last version in which another principal reworded text that is rolled back, or 0.
	lastDerived int
}

func newRebasedHistory(history []timeline.Version, isRolledBack func(number int) bool) (c rebasedHistory) {
	for i, version := range history {
		switch {
		case c.affectedVersions == nil && !isRolledBack(version.Number):
			c.target.Append(version)
			if version.Restates == 0 {
				c.kept = append(c.kept, version)
			}
		case version.Restates != 0:
			if slices.Contains(c.affectedVersions, version.Restates) {
				c.affectedVersions = append(c.affectedVersions, version.Number)
			}
		case isRolledBack(version.Number):
			c.affectedVersions = append(c.affectedVersions, version.Number)
		default:
			c.rebaseVersion(version, timeline.ReplacedUntil(history, i))
		}
		c.actual.Append(version)
	}
	return c
}

func (c *rebasedHistory) keep(version timeline.Version, until memory.Date) {
	c.kept = append(c.kept, version)
	c.target.Overwrite(version, until)
	c.target.Shared = version.Fields
}

// rebaseVersion applies to target the changes of another principal's version, which replaced the dates up to until.
func (c *rebasedHistory) rebaseVersion(version timeline.Version, until memory.Date) {
	previous, base := c.actual.At(version.ValidFrom).Version, c.target.At(version.ValidFrom)
	previous.SetTo(c.actual.At(version.ValidFrom).StatedEnd())
	isReworded := version.Content != previous.Content
	if base == nil { // the memory itself is rolled back
		if isReworded || previous.Retraction && !version.Retraction {
			c.keep(version, until)
			c.lastDerived = version.Number
		} else {
			c.affectedVersions = append(c.affectedVersions, version.Number)
		}
		return
	}
	restoresKeptText := slices.ContainsFunc(c.kept, func(kept timeline.Version) bool { return kept.Content == version.Content })
	if isReworded && previous.Content != base.Content && version.Content != "" && !restoresKeptText {
		c.keep(version, until)
		c.lastDerived = version.Number
		return
	}
	own := version
	own.Fields = rebase(base, &previous.Fields, &version.Fields)
	own.CopyFrom(new(rebaseShared(c.target.Shared, &c.actual.Shared, &version.Fields)), memory.SharedFields)
	if version.Retraction == previous.Retraction {
		own.Retraction = base.Retraction
	}
	if version.ReplacesFrom == version.ValidFrom {
		own.ReplacesFrom = own.ValidFrom
	}
	own.ReplacesFrom = min(own.ReplacesFrom, own.ValidFrom)
	if previous.Diff(&version.Fields, memory.ValidityFields) == 0 { // it edited an existing period
		until = base.To()
	}
	if own.Retraction != version.Retraction || !own.Equal(&version.Fields) {
		c.affectedVersions = append(c.affectedVersions, version.Number)
	}
	c.keep(own, until)
}

// rebase returns the fields of base with the changes that lead from before to after.
func rebase(base *timeline.Period, before, after *memory.Fields) memory.Fields {
	result := base.Fields
	result.SetTo(base.StatedEnd())
	result.CopyFrom(after, before.Diff(after, memory.AllFields))
	if result.ValidTo < result.ValidFrom { // one bound comes from base, and the range is inverted
		result.CopyFrom(after, memory.ValidityFields)
	}
	return result
}

// rebaseShared is rebase for memory.SharedFields. It adds and removes tags one by one.
func rebaseShared(base memory.Fields, before, after *memory.Fields) memory.Fields {
	baseTags := base.Tags
	base.CopyFrom(after, before.Diff(after, memory.SharedFields))
	base.Tags = nil
	for _, tag := range slices.Concat(after.Tags, baseTags) {
		isKept := slices.Contains(baseTags, tag)
		if isPresent := slices.Contains(after.Tags, tag); isPresent != slices.Contains(before.Tags, tag) {
			isKept = isPresent
		}
		if isKept && !slices.Contains(base.Tags, tag) {
			base.Tags = append(base.Tags, tag)
		}
	}
	return base
}
