package search

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// Series places a version in a series: memories whose content differs only in numbers and dates, such as monthly lab results.
type Series struct {
	// Key is equal for the members of one series. It is 0 for a version that has no date, and so belongs to none.
	Key uint32
	// Day is the version's date, in days since 1970: its valid_from, or else the latest date in its content.
	Day int32
}

// calendarWords has the English names of months and weekdays, their abbreviations, and the suffixes of ordinals.
// A month maps to true.
var calendarWords = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{"st": false, "nd": false, "rd": false, "th": false, "sept": true}
	for n := range 12 {
		month, weekday := strings.ToLower(time.Month(n+1).String()), strings.ToLower(time.Weekday(n%7).String())
		names[month], names[month[:3]], names[weekday] = true, true, false
	}
	return names
})

const secondsPerDay = 24 * 60 * 60

// seriesOf returns the zero Series for a deadline, since the next deadline matters more than the latest.
func seriesOf(f *memory.Fields) Series {
	if f.DueAt != memory.NotDue || !strings.ContainsAny(f.Content, "0123456789") {
		return Series{}
	}
	key, mayHaveDate := hashOf(strings.Join(f.Party.Texts(), "\n")), hasNumericDate(f.Content)
	for word := range strings.FieldsFuncSeq(maskNumbers(f.Content), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if isMonth, isCalendarWord := calendarWords()[word]; isCalendarWord {
			mayHaveDate = mayHaveDate || isMonth
		} else {
			key = key*31 + hashOf(word)
		}
	}
	date := f.ValidFrom.Time()
	if date.IsZero() && mayHaveDate { // tokenizing costs more than all the rest
		for _, d := range datesWithYear(f.Content) {
			if d.After(date) {
				date = d
			}
		}
	}
	if date.IsZero() {
		return Series{}
	}
	return Series{Key: max(key, 1), Day: int32(date.Unix() / secondsPerDay)}
}

// numberMask replaces each digit of a number.
const numberMask = '\x00'

// maskNumbers returns text in lower case, with numberMask for each digit that is not part of a name such as HbA1c or B12.
// A name starts with a letter of a script that has case, so a number that touches Chinese text is still a number.
func maskNumbers(text string) string {
	isInWord, isName := false, false
	return strings.Map(func(r rune) rune {
		hasCase := unicode.IsLower(r) || unicode.IsUpper(r)
		if !isInWord {
			isName = hasCase
		}
		isInWord = hasCase || unicode.IsDigit(r)
		if unicode.IsDigit(r) && !isName {
			return numberMask
		}
		return unicode.ToLower(r)
	}, text)
}

// hasNumericDate reports whether text has three numbers joined by one of "-./", as in 2026-03-01.
func hasNumericDate(text string) bool {
	separators := 0
	for i := 1; i+1 < len(text); i++ {
		isDigit := func(offset int) bool { return '0' <= text[i+offset] && text[i+offset] <= '9' }
		if strings.IndexByte("-./", text[i]) >= 0 && isDigit(-1) && isDigit(1) {
			separators++
		} else if !isDigit(0) {
			separators = 0
		}
		if separators == 2 {
			return true
		}
	}
	return false
}

func datesWithYear(text string) (dates []time.Time) {
	for _, d := range analysis.Analyze(text).Dates {
		if d.Year != 0 {
			dates = append(dates, time.Date(d.Year, d.Month, max(d.Day, 1), 0, 0, 0, 0, time.UTC))
		}
	}
	return dates
}

// Series returns the Series of each version, by index. The result must not be modified.
func (x *Index) Series() []Series {
	x.DropErased()
	x.building.Lock()
	defer x.building.Unlock()
	for i := len(x.series); i < x.View.LoadedCount(); i++ {
		x.series = append(x.series, seriesOf(&x.View.Version(i).Fields))
	}
	return x.series
}

// latestFirstInSeries gives the ranks that the members of a series have among hits to its latest members, in order.
// It leaves hits as they are if the query names a number or a date, which may single out one member.
func (r *run) latestFirstInSeries(hits []Hit) []Hit {
	if r.IsListing() || r.periods != nil || r.text.Dates != nil || strings.ContainsRune(maskNumbers(r.Text), numberMask) {
		return hits
	}
	type seriesID struct {
		workspace memory.Scope
		key       uint32
	}
	series, members := make([][]Series, len(r.shards)), map[seriesID][]Hit{}
	for n, s := range r.shards {
		series[n] = s.Series()
	}
	idOf := func(shard, i int) (seriesID, bool) {
		if series[shard][i].Key == 0 || r.shards[shard].marks[i] != holding {
			return seriesID{}, false
		}
		return seriesID{r.shards[shard].workspace(), series[shard][i].Key}, true
	}
	var keys sieve
	for _, hit := range hits {
		if id, isMember := idOf(hit.shard, hit.Version); isMember {
			members[id] = nil
			keys.add(uint64(id.key))
		}
	}
	if len(members) == 0 {
		return hits
	}
	for n, s := range r.shards {
		for i := range series[n] {
			if !keys.has(uint64(series[n][i].Key)) || s.scores[i] == 0 {
				continue
			}
			id, isMember := idOf(n, i)
			if list, isAmongHits := members[id]; isMember && isAmongHits {
				members[id] = append(list, Hit{View: s.View, Version: i, Score: s.scores[i], shard: n})
			}
		}
	}
	for _, list := range members {
		slices.SortFunc(list, func(a, b Hit) int {
			return cmp.Or(cmp.Compare(series[b.shard][b.Version].Day, series[a.shard][a.Version].Day), compareHits(a, b))
		})
	}
	hits = slices.Clone(hits)
	for i := range hits {
		if id, isMember := idOf(hits[i].shard, hits[i].Version); isMember {
			next := members[id][0]
			next.Score = hits[i].Score
			hits[i], members[id] = next, members[id][1:]
		}
	}
	return hits
}
