package write_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

var modelSeedCount = flag.Int("model-seeds", 40, "the number of random histories to compare with the day-by-day model")

// dayCount is the size of the model. Day 0 represents all earlier dates, and the last day for all later ones.
const dayCount = 30

func formatDay(day int) string { return dayStart(day).Format(time.DateOnly) }

func dayStart(day int) time.Time { return time.Date(2026, 2, day, 0, 0, 0, 0, time.UTC) }

// dayModel is the naive model of one memory: the content that is true on each day, or "", and the memory's one tag.
type dayModel struct {
	content [dayCount]string
	tag     string
}

func (m *dayModel) fill(first, last int, content string) {
	for day := first; day <= last; day++ {
		m.content[day] = content
	}
}

func (m *dayModel) startsPeriod(day int) bool {
	return m.content[day] != "" && (day == 0 || m.content[day] != m.content[day-1])
}

// nextStart returns the first day after day on which a period starts, or dayCount.
func (m *dayModel) nextStart(day int) int {
	for day++; day < dayCount && !m.startsPeriod(day); {
		day++
	}
	return day
}

// bounds returns the first and last day of the period that contains day.
func (m *dayModel) bounds(day int) (first, last int) {
	for first = day; !m.startsPeriod(first); {
		first--
	}
	for last = day; last+1 < dayCount && m.content[last+1] == m.content[day]; {
		last++
	}
	return first, last
}

func (m *dayModel) isTrueAfter(day int) bool {
	return slices.ContainsFunc(m.content[day+1:], func(content string) bool { return content != "" })
}

// setPortion makes content true from first to last, where 0 means that no end is given. It reports false if the product
// must reject the change.
func (m *dayModel) setPortion(content string, first, last int, laterPeriods string) bool {
	hasLater := m.nextStart(first) < dayCount || last > 0 && m.isTrueAfter(last)
	if hasLater && laterPeriods == "" {
		return false
	}
	if last == 0 && content != "" && m.content[first] != "" {
		if _, end := m.bounds(first); end+1 < dayCount && m.content[end+1] == "" {
			return false
		}
	}
	if last == 0 {
		last = dayCount - 1
		if laterPeriods == "keep" {
			last = m.nextStart(first) - 1
		}
	}
	if laterPeriods == "replace" {
		m.fill(first, dayCount-1, "")
	}
	m.fill(first, last, content)
	return true
}

func (m *dayModel) replaceContent(old, corrected string) {
	for day := range m.content {
		if m.content[day] == old {
			m.content[day] = corrected
		}
	}
}

// randomHistory makes one write a day to one memory, in the product and in the model.
type randomHistory struct {
	*servicetest.Harness
	random              *rand.Rand
	contributor, bot    *servicetest.Harness
	id                  string
	today, contentCount int
	model               dayModel
	// known has the model at the end of each day, and byVersion after the write of each version.
	known     map[int]dayModel
	byVersion map[int]dayModel
	imported  map[string]bool
	// operations counts the operations that changed something, by name.
	operations map[string]int
}

const firstWriteDay, lastWriteDay = 6, 22

func (h *randomHistory) nextDay() {
	h.known[h.today] = h.model
	h.today++
	*h.Now = dayStart(h.today)
}

func (h *randomHistory) newContent() string {
	h.contentCount++
	return fmt.Sprint("value ", h.contentCount)
}

func (h *randomHistory) history() recall.HistoryResult {
	result, _ := servicetest.Call[recall.HistoryResult](h.Harness, "history", obj{"memory_id": h.id})
	return result
}

// recordVersions assigns the model to the versions that the last write added.
func (h *randomHistory) recordVersions(operation string) {
	count := len(h.history().Versions)
	if count > len(h.byVersion) {
		h.operations[operation]++
	}
	for number := len(h.byVersion) + 1; number <= count; number++ {
		h.byVersion[number] = h.model
	}
}

// call runs an operation as writer or, if that is nil, directly or through an approved proposal. The model must be updated already.
func (h *randomHistory) call(writer *servicetest.Harness, name string, arguments obj, isAccepted bool) {
	h.Helper()
	if writer == nil {
		writer = []*servicetest.Harness{h.Harness, h.contributor}[h.random.IntN(2)]
	}
	maps.Copy(arguments, obj{"agent_id": jdoe, "memory_id": h.id, "reason": "test"})
	written, err := api.Invoke[write.UpdateResult](h.Context(), writer.Client(), name, arguments)
	if (err == nil) != isAccepted {
		h.Fatalf("day %d: %s %v: error = %v, expected to be accepted: %v\nmodel: %q", h.today, name, arguments, err, isAccepted, h.model.content)
	}
	if written.Proposal != "" {
		_, err = h.CallOperation("review", obj{"id": written.Proposal, "verdict": "approve", "reason": "test"})
		h.RequireNoError(err)
		name = "approval"
	}
	h.Logf("day %d: %s %v: %v", h.today, name, arguments, err)
	h.recordVersions(name)
}

func (h *randomHistory) changePortion(writer *servicetest.Harness, content string) {
	first, last, laterPeriods := h.today, 0, []string{"", "keep", "keep", "replace"}[h.random.IntN(4)]
	arguments := obj{"content": content, "later_periods": laterPeriods}
	if content == "" {
		arguments["retract"] = true
	}
	if h.random.IntN(4) > 0 {
		first = 1 + h.random.IntN(dayCount-4)
		arguments["valid_from"] = formatDay(first)
	}
	if h.random.IntN(2) == 0 {
		last = first + h.random.IntN(min(8, dayCount-2-first))
		arguments["valid_to"] = formatDay(last)
	}
	h.call(writer, "update_memory", arguments, h.model.setPortion(content, first, last, laterPeriods))
}

// pickPeriod returns a day on which something is true, and the version that states it.
func (h *randomHistory) pickPeriod() (day, version int, ok bool) {
	day = h.random.IntN(dayCount)
	if h.model.content[day] == "" {
		return 0, 0, false
	}
	return day, h.CallTool("recall_current", obj{"query": "*", "valid_at": formatDay(day)}).Results[0].Version, true
}

func (h *randomHistory) correct(writer *servicetest.Harness) {
	day, version, ok := h.pickPeriod()
	if !ok {
		return
	}
	first, last := h.model.bounds(day)
	content := h.newContent()
	arguments := obj{"content": content, "provenance": "corrected", "version": version}
	isUnsplit := !slices.Contains(h.model.content[:first], h.model.content[day]) && !slices.Contains(h.model.content[last+1:], h.model.content[day])
	if !isUnsplit {
		return // a version may state several periods of a split statement; TestApply covers that
	}
	h.model.replaceContent(h.model.content[day], content)
	if start := first + h.random.IntN(5) - 2; first > 2 && start <= min(last, dayCount-2) && h.model.nextStart(start-1) >= first {
		arguments["valid_from"] = formatDay(start)
		h.model.fill(first, start-1, h.model.content[first-1])
		h.model.fill(start, last, content)
	}
	h.call(writer, "update_memory", arguments, true)
}

// correctDefault corrects the current period, else the next, else the last.
func (h *randomHistory) correctDefault(writer *servicetest.Harness) {
	candidates := slices.Concat(h.model.content[h.today:], h.model.content[:h.today])
	slices.Reverse(candidates[dayCount-h.today:])
	if index := slices.IndexFunc(candidates, func(content string) bool { return content != "" }); index >= 0 {
		content := h.newContent()
		h.model.replaceContent(candidates[index], content)
		h.call(writer, "update_memory", obj{"content": content, "provenance": "corrected"}, true)
	}
}

func (h *randomHistory) amend() {
	if h.model.content[h.today] == "" {
		return
	}
	content := h.newContent()
	version := h.CallTool("recall_current", obj{"query": "*", "valid_at": formatDay(h.today)}).Results[0].Version
	h.call(nil, "amend", obj{"version": version, "content": content}, h.model.setPortion(content, h.today, 0, "keep"))
}

func (h *randomHistory) retractAndReinstate() {
	before := h.model
	h.changePortion(nil, "")
	if h.model == before || !before.isTrueAfter(h.today) {
		return
	}
	h.nextDay()
	h.model = before
	h.call(nil, "reinstate", obj{"expected_version": len(h.byVersion)}, true)
}

func (h *randomHistory) writeAndRollBack() {
	before, since := h.model, formatDay(h.today)
	for range 1 + h.random.IntN(2) {
		[]func(){
			func() { h.changePortion(h.bot, h.newContent()) }, func() { h.changePortion(h.bot, "") }, func() { h.correct(h.bot) },
		}[h.random.IntN(3)]()
		h.nextDay()
	}
	if h.random.IntN(2) == 0 { // another principal's later change is kept
		h.retag()
		before.tag = h.model.tag
		h.nextDay()
	}
	plan, err := api.Preview[rollback.RollbackResult](h.Context(), h.Client(), "rollback", &rollback.RollbackRequest{Principal: "bot", Since: since})
	h.RequireNoError(err)
	_, err = plan.Confirm(h.Context())
	h.RequireNoError(err)
	h.Logf("day %d: rollback since %s", h.today, since)
	h.model = before
	h.recordVersions("rollback")
}

func (h *randomHistory) retag() {
	h.model.tag = fmt.Sprint("tag", h.today)
	h.call(h.Harness, "update_memory", obj{"tags": h.model.tag}, true)
}

// importRow imports the memory's row with new content. It keeps later periods only if one of them was not imported.
func (h *randomHistory) importRow(first int) {
	content, laterPeriods := h.newContent(), "replace"
	for day := first + 1; day < dayCount; day++ {
		if h.model.startsPeriod(day) && !h.imported[h.model.content[day]] {
			laterPeriods = "keep"
		}
	}
	last := first + h.random.IntN(dayCount-2-first)
	h.imported[content] = true
	h.model.setPortion(content, first, last, laterPeriods)
	row := importer.Row{UpdatedAt: formatDay(h.today), Draft: memory.Draft{
		ExternalID: "row-0001-of-the-source", Content: content, ValidFrom: formatDay(first), ValidTo: formatDay(last),
	}}
	h.ImportRows(1, func(int) importer.Row { return row })
	h.Logf("day %d: import %q from %s to %s", h.today, content, row.ValidFrom, row.ValidTo)
	h.recordVersions("import")
}

func (h *randomHistory) step() {
	switch roll := h.random.IntN(20); {
	case roll < 6:
		h.changePortion(nil, h.newContent())
	case roll < 7:
		h.changePortion(nil, "")
	case roll < 9:
		h.correct(nil)
	case roll < 10:
		h.correctDefault(nil)
	case roll < 12:
		h.amend()
	case roll < 14:
		h.retractAndReinstate()
	case roll < 16:
		h.writeAndRollBack()
	case roll < 17:
		h.retag()
	case roll < 18:
		number := 1 + h.random.IntN(len(h.byVersion))
		h.model = h.byVersion[number]
		h.call(nil, "update_memory", obj{"restore_version": number}, true)
	default:
		h.importRow(1 + h.random.IntN(dayCount-4))
	}
}

// readModel returns the product's content for each day, as recorded by the end of knownDay.
func readModel(w *servicetest.Harness, knownDay int) (actual dayModel) {
	for day := range dayCount {
		hits := w.CallTool("recall_as_of", obj{"query": "*", "as_of_date": formatDay(knownDay), "valid_at": formatDay(day)}).Results
		for _, hit := range hits {
			actual.content[day] += hit.Content
			if tag := strings.Join(hit.Metadata.Tags, " "); actual.tag != tag && actual.tag != "" {
				actual.tag = "differs between periods"
			} else {
				actual.tag = tag
			}
		}
	}
	return actual
}

func TestPeriods_MatchDayByDayModelOnBothClocks(t *testing.T) {
	operations := map[string]int{}
	for seed := range uint64(*modelSeedCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := servicetest.New(t)
			w.Service.NoReceipts = true
			h := &randomHistory{
				Harness: w, random: rand.New(rand.NewPCG(seed, 31)), today: firstWriteDay - 1,
				contributor: w.WithKey(access.KeyRequest{Name: "contributor", Role: "contributor"}),
				bot:         w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"}),
				known:       map[int]dayModel{}, byVersion: map[int]dayModel{}, imported: map[string]bool{}, operations: operations,
			}
			*w.Now = dayStart(h.today)
			h.id = w.Remember("value 0", obj{"external_id": "row-0001-of-the-source", "tags": "tag0"})
			h.model, h.imported["value 0"] = dayModel{tag: "tag0"}, true
			h.model.fill(0, dayCount-1, "value 0")
			h.recordVersions("remember")
			for h.nextDay(); h.today <= lastWriteDay; h.nextDay() {
				h.step()
			}
			coldInstance := w.NewInstance()
			coldInstance.Service.NoReceipts = true
			for _, knownDay := range slices.Sorted(maps.Keys(h.known)) {
				expected := h.known[knownDay]
				if !expected.isTrueAfter(-1) {
					expected.tag = ""
				}
				if diff := cmp.Diff(expected, readModel(coldInstance, knownDay), cmp.AllowUnexported(dayModel{})); diff != "" {
					t.Fatalf("as known on day %d (-model +product):\n%s", knownDay, diff)
				}
			}
			w.ExpectValidStore()
		})
	}
	for _, name := range []string{"update_memory", "amend", "reinstate", "approval", "rollback", "import"} {
		if operations[name] == 0 && !t.Failed() {
			t.Errorf("no history has a successful %s", name)
		}
	}
}
