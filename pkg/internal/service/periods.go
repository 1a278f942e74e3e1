package service

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Period is an interval of valid time in which one version of a memory is true.
type Period struct {
	Version   int    `json:"version"`
	ValidFrom string `json:"valid_from,omitempty"`
	ValidTo   string `json:"valid_to,omitempty"`
}

// maxPeriodsListed bounds the size of a result. The latest periods are listed.
const maxPeriodsListed = 50

// PeriodsAfter returns the periods that memoryID has once added is appended to its history, or nil if there are fewer than two.
func PeriodsAfter(v *view.View, memoryID string, added []timeline.Version, now memory.Instant) (listed []Period) {
	result := timeline.Replay(append(v.TimelineVersions(memoryID, now), added...))
	periods := result.Periods()
	if len(periods) < 2 {
		return nil
	}
	for _, p := range periods[max(0, len(periods)-maxPeriodsListed):] {
		listed = append(listed, Period{Version: p.Number, ValidFrom: p.From().Format(v.Zone), ValidTo: p.To().Format(v.Zone)})
	}
	return listed
}
