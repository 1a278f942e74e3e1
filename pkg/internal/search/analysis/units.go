package analysis

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// units maps each way to write a unit or a currency to one of them, the first in its group.
var units = sync.OnceValue(func() map[string]string {
	table := map[string]string{}
	for group := range strings.FieldsSeq(`
		mg,mgs,milligram,milligrams,milligramm,milligrammes,miligramos,мг,ملغ,مجم,毫克
		mcg,μg,ug,microgram,micrograms,mikrogramm,microgrammes,microgramos,мкг,微克 ng
		g,gm,gram,grams,gramm,grammes,gramos,г,غرام,克 kg,kgs,kilo,kilos,kilogram,kilograms,kilogramm,кг,كغ,千克,公斤
		lb,lbs pound,pounds oz ml,millilitre,millilitres,milliliter,milliliters,мл,مل,毫升 dl l,litre,litres,liter,liters,л
		iu,ie,ui,units,einheiten,unites,unidades,ме,ед mmol meq mmhg bpm kcal mm,мм cm,см km,км kb mb gb tb kw kwh bps,bp
		%,percent,pct,prozent
		$,usd,dollar,dollars,dolares,美元 €,eur,euro,euros,евро,欧元 £,gbp,英镑 ¥,jpy,yen,円,日元,元 ₩,원,krw
		₹,inr,rupees ₽,rub,руб,рублей chf aed cad aud nzd hkd sgd cny,rmb sek nok dkk pln,zl czk huf zar brl mxn qar`) {
		forms := strings.Split(group, ",")
		for _, form := range forms {
			table[form] = forms[0]
		}
	}
	return table
})

var currencyCodes = parseWordSet("usd eur gbp jpy inr rub krw chf aed cad aud nzd hkd sgd cny rmb sek nok dkk pln czk huf zar brl mxn qar")

// dollars maps the prefix of a dollar sign to its currency, as in HK$.
var dollars = map[string]string{
	"us": "$", "c": "cad", "ca": "cad", "a": "aud", "au": "aud", "nz": "nzd", "hk": "hkd", "s": "sgd", "r": "brl", "mx": "mxn",
}

// dollarAt returns the currency of HK$500 if segment i is its letters.
func (t *Text) dollarAt(i int) string {
	if i < 0 || !t.segments[i].isCapitalized || t.separatorAfter(i) != "" || t.segments[i+1].text != "$" || !t.isCurrencyOfNext(i+1) {
		return ""
	}
	return dollars[t.segments[i].folded]
}

func isCurrency(unit string) bool {
	first, _ := utf8.DecodeRuneInString(unit)
	return IsCurrencySign(first) || currencyCodes[unit]
}

// IsCurrencySign reports whether r is one such as $ or €.
func IsCurrencySign(r rune) bool { return unicode.Is(unicode.Sc, r) }

// scales maps a word to its power of ten. Billion is English only, because it is larger in other languages.
var scales = map[string]int{
	"thousand": 3, "tausend": 3, "тыс": 3, "lakh": 5, "lakhs": 5, "crore": 7,
	"million": 6, "millions": 6, "millionen": 6, "millon": 6, "millones": 6, "milioni": 6, "milhoes": 6, "miljoen": 6,
	"milyon": 6, "mio": 6, "mn": 6, "mln": 6, "млн": 6,
	"billion": 9, "bn": 9, "mrd": 9, "milliarde": 9, "milliarden": 9, "milliard": 9, "milliards": 9, "milyar": 9, "млрд": 9,
	"trillion": 12,
	"万":        4, "萬": 4, "만": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "억": 8, "万亿": 12,
}

// measurePrefixLength returns the length in bytes of the scale or unit at the start of a run of unspaced text, or 0.
func measurePrefixLength(run string) int {
	const character = 3 // bytes, in all of these scripts
	for _, size := range [...]int{2 * character, character} {
		if size <= len(run) && (scales[run[:size]] > 0 || units()[run[:size]] != "") {
			return size
		}
	}
	return 0
}

// getRangeScale returns the power of ten that the amount at segment i inherits from the end of its range, as in $2-3 million.
func (t *Text) getRangeScale(i int) int {
	end := i + 1
	if t.isAdjacent(end) && t.segments[end].folded == "to" {
		end++
	} else if gap := strings.TrimSpace(t.separatorAfter(i)); gap != "-" && gap != "–" {
		return 0
	}
	if end < len(t.segments) && t.segments[end].class == sign {
		end++
	}
	if end >= len(t.segments) || t.segments[end].class != digits {
		return 0
	}
	low, lowErr := strconv.ParseFloat(t.segments[i].text, 64)
	high, highErr := strconv.ParseFloat(t.segments[end].text, 64)
	if lowErr != nil || highErr != nil || low >= high { // $500 to $2 million
		return 0
	}
	zeros, _ := t.parseScaleAt(end+1, true)
	return zeros
}

// moneyScales are scales only beside a currency: 2m is also two metres.
var moneyScales = map[string]int{"k": 3, "m": 6, "mm": 6, "b": 9, "tn": 12}

// isAdjacent reports whether at most one space separates segment i from the previous one.
func (t *Text) isAdjacent(i int) bool {
	return i < len(t.segments) && (t.segments[i].separator == "" || t.segments[i].separator == " ")
}

// parseScaleAt returns the power of ten of the scale at segment i, or 0, and the index of the next segment.
func (t *Text) parseScaleAt(i int, isMoney bool) (zeros, next int) {
	isHyphenated := isMoney && t.separatorAfter(i-1) == "-" && scales[t.segments[i].folded] > 0 // a $2-million loan
	if !t.isAdjacent(i) && !isHyphenated {
		return 0, i
	}
	p := &t.segments[i]
	after, _ := t.parseUnitAt(i + 1)
	zeros = scales[p.folded]
	if zeros == 0 && (isMoney || isCurrency(after) || p.text == "k" && p.separator == "") {
		zeros = moneyScales[p.folded]
	}
	if zeros == 0 {
		return 0, i
	}
	return zeros, i + 1
}

// parseUnitAt returns the unit at segment i, or "", and the index of the next segment.
func (t *Text) parseUnitAt(i int) (unit string, next int) {
	if i >= len(t.segments) {
		return "", i
	}
	p := &t.segments[i]
	afterAbbreviation := p.separator == ". " && scales[t.segments[i-1].folded] > 0 && len(t.segments[i-1].folded) <= 3 // 2 Mio. €
	switch {
	case !t.isAdjacent(i) && p.separator != "-" && !afterAbbreviation, t.isCurrencyOfNext(i) && p.separator != "":
		return "", i
	case p.class == sign:
		return p.text, i + 1
	case p.folded == "per" && t.isAdjacent(i+1) && t.segments[i+1].folded == "cent":
		return "%", i + 2
	case p.text == "G" || p.separator == "-" && len(p.text) == 1: // 5G, or 5583-L
		return "", i
	}
	if unit, ok := units()[p.folded]; ok {
		return unit, i + 1
	}
	return "", i
}

// isCurrencyOfNext reports the $ of $500, and the EUR of EUR 500.
func (t *Text) isCurrencyOfNext(i int) bool {
	p := &t.segments[i]
	if !t.isAdjacent(i+1) || t.segments[i+1].class != digits || p.text == "%" {
		return false
	}
	if p.class == sign && t.segments[i+1].separator == "" {
		return true
	}
	afterAmount := i > 0 && t.segments[i-1].class == digits && t.isAdjacent(i) && !t.segments[i-1].inDate
	return (p.class == sign || currencyCodes[p.folded]) && (!afterAmount || t.Languages.IsEnglish() && p.class != sign)
}

func (t *Text) currencyBefore(i int) string {
	if i == 0 || !t.isCurrencyOfNext(i-1) {
		return ""
	}
	p := &t.segments[i-1]
	if p.class == sign {
		return cmp.Or(t.dollarAt(i-2), p.text)
	}
	return units()[p.folded]
}
