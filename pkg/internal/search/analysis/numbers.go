package analysis

import (
	"slices"
	"strings"
)

// AnyUnit is the suffix of the alias that matches a quantity without its unit: 500* for 500mg.
const AnyUnit = "*"

// Amount returns the number of a Quantity.
func Amount(quantity string) string {
	return quantity[:strings.LastIndexAny(quantity, "0123456789")+1]
}

// metricUnits lists the units of mass and of volume. Each is 1,000 times the previous one.
var metricUnits = [][]string{{"ng", "mcg", "mg", "g", "kg"}, {"ml", "l"}}

// Synonyms returns the quantities that may mean the same as one: 1 g is 1000 mg, and pounds are money or weight.
func Synonyms(quantity string) (synonyms []string) {
	amount := Amount(quantity)
	unit := quantity[len(amount):]
	for _, unitScale := range metricUnits {
		at := slices.Index(unitScale, unit)
		for _, step := range [...]int{-1, 1} {
			if to := at + step; at >= 0 && 0 <= to && to < len(unitScale) {
				synonyms = append(synonyms, shiftDecimal(amount, -3*step)+unitScale[to])
			}
		}
	}
	switch unit {
	case "£", "lb":
		return []string{amount + "pound"}
	case "pound":
		return []string{amount + "£", amount + "lb"}
	}
	return synonyms
}

// readNumber tokenizes the number at segment i with its scale and unit, and returns the index of the next segment. A quantity
// is one token, so that 500 mg matches neither 50 mg nor 500 mcg.
func (t *Text) readNumber(i int) int {
	p := &t.segments[i]
	if t.isDenominator(i) {
		t.addToken(p, "/"+p.text, Number)
		return i + 1
	}
	if next := t.readFraction(i); next > i {
		return next
	}
	written, next := t.joinDigitGroups(i)
	unit := t.currencyBefore(i)
	zeros := 0
	if !p.inDate {
		zeros, next = t.parseScaleAt(next, unit != "")
	}
	hasScale := zeros > 0
	if unit != "" && !hasScale {
		zeros = t.getRangeScale(i)
	}
	unitAt := next
	if unit == "" && !p.inDate {
		unit, next = t.parseUnitAt(next)
	}
	if next == i+1 && t.separatorAfter(i) == "" && t.segments[next].class == letters && unit == "" {
		return t.readCode(i)
	}
	value, ok := t.parseDecimal(written, unit, zeros > 0)
	switch {
	case !ok && strings.Contains(written, ",") && !strings.Contains(written, "."): // a list: 1,2,3
		for item := range strings.SplitSeq(written, ",") {
			t.addToken(p, item, Number)
		}
		return i + 1
	case ok:
		value = shiftDecimal(value, zeros)
	default:
		value = written
	}
	if t.isNegative(i, unit) {
		t.addNegative(p, value, unit)
		return t.readAfterUnit("-"+value+unit, unitAt, next)
	}
	if unit == "" {
		t.addToken(p, value, Number)
	} else {
		t.addToken(p, value+unit, Quantity)
	}
	// A query may be too short to disambiguate 1.500 or 2.50, so the original spelling is indexed too.
	asWritten := zeros == 0 && value != written && strings.Count(written, ".") == 1 && !strings.Contains(written, ",")
	if asWritten {
		t.addOverlay(written+unit, Respelling)
	}
	if unit != "" {
		t.addOverlay(value+AnyUnit, Alias)
	}
	if unit != "" && asWritten {
		t.addOverlay(written+AnyUnit, Alias)
	}
	if hasScale && t.separatorAfter(i) == "" {
		t.addOverlay(written+t.segments[i+1].folded, Alias) // 2m finds £2m
	}
	return t.readAfterUnit(value+unit, unitAt, next)
}

// isNegative reports whether a minus sign precedes the number at segment i or its currency. A dash that starts a line, is part
// of a range or precedes a dose is not a minus sign.
func (t *Text) isNegative(i int, unit string) bool {
	if t.segments[i].inDate || unit != "" && unit != "%" && unit != "bps" && !isCurrency(unit) {
		return false
	}
	if t.segments[i].separator == "" && i > 0 && t.isCurrencyOfNext(i-1) {
		i--
	}
	gap := t.segments[i].separator
	if strings.HasSuffix(gap, "−") && (i == 0 || gap != "−") {
		return true
	}
	before, hasDash := strings.CutSuffix(gap, "-")
	if !hasDash || before == "" {
		return hasDash && i == 0
	}
	endsRange := i > 0 && before == " " && t.segments[i-1].class != letters && !t.segments[i-1].inDate
	return !endsRange && !strings.Contains(before, "\n") && strings.ContainsAny(before[len(before)-1:], " (=")
}

// addNegative adds tokens that distinguish -$500 from $500. A query for the digits alone matches both.
func (t *Text) addNegative(p *segment, value, unit string) {
	if unit == "" {
		t.addToken(p, "-"+value, Number)
	} else {
		t.addToken(p, "-"+value+unit, Quantity)
		t.addOverlay("-"+value+AnyUnit, Alias)
	}
	t.addOverlay(value+AnyUnit, Alias)
}

// readAfterUnit adds the unit in the segments from parseUnitAt to next as an alias of quantity. It also reads the denominator of a
// rate, such as /kg, and returns the index of the next segment.
func (t *Text) readAfterUnit(quantity string, unitAt, next int) int {
	if next == unitAt {
		return next
	}
	if t.segments[unitAt].class != sign {
		t.addOverlay(t.segments[unitAt].folded, Alias)
	}
	perAt := next
	if t.isAdjacent(next) && t.segments[next].folded == "per" && t.isAdjacent(next+1) {
		perAt++
	} else if t.separatorAfter(next-1) != "/" {
		return next
	}
	per, ok := units()[t.segments[perAt].folded]
	if !ok {
		return next
	}
	t.addOverlay(quantity+"/"+per, Compound)
	t.addOverlay(t.segments[perAt].folded, Alias)
	return perAt + 1
}

// readFraction tokenizes 1/2 mg, ½ mg and 1½ mg as decimal quantities, so that they do not match 1 mg. It returns the index of
// the next segment, or i if there is no fraction.
func (t *Text) readFraction(i int) int {
	p, gap := &t.segments[i], t.separatorAfter(i)
	numeratorAt, whole := i, "0"
	if (gap == "^" || gap == " ") && len(p.text) <= 2 && isInteger(p.text) {
		numeratorAt, whole = i+1, p.text
	}
	bar := t.separatorAfter(numeratorAt)
	if bar != "/" && bar != "⁄" || p.separator == "/" || p.inDate {
		return i
	}
	decimals, ok := fractions[t.segments[numeratorAt].text+"/"+t.segments[numeratorAt+1].text]
	unitAt := numeratorAt + 2
	unit, next := t.parseUnitAt(unitAt)
	if !ok || unit == "" {
		return i
	}
	value := whole + "." + decimals
	t.addToken(p, value+unit, Quantity)
	t.addOverlay(value+AnyUnit, Alias)
	return t.readAfterUnit(value+unit, unitAt, next)
}

// fractions maps a fraction to its decimal digits. Any other pair, such as 5/10 mg, is two doses in one tablet.
var fractions = map[string]string{
	"1/2": "5", "1/3": "33", "2/3": "67", "1/4": "25", "3/4": "75", "1/5": "2",
	"1/8": "125", "3/8": "375", "5/8": "625", "7/8": "875", "1/10": "1",
}

// readCode tokenizes digits that letters follow without a space, such as 221B or 5th.
func (t *Text) readCode(i int) int {
	p, suffix := &t.segments[i], t.segments[i+1].folded
	if p.inDate {
		t.addToken(p, p.text, Number)
		return i + 2
	}
	t.addToken(p, p.text+suffix, Word)
	if len(suffix) >= 4 && IsAlphabetic(suffix) { // a word with its space left out: 30days
		t.addOverlay(p.text, Alias)
		t.addOverlay(suffix, Alias)
	}
	return i + 2
}

// isDenominator reports whether segment i is the denominator of a fraction such as 1/2.
func (t *Text) isDenominator(i int) bool {
	p := &t.segments[i]
	isAfterSlash := i > 0 && (p.separator == "/" || p.separator == "⁄")
	return isAfterSlash && !p.inDate && len(p.text) == 1 && len(t.segments[i-1].text) == 1 && t.segments[i-1].class == digits
}

// joinDigitGroups joins space-separated groups such as 1 500 000 unless they may be separate numbers. It also returns the index
// of the next segment.
func (t *Text) joinDigitGroups(i int) (string, int) {
	written, next := t.segments[i].text, i+1
	if len(written) > 3 || !isInteger(written) || t.segments[i].inDate {
		return written, next
	}
	for ; next < len(t.segments) && isInteger(strings.ReplaceAll(written, "'", "")); next++ {
		p := &t.segments[next]
		group, _, hasFraction := strings.Cut(p.text, ",")
		if p.separator != " " || p.class != digits || len(group) != 3 || !isInteger(group) || hasFraction && len(p.text) > 6 {
			break
		}
		unit, _ := t.parseUnitAt(next + 1)
		isPlain := group[0] == '0' || hasFraction || isCurrency(unit) || t.isGroup(next+1) || next > i+1
		if !isPlain && !t.Languages.usesDecimalComma() {
			break
		}
		written += "'" + p.text
	}
	return written, next
}

func (t *Text) isGroup(i int) bool {
	return i < len(t.segments) && t.segments[i].separator == " " && len(t.segments[i].text) == 3 && isInteger(t.segments[i].text)
}

func isInteger(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// parseDecimal returns written with a decimal point and no other separator. It fails for a non-number such as 4.1.2, and if a
// separator is ambiguous, as in 1.500.
func (t *Text) parseDecimal(written, unit string, scaled bool) (string, bool) {
	last := strings.LastIndexAny(written, ".,'")
	if last < 0 {
		return written, true
	}
	head, mark, tail := written[:last], written[last:last+1], written[last+1:]
	isFraction := mark != "'" && !strings.Contains(head, mark)
	if isFraction && isInteger(head) && len(head) <= 3 && head[0] != '0' && len(tail) == 3 {
		switch {
		case mark == "," && unit == "%" && !t.Languages.IsEnglish():
			// Thousands of per cent are rarer than three decimals.
		case mark == ",":
			isFraction = t.Languages.usesDecimalComma() && tail != "000" && !isCurrency(unit)
		case t.Languages.usesDecimalComma() || unit == "€" && !scaled:
			isFraction = false
		case !t.Languages.IsEnglish():
			return "", false
		}
	}
	if !isFraction {
		return removeGroupSeparators(written)
	}
	whole, ok := removeGroupSeparators(head)
	// Clause 4.10 is not clause 4.1, but £4.10 is £4.1.
	isAmount := unit != "" || scaled || whole != head || mark == ","
	if trimmed := strings.TrimRight(tail, "0"); isAmount || trimmed == "" {
		tail = trimmed
	}
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+tail, "."), ok
}

// removeGroupSeparators removes thousands separators, including those of Indian grouping such as 1,50,000.
func removeGroupSeparators(written string) (string, bool) {
	at := strings.IndexAny(written, ".,'")
	if at < 0 {
		return written, true
	}
	mark := written[at : at+1]
	groups := strings.Split(written, mark)
	for n, group := range groups {
		isLakh := mark == "," && len(group) == 2 && n < len(groups)-1
		if !isInteger(group) || len(group) > 3 || n > 0 && len(group) < 3 && !isLakh {
			return "", false
		}
	}
	return strings.Join(groups, ""), true
}

// shiftDecimal multiplies value by 10 to the power of zeros, without rounding.
func shiftDecimal(value string, zeros int) string {
	if zeros == 0 {
		return value
	}
	whole, fraction, _ := strings.Cut(value, ".")
	if zeros < 0 {
		whole = strings.Repeat("0", -zeros) + whole
		point := len(whole) + zeros
		whole, fraction, zeros = whole[:point], strings.TrimRight(whole[point:]+fraction, "0"), 0
	}
	fraction += strings.Repeat("0", max(0, zeros-len(fraction)))
	whole = strings.TrimLeft(whole+fraction[:zeros], "0")
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+fraction[zeros:], ".")
}

// IsMeasure reports a compound like 60-day.
func IsMeasure(word string) bool {
	number, unit, _ := strings.Cut(word, "-")
	return strings.Trim(number, "0123456789") == "" && len(unit) >= 3 && IsAlphabetic(unit)
}
