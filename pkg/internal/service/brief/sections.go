package brief

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// section describes one section of a brief.
type section struct {
	name, heading string
	// defaultType is the memory type that its hits omit.
	defaultType string
	hits        func(*BriefResult) *service.Hits
	// compare orders its memories in the result.
	compare func(a, b *item) int
}

var (
	pinned       = &section{"pinned", "Pinned", "", func(r *BriefResult) *service.Hits { return &r.Pinned }, byWeight}
	needsReview  = &section{"needs_review", "Needs review", "", func(r *BriefResult) *service.Hits { return &r.NeedsReview }, byConflict}
	parties      = &section{"parties", "Parties", "", func(r *BriefResult) *service.Hits { return &r.Parties }, byOldest}
	due          = &section{"due", "Overdue, or due within 30 days", "commitment", func(r *BriefResult) *service.Hits { return &r.Due }, bySoonestDue}
	instructions = &section{"instructions", "Standing rules", "instruction", func(r *BriefResult) *service.Hits { return &r.Instructions }, byWeight}
	relevant     = &section{"relevant", "Relevant", "", func(r *BriefResult) *service.Hits { return &r.Relevant }, byRankThenNewest}
	decisions    = &section{"decisions", "Decisions", "decision", func(r *BriefResult) *service.Hits { return &r.Decisions }, byRankThenNewest}
	open         = &section{"open", "Open", "commitment", func(r *BriefResult) *service.Hits { return &r.Open }, bySoonestDue}
	facts        = &section{"facts", "Facts", "", func(r *BriefResult) *service.Hits { return &r.Facts }, byWeight}
	changed      = &section{"changed", "Changed lately", "", func(r *BriefResult) *service.Hits { return &r.Changed }, byRankThenNewest}

	// sections is in descending order of priority.
	sections = []*section{pinned, due, instructions, needsReview, parties, relevant, decisions, open, facts, changed}
)

// category is a class of memories within a section. Each has a reserved share of the budget, so that no class excludes another.
type category struct {
	section *section
	// urgent categories are filled before any other exceeds its reserved share.
	urgent bool
	// compare orders its items by selection priority.
	compare func(a, b *item) int
}

var (
	pins                = &category{pinned, true, byWeight}
	staleMemories       = &category{needsReview, false, byRankThenNewest}
	partyMemories       = &category{parties, false, byOldest}
	dueSoon             = &category{due, true, bySoonestDue}
	overdue             = &category{due, true, byLatestDue}
	instructionMemories = &category{instructions, true, byWeight}
	focusMatches        = &category{relevant, false, byRankThenNewest}
	decisionMemories    = &category{decisions, false, byRankThenNewest}
	openTasks           = &category{open, false, bySoonestDue}
	currentFacts        = &category{facts, false, byWeight}
	changes             = &category{changed, false, byRankThenNewest}
	preferences         = &category{instructions, false, byWeight}
	longOverdue         = &category{due, false, byLatestDue}
	// conflicts has both sides of each open conflict, and earlierInSeries all but the latest memory of each series.
	conflicts       = &category{needsReview, false, byConflict}
	earlierInSeries = &category{facts, false, bySeriesDate}

	categories = []*category{
		pins, dueSoon, overdue, instructionMemories, conflicts, staleMemories, partyMemories, focusMatches, decisionMemories, openTasks, currentFacts, changes, preferences,
		longOverdue, earlierInSeries,
	}
)

// item is a candidate memory for a brief.
type item struct {
	view *view.View
	at   view.ReadTime
	// index is the version that determines its category, and last is its last version.
	index, last int32
	// rank is its 1-based position among the focus matches, or 0.
	rank          int32
	weight        float32
	due, recorded memory.Instant
	// conflict is equal for the two sides of an open conflict, and series is the version's entry in search.Index.Series.
	conflict string
	series   search.Series
	// hits is set by tryAdd, or earlier if the view will be unlocked by then.
	hits service.Hits
}

// byRankThenNewest orders by focus rank, and then newest first.
func byRankThenNewest(a, b *item) int {
	if a.rank != b.rank {
		return cmp.Compare(uint32(a.rank-1), uint32(b.rank-1)) // rank 0 wraps around and sorts last
	}
	if a.recorded != b.recorded {
		return cmp.Compare(b.recorded, a.recorded)
	}
	return cmp.Or(strings.Compare(a.view.Agent, b.view.Agent), cmp.Compare(b.index, a.index))
}

func thenNewest(order int, a, b *item) int {
	if order != 0 {
		return order
	}
	return byRankThenNewest(a, b)
}

func byOldest(a, b *item) int     { return thenNewest(cmp.Compare(a.recorded, b.recorded), a, b) }
func bySoonestDue(a, b *item) int { return thenNewest(cmp.Compare(a.due, b.due), a, b) }
func byLatestDue(a, b *item) int  { return thenNewest(cmp.Compare(b.due, a.due), a, b) }

func byWeight(a, b *item) int {
	if a.weight == earlierInSeriesWeight && b.weight == earlierInSeriesWeight {
		return bySeriesDate(a, b)
	}
	return thenNewest(cmp.Compare(b.weight, a.weight), a, b)
}

// earlierInSeriesWeight is below every result of computeWeight, so that a section lists these memories last.
const earlierInSeriesWeight = -2

func byConflict(a, b *item) int   { return thenNewest(strings.Compare(b.conflict, a.conflict), a, b) }
func bySeriesDate(a, b *item) int { return thenNewest(cmp.Compare(b.series.Day, a.series.Day), a, b) }

// computeWeight ranks instructions, facts and relationships above other types and done tasks below, and then by confidence.
func computeWeight(version *view.Version, confidence float64) float32 {
	weight := float32(confidence)
	switch {
	case version.Done:
		return weight - 1
	case version.Type == "instruction", version.Type == "fact", version.Type == "relationship":
		return weight + 1
	}
	return weight
}

// builder holds the state of one brief while it is built.
type builder struct {
	reader                                   string
	since, longOverdueBefore, today, horizon memory.Instant
	// mayGrow is true if the request has no max_chars.
	mayGrow, isCrossWorkspace bool
	staleVersions             service.StaleVersions
	conflicts                 map[ledger.Ref][]string
	closed                    planner.Workspaces
	items                     map[*category][]*item
}

func (b *builder) add(to *category, it *item, index int) {
	version := it.view.Version(index)
	confidence := it.view.Version(it.view.SharedSource(index, it.at)).Confidence
	it.index, it.weight, it.due, it.recorded = int32(index), computeWeight(version, confidence), b.dateDue(version), version.Recorded
	if to == conflicts {
		it.conflict = max(version.ID, slices.Max(b.conflictsOf(it.view, index)))
	}
	if to == changes {
		it.recorded = it.view.Recorded(int(it.last))
	}
	if b.items == nil {
		b.items = map[*category][]*item{}
	}
	b.items[to] = append(b.items[to], it)
}

// dateDue returns when version is due or, for an event of today or later, when it takes place. Otherwise it returns Forever.
func (b *builder) dateDue(version *view.Version) memory.Instant {
	if version.DueAt == memory.NotDue && version.IsEvent() && version.ValidFrom >= b.today && version.ValidFrom != version.Recorded {
		return version.ValidFrom
	}
	return version.Due()
}

func (b *builder) conflictsOf(v *view.View, index int) []string {
	if len(b.conflicts) == 0 {
		return nil
	}
	return b.conflicts[ledger.Ref{Agent: v.Agent, Seq: v.Version(index).Seq}]
}

// currentAndUpcoming appends the memory's current and upcoming versions to indexes, in order.
func (it *item) currentAndUpcoming(indexes []int) []int {
	for i := int(it.last); i >= 0; i = int(it.view.Version(i).Previous) {
		if it.view.IsCurrentOrUpcoming(i, it.at) {
			indexes = append(indexes, i)
		}
		if it.view.Version(i).ValidFrom <= it.at.Now { // it supersedes all earlier versions
			break
		}
	}
	slices.Reverse(indexes)
	return indexes
}

func ruleCategory(version *view.Version) *category {
	switch {
	case version.Done:
		return nil
	case version.Type == "instruction":
		return instructionMemories
	case version.Type == "preference":
		return preferences
	}
	return nil
}

// addOutOfScope adds the pinned memories of v, an agent outside the brief's scope, and its instructions and preferences
// if withRules is set.
func (b *builder) addOutOfScope(v *view.View, at view.ReadTime, withRules bool) {
	for last := range v.LatestVersionIndexes() {
		it := &item{view: v, at: at, last: int32(last)}
		indexes := it.currentAndUpcoming(nil)
		if indexes == nil {
			continue
		}
		to := ruleCategory(v.Version(indexes[0]))
		if v.Version(last).Pinned {
			to = pins
		} else if to == nil || !withRules {
			continue
		}
		b.add(to, it, indexes[0])
		it.hits = b.toHits(it, to.section)
	}
}

// categorizeAgent adds each memory of x to the first category that applies. best has the focus matches.
func (b *builder) categorizeAgent(x *search.Index, at view.ReadTime, best []search.Hit) {
	v, series := x.View, x.Series()
	ranks := map[string]int32{}
	for n, hit := range slices.Backward(best) {
		if hit.View == v {
			ranks[service.VersionOf(hit).ID] = int32(n + 1)
		}
	}
	for last := range v.LatestVersionIndexes() {
		b.categorize(&item{view: v, at: at, last: int32(last), rank: ranks[v.Version(last).ID], series: series[last]})
	}
}

func (b *builder) categorize(it *item) {
	if to, index := b.findCategory(it); to != nil {
		b.add(to, it, index)
	}
}

// findCategory returns the category of it and the version that determines it, or nil if the memory is not current, upcoming or
// recently ended.
func (b *builder) findCategory(it *item) (*category, int) {
	v, last := it.view, int(it.last)
	isRecent := v.IsVisible(last) && v.Recorded(last) >= b.since
	indexes := it.currentAndUpcoming(make([]int, 0, 4))
	if len(indexes) == 0 {
		// An upcoming retraction would look like a fact that starts on its end date.
		if isRecent && v.Status(last, it.at) != view.Upcoming {
			return changes, last
		}
		return nil, 0
	}
	isPinned := v.Version(last).Pinned
	if isPinned && !b.isCrossWorkspace { // across workspaces, a deadline takes precedence
		return pins, indexes[0]
	}
	for _, i := range indexes {
		if to := b.dueCategory(v.Version(i), it.at.Now); to != nil {
			return to, i
		}
	}
	i := indexes[0]
	switch version := v.Version(i); {
	case isPinned:
		return pins, i
	case b.conflictsOf(v, i) != nil:
		return conflicts, i
	case ruleCategory(version) != nil:
		return ruleCategory(version), i
	case b.staleVersions.Lookup(v, i) != nil:
		return staleMemories, i
	case version.Party != nil:
		return partyMemories, i
	case version.IsTask() && !version.Done, b.dateDue(version) != memory.Forever && !version.Done:
		return openTasks, i
	case version.Type == "decision":
		return decisionMemories, i
	case it.rank > 0:
		return focusMatches, i
	case isRecent:
		return changes, i
	}
	return currentFacts, i
}

func (b *builder) dueCategory(version *view.Version, now memory.Instant) *category {
	switch deadline := b.dateDue(version); {
	case version.Done, deadline > b.horizon:
		return nil
	case deadline >= now, version.DueAt == memory.NotDue:
		return dueSoon
	case deadline >= b.longOverdueBefore:
		return overdue
	}
	return longOverdue
}

// limitFocusMatches recategorizes the matches beyond maxFocusHits as if there were no focus, so that a focus hides no recent change.
func (b *builder) limitFocusMatches() {
	hits := b.items[focusMatches]
	if len(hits) <= maxFocusHits {
		return
	}
	slices.SortFunc(hits, byRankThenNewest)
	b.items[focusMatches] = hits[:maxFocusHits]
	for _, it := range hits[maxFocusHits:] {
		it.rank = 0
		b.categorize(it)
	}
}

// keepLatestOfSeries moves all but the latest memory of each series to earlierInSeries, so that the latest is shown first.
func (b *builder) keepLatestOfSeries() {
	type seriesID struct {
		workspace memory.Scope
		key       uint32
	}
	idOf := func(it *item) seriesID { return seriesID{memory.Scope(it.view.Agent).WorkspaceOrSelf(), it.series.Key} }
	isMember := func(it *item) bool { return it.series.Key != 0 && it.view.IsCurrent(int(it.index), it.at) }
	latestDay := map[seriesID]int32{}
	for _, l := range []*category{focusMatches, currentFacts, changes} {
		for _, it := range b.items[l] {
			if !isMember(it) {
				continue
			}
			if day, ok := latestDay[idOf(it)]; !ok || it.series.Day > day {
				latestDay[idOf(it)] = it.series.Day
			}
		}
	}
	for _, l := range []*category{currentFacts, changes} {
		if len(latestDay) == 0 {
			break
		}
		b.items[l] = slices.DeleteFunc(b.items[l], func(it *item) bool {
			isEarlier := isMember(it) && it.series.Day < latestDay[idOf(it)]
			if isEarlier {
				it.weight = earlierInSeriesWeight
				b.items[earlierInSeries] = append(b.items[earlierInSeries], it)
			}
			return isEarlier
		})
	}
}

// validUntil returns the last instant at which version i is valid: its valid_to, or just before a later version starts.
func (it *item) validUntil(i int) memory.Date {
	end := it.view.Version(i).To()
	for j := it.last; j > int32(i); j = it.view.Version(int(j)).Previous {
		if from := it.view.Version(int(j)).From(); from.At <= end.At {
			end = memory.Date{At: from.At - 1, Offset: from.Offset}
		}
	}
	return end
}

// maxUpcomingShown limits the upcoming versions of one memory in a brief. The last one shown has its end date.
const maxUpcomingShown = 3

// toHits returns the current and upcoming versions of it. It omits the section's default type and the reader's own name.
func (b *builder) toHits(it *item, sec *section) (hits service.Hits) {
	shown := it.currentAndUpcoming(nil)
	shown = shown[:min(len(shown), 1+maxUpcomingShown)]
	if !slices.Contains(shown, int(it.index)) {
		shown = append(shown, int(it.index))
	}
	for _, i := range shown {
		hit := service.NewHit(search.Hit{View: it.view, Version: i}, it.at)
		hit.Format = service.BriefFormat
		if it.view.IsCurrentOrUpcoming(i, it.at) {
			hit.Metadata.ValidTo = it.validUntil(i).Format(it.view.Zone)
		}
		hit.Principal = service.ZeroIfDefault(hit.Principal, b.reader)
		hit.Metadata.MemoryType = service.ZeroIfDefault(hit.Metadata.MemoryType, sec.defaultType)
		hit.NeedsReview, hit.ConflictsWith = b.staleVersions.Lookup(it.view, i), b.conflictsOf(it.view, i)
		hit.KeepsCreatedAt = write.FindRelativeDay(hit.Content) != ""
		hits = append(hits, hit)
	}
	return hits
}
