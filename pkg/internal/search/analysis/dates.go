package analysis

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Date is a day or a month that a text names. Its Year or its Day is 0 if the text leaves it out.
type Date struct {
	Year  int
	Month time.Month
	Day   int
}

// Terms returns the index terms of d, which do not depend on its spelling. The most specific is first.
func (d Date) Terms() []string {
	month := fmt.Sprintf("%04d-%02d", d.Year, int(d.Month))
	day := fmt.Sprintf("-%02d", d.Day)
	yearless := "-" + month[4:] + day
	switch {
	case d.Day == 0:
		return []string{month}
	case d.Year == 0:
		return []string{yearless}
	}
	return []string{month + day, month, yearless}
}

func (d Date) isValid() bool {
	const leapYear = 2000
	year := d.Year
	if year == 0 {
		year = leapYear
	}
	day := max(d.Day, 1)
	return year >= 1000 && d.Month >= 1 && d.Month <= 12 && time.Date(year, d.Month, day, 0, 0, 0, 0, time.UTC).Day() == day
}

var months = sync.OnceValue(func() map[string]time.Month {
	table := map[string]time.Month{}
	for n, names := range []string{
		"january jan januar jänner janvier enero gennaio janeiro januari stycznia января январь ocak ιανουαρίου يناير जनवरी",
		"february feb februar février febrero febbraio fevereiro februari lutego февраля февраль şubat φεβρουαρίου فبراير फरवरी",
		"march mar märz maerz mars marzo março maart marca марта март mart μαρτίου مارس मार्च",
		"april apr avril abril aprile kwietnia апреля апрель nisan απριλίου أبريل अप्रैल",
		"may mai mayo maggio maio mei maj maja мая май mayıs μαΐου مايو मई",
		"june jun juni juin junio giugno junho czerwca июня июнь haziran ιουνίου يونيو जून",
		"july jul juli juillet julio luglio julho lipca июля июль temmuz ιουλίου يوليو जुलाई",
		"august aug août agosto augustus augusti sierpnia августа август ağustos αυγούστου أغسطس अगस्त",
		"september sep sept septembre septiembre settembre setembro września сентября сентябрь eylül σεπτεμβρίου سبتمبر सितंबर",
		"october oct oktober okt octobre octubre ottobre outubro października октября октябрь ekim οκτωβρίου أكتوبر अक्टूबर",
		"november nov novembre noviembre novembro listopada ноября ноябрь kasım νοεμβρίου نوفمبر नवंबर",
		"december dec dezember dez décembre diciembre dicembre dezembro grudnia декабря декабрь aralık δεκεμβρίου ديسمبر दिसंबर",
	} {
		for name := range strings.FieldsSeq(names) {
			table[foldCase(name)] = time.Month(n + 1)
		}
	}
	return table
})

// dateFillers are words that may occur between the parts of a date, as in the 5th of March or 5 de marzo de 2026.
var dateFillers = parseWordSet("st nd rd th er o of de del the")

// findDates sets t.Dates, and marks the segments that belong to a date.
func (t *Text) findDates() {
	for i := range t.segments {
		if p := &t.segments[i]; p.class == digits && !p.inDate {
			_ = t.parseDottedDate(i) || t.parseNumericDate(i) || t.parseCJKDate(i) || t.parseMonthNameDate(i)
		}
	}
}

// parseDottedDate parses 5.3.2026, 2026.03.05 and 05.03.26.
func (t *Text) parseDottedDate(i int) bool {
	text := t.segments[i].text
	if strings.Count(text, ".") != 2 {
		return false
	}
	parts := [3]string(strings.Split(text, "."))
	isPadded := len(parts[0]) == 2 && len(parts[1]) == 2
	if isPadded && (parts[0][0] == '0' || parts[1][0] == '0' || t.Languages.IsNonEnglish()) { // not rule 10.12.14
		parts[2] = expandYear(parts[2])
	}
	return t.addNumericDate(parts, true, i, i)
}

// expandYear maps a two-digit year to the range 1969 to 2068, as POSIX does.
func expandYear(year string) string {
	switch {
	case len(year) != 2:
		return year
	case year >= "69":
		return "19" + year
	}
	return "20" + year
}

// parseNumericDate parses 2026-03-05, 5/3/2026, 5/3/26 and 5. 3. 2026.
func (t *Text) parseNumericDate(i int) bool {
	gap := t.separatorAfter(i)
	if i+2 >= len(t.segments) || gap != t.separatorAfter(i+1) || gap != "-" && gap != "/" && gap != ". " {
		return false
	}
	isPartOfCode := t.segments[i].separator == "-" && i > 0
	parts := [3]string{t.segments[i].text, t.segments[i+1].text, t.segments[i+2].text}
	unit, _ := t.parseUnitAt(i + 3)
	isPartOfList := t.segments[i].separator == "/" || t.separatorAfter(i+2) == "/" || unit != "" // 5/10/20 mg
	if gap == "/" && len(parts[0]) <= 2 && !isPartOfList {
		parts[2] = expandYear(parts[2])
	}
	return !isPartOfCode && t.addNumericDate(parts, gap == ". " || t.Languages.IsNonEnglish(), i, i+2)
}

// addNumericDate adds both interpretations of a date such as 5/3/2026, unless dayFirst is set.
func (t *Text) addNumericDate(parts [3]string, dayFirst bool, first, last int) bool {
	if year := parseYear(parts[0]); year != 0 && parseDay(parts[2]) != 0 {
		return t.addDate(Date{year, time.Month(parseDay(parts[1])), parseDay(parts[2])}, first, last)
	}
	a, b, year := parseDay(parts[0]), parseDay(parts[1]), parseYear(parts[2])
	if a == 0 || b == 0 || year == 0 {
		return false
	}
	found := t.addDate(Date{year, time.Month(b), a}, first, last)
	if found && (dayFirst || a == b) {
		return true
	}
	return t.addDate(Date{year, time.Month(a), b}, first, last) || found
}

// parseCJKDate parses 2026年3月5日 and 2026년 3월 5일.
func (t *Text) parseCJKDate(first int) bool {
	next := first
	parseField := func(read func(string) int, marks ...string) int {
		for _, mark := range marks {
			if next+1 < len(t.segments) && strings.HasPrefix(t.segments[next+1].text, mark) && read(t.segments[next].text) != 0 {
				next += 2
				return read(t.segments[next-2].text)
			}
		}
		return 0
	}
	year := parseField(parseYear, "年", "년")
	month := parseField(parseDay, "月", "월")
	day := parseField(parseDay, "日", "号", "일")
	return year+day > 0 && month > 0 && t.addDate(Date{year, time.Month(month), day}, first, next-2)
}

// parseMonthNameDate parses a date with a month name whose first number is segment i: 5 March 2026, March 5th, March 2026.
func (t *Text) parseMonthNameDate(i int) bool {
	day, last := parseDay(t.segments[i].text), i
	after, before := t.findAdjacentDatePart(i, 1), t.findAdjacentDatePart(i, -1)
	first, month := before, t.monthAt(before)
	if day != 0 && t.monthAt(after) != 0 && (month == 0 || t.segments[before].inDate) {
		first, last, month = i, after, t.monthAt(after)
	}
	if month == 0 {
		return false
	}
	if year := parseYear(t.segments[i].text); year != 0 {
		return t.addDate(Date{Year: year, Month: month}, first, last)
	}
	date := Date{Month: month, Day: day}
	if next := t.findAdjacentDatePart(last, 1); next >= 0 {
		year := t.segments[next].text
		if last > i && t.segments[last].separator == "-" && t.segments[next].separator == "-" { // 05-Mar-26
			year = expandYear(year)
		}
		if parseYear(year) != 0 {
			date.Year, last = parseYear(year), next
		}
	}
	isVerb := date.Year == 0 && (t.segments[first].text == "may" || t.segments[last].text == "may") // clause 5 may apply
	return day != 0 && !isVerb && t.addDate(date, first, last)
}

// findAdjacentDatePart returns the index of the next possible part of a date in the direction step, or -1.
func (t *Text) findAdjacentDatePart(from, step int) int {
	for i := from + step; 0 <= i && i < len(t.segments); i += step {
		gap := t.segments[max(i, i-step)].separator
		if len(gap) > 2 || strings.Trim(gap, " ,./-") != "" {
			break
		}
		if !dateFillers[t.segments[i].folded] {
			return i
		}
	}
	return -1
}

func (t *Text) monthAt(i int) time.Month {
	if i < 0 {
		return 0
	}
	return months()[t.segments[i].folded]
}

func (t *Text) addDate(d Date, first, last int) bool {
	if !d.isValid() {
		return false
	}
	t.Dates = append(t.Dates, d)
	for i := first; i <= last; i++ {
		t.segments[i].inDate = true
	}
	return true
}

func parseYear(text string) int { return parseNumberInRange(text, len(text) == 4, 1000, 2999) }
func parseDay(text string) int  { return parseNumberInRange(text, len(text) <= 2, 1, 31) }

func parseNumberInRange(text string, hasValidLength bool, low, high int) int {
	if !hasValidLength || !isInteger(text) {
		return 0
	}
	n, _ := strconv.Atoi(text)
	if n < low || n > high {
		return 0
	}
	return n
}
