package search

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// days is what a phrase such as "last week" means.
type days struct {
	first time.Time
	count int
	said  []string // the phrase's terms
}

var (
	steps = map[string]int{
		"last": -1, "previous": -1, "letzte": -1, "letzten": -1, "this": 0, "diese": 0, "diesen": 0, "next": 1, "nachste": 1,
	}
	counts = map[string]int{"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7}
)

// namedDay is a word or a phrase that counts days from today.
type namedDay struct {
	tokens []string
	offset int
}

// namedDays has each under its last token. A _ stands for a space.
var namedDays = sync.OnceValue(func() map[string]namedDay {
	table := map[string]namedDay{}
	for offset, list := range map[int]string{
		-1: `yesterday gestern hier ayer ieri ontem gisteren igår i_går wczoraj včera eilen tegnap dün kemarin hôm_qua вчера вчора
			χθες أمس אתמול 昨天 昨日 きのう 어제 เมื่อวาน`,
		0: `today heute aujourd'hui hoy oggi hoje vandaag idag dzisiaj dziś dnes tänään astăzi bugün hôm_nay сегодня сьогодні
			σήμερα اليوم היום आज 今天 今日 오늘 วันนี้`,
		1: `tomorrow demain domani amanhã imorgon jutro zítra huomenna holnap mâine yarın besok завтра αύριο غدا מחר 明天 明日 내일 พรุ่งนี้`,
	} {
		for phrase := range strings.FieldsSeq(list) {
			day := namedDay{offset: offset}
			for _, token := range analysis.Analyze(strings.ReplaceAll(phrase, "_", " ")).Tokens {
				if token.Kind != analysis.Respelling {
					day.tokens = append(day.tokens, token.Text)
				}
			}
			table[day.tokens[len(day.tokens)-1]] = day
		}
	}
	return table
})

// alsoWords has the named days that are other words in some languages.
var alsoWords = map[string]analysis.Languages{"hier": analysis.German | analysis.Dutch, "dun": analysis.English | analysis.Dutch, "maine": analysis.English}

// dayNamed finds "yesterday" and the like.
func dayNamed(text *analysis.Text, today time.Time) (days, bool) {
	for _, last := range text.Tokens {
		day, ok := namedDays()[last.Text]
		if others := alsoWords[last.Text]; !ok || others != 0 && (last.IsCapitalized || text.Languages&others != 0) {
			continue
		}
		d := days{first: today.AddDate(0, 0, day.offset), count: 1}
		for _, part := range day.tokens {
			if slices.ContainsFunc(text.Tokens, func(t analysis.Token) bool { return t.Text == part }) {
				d.said = append(d.said, analysis.Stem(part))
			}
		}
		if len(d.said) == len(day.tokens) {
			return d, true
		}
	}
	return days{}, false
}

// relativeDays finds the first phrase that counts from today. A week starts on Monday.
func relativeDays(text *analysis.Text, now time.Time) (days, bool) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	if d, ok := dayNamed(text, today); ok {
		return d, true
	}
	tokens := text.Tokens
	word := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return ""
		}
		return tokens[i].Text
	}
	for i := range tokens {
		var d days
		var length int
		step, isStep := steps[word(i)]
		switch {
		case (word(i) == "last" || word(i) == "past") && countOf(word(i+1)) > 0: // the last 3 days
			d, length = shifted(today, word(i+2), -countOf(word(i+1))), 3
			if d.count > 0 {
				d.count = int(today.Sub(d.first)/(24*time.Hour)) + 1
			}
		case isStep && word(i-1) != "the" && word(i+2) != "of": // not the last week of May
			d, length = shifted(today, word(i+1), step), 2
		case word(i+2) == "ago" && countOf(word(i)) > 0:
			d, length = shifted(today, word(i+1), -countOf(word(i))), 3
		}
		if d.count > 0 {
			for _, token := range tokens[i : i+length] {
				d.said = append(d.said, analysis.Stem(token.Text))
			}
			return d, true
		}
	}
	return days{}, false
}

func countOf(word string) int {
	if len(word) == 0 || len(word) > 3 || word[0] > '9' {
		return counts[word]
	}
	n, _ := strconv.Atoi(word)
	return n
}

// shifted returns the day, week, month or year that lies some of them from today, or no days for another word.
func shifted(today time.Time, unit string, by int) days {
	switch strings.TrimSuffix(unit, "s") {
	case "day", "night":
		return days{first: today.AddDate(0, 0, by), count: 1}
	case "week", "woche":
		sinceMonday := (int(today.Weekday()) + 6) % 7
		return days{first: today.AddDate(0, 0, 7*by-sinceMonday), count: 7}
	case "month", "monat":
		first := time.Date(today.Year(), today.Month()+time.Month(by), 1, 0, 0, 0, 0, time.UTC)
		return days{first: first, count: daysIn(first.Year(), first.Month())}
	case "year":
		first := time.Date(today.Year()+by, time.January, 1, 0, 0, 0, 0, time.UTC)
		return days{first: first, count: daysInYear(first.Year())}
	}
	return days{}
}
