package search

import (
	"slices"
	"strconv"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// Period is a stretch of time that a query names.
type Period struct {
	Start, End memory.Instant
	// RecordedBy is the last instant at which what happened then is taken to have been recorded.
	RecordedBy memory.Instant
}

// reportingLag allows for an event being recorded some days after it happened.
const reportingLag = 7 * 24 * time.Hour

const maxPeriods = 4

// readDates finds the periods that the query names, by a date or as "last week".
func (r *run) readDates() {
	r.periods = nil
	for _, date := range r.text.Dates {
		if date.Year == 0 || len(r.periods) == maxPeriods {
			continue
		}
		span := dateparse.Days(date.Year, date.Month, date.Day, 1, r.Zone)
		if date.Day == 0 {
			span = dateparse.Days(date.Year, date.Month, 1, daysIn(date.Year, date.Month), r.Zone)
		}
		r.addPeriod(span, reportingLag)
	}
	if year, ok := yearNamed(r.text.Tokens); ok {
		r.addPeriod(dateparse.Days(year, time.January, 1, daysInYear(year), r.Zone), 0)
	}
	now := min(r.Now, r.Known)
	if now == memory.Forever || now == memory.Always {
		return
	}
	if month, ok := monthNamed(r.text.Tokens); ok && r.periods == nil {
		today := now.Time().In(r.Zone)
		for year := today.Year(); len(r.periods) < maxPeriods; year-- {
			r.addPeriod(dateparse.Days(year, month, 1, daysIn(year, month), r.Zone), 0)
		}
	}
	if days, ok := relativeDays(r.text, now.Time().In(r.Zone)); ok {
		r.askFor(days)
	}
}

func (r *run) addPeriod(span dateparse.Span, lag time.Duration) {
	r.periods = append(r.periods, Period{
		Start:      memory.At(span.Start, memory.Always),
		End:        memory.At(span.End, memory.Forever),
		RecordedBy: memory.At(span.End.Add(lag), memory.Forever),
	})
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func daysInYear(year int) int {
	return time.Date(year, time.December, 31, 0, 0, 0, 0, time.UTC).YearDay()
}

// yearNamed finds the year of "in 2025". Without such a word before it, it may be any number.
func yearNamed(tokens []analysis.Token) (int, bool) {
	for i := 1; i < len(tokens); i++ {
		if isYear(tokens[i]) && !tokens[i].InDate && slices.Contains([]string{"in", "during", "en", "nel", "em", "в"}, tokens[i-1].Text) {
			year, err := strconv.Atoi(tokens[i].Text)
			return year, err == nil
		}
	}
	return 0, false
}

// monthNamed finds the month of "in March", which may be that of any recent year.
func monthNamed(tokens []analysis.Token) (time.Month, bool) {
	for i := 1; i < len(tokens); i++ {
		if !slices.Contains([]string{"in", "during", "last"}, tokens[i-1].Text) {
			continue
		}
		if date, err := time.Parse("January", tokens[i].Text); err == nil {
			return date.Month(), true
		}
	}
	return 0, false
}

// askFor searches for what was recorded on some days or names one of them, in place of the words that meant them.
func (r *run) askFor(d days) {
	year, month, day := d.first.Date()
	r.addPeriod(dateparse.Days(year, month, day, d.count, r.Zone), 0)
	r.onlyWhen = true
	for n := range r.terms {
		t := &r.terms[n]
		if slices.Contains(d.said, t.stem) {
			t.weight, t.isSpelt = hintWeight, false
			for i := range t.forms {
				t.forms[i].support = faint
			}
		} else if t.forms[0].support != faint && !asksForNews[t.stem] {
			r.onlyWhen = false
		}
	}
	const longest = 31
	if d.count > longest {
		return
	}
	var named term
	for n := range d.count {
		year, month, day := d.first.AddDate(0, 0, n).Date()
		stem := analysis.Date{Year: year, Month: month, Day: day}.Terms()[0]
		if n == 0 {
			named = plainTerm(stem, firm)
		} else {
			named.alsoAs(stem, 1, firm)
		}
	}
	r.add(named, false)
}

// asksForNews has the words that name no subject in "what happened yesterday?".
var asksForNews = analysis.NewTermSet(`happen event occur timeline new news anything everything say tell talk discuss note record remember memory
	learn change update work decide agree store save show list summary summarize summarise done passiert pasó passé`)

// eventShare is how much of the weight for a date an event gets if it has none of the query's words.
const eventShare = 0.1

// scoreDates raises the matches that were recorded in a period that the query names. If it
// names nothing else, every candidate from then is a match. An event of that period always is.
func (r *run) scoreDates(s *shard) {
	for _, p := range r.periods {
		for i, score := range s.scores {
			if s.marks[i] == excluded {
				continue
			}
			stub := s.View.VersionTimes(i)
			// An update starts when it is recorded, unless its writer gave it a date.
			isEvent := p.Start <= stub.From && stub.From <= p.End && stub.From != stub.Recorded
			wasRecorded := p.Start <= stub.Recorded && stub.Recorded <= p.RecordedBy
			switch {
			case (isEvent || wasRecorded) && (score > 0 || r.onlyWhen):
				s.scores[i] += r.Date
			case isEvent:
				s.scores[i] = eventShare * r.Date
			}
		}
	}
}
