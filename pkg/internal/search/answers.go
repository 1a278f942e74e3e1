package search

import (
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// answers is the kinds of answer that a text has, or that a question asks for.
type answers uint8

const (
	aTime answers = 1 << iota
	anAmount
)

// The question words of the main languages, with _ for a space. Those of a script with spaces start a word.
var (
	askingWhen = cues(`_when_ _what_year _which_year _what_date _what_day _wann_ _welchem_jahr _quand_ _quelle_année
		_cuándo_ _qué_año _quando_ _wanneer_ _когда_ _каком_году _πότε_ _ποια_χρονιά _ποιο_έτος _ne_zaman _hangi_yıl
		_khi_nào _năm_nào _متى_ _أي_عام _أي_سنة _कब_ _किस_वर्ष _किस_साल 什么时候 何时 哪一年 哪年 いつ 언제 เมื่อใด เมื่อไ ปีใด ปีไหน`)
	askingHowMuch = cues(`_how_many_ _how_much_ _how_old_ _what_percent _wie_viel _wieviel _wie_alt_ _wie_hoch_ _combien_
		_cuánt _quanti_ _quante_ _quanto _hoeveel_ _сколько_ _процент _πόσ _kaç _bao_nhiêu _كم_ _कितन 多少 几 いくら 얼마 몇 กี่ เท่าไ เท่าใด`)
)

func cues(list string) []string {
	all := strings.Fields(list)
	for i, phrase := range all {
		all[i] = strings.ReplaceAll(phrase, "_", " ")
	}
	return all
}

var questionMarks = strings.NewReplacer("?", " ", "¿", " ", "؟", " ", ",", " ")

// askedFor returns the kind of answer that a query's question word asks for, if any.
func askedFor(query string) answers {
	query = " " + questionMarks.Replace(strings.ToLower(query)) + " "
	switch {
	case containsAny(query, askingHowMuch):
		return anAmount
	case containsAny(query, askingWhen):
		return aTime
	}
	return 0
}

func containsAny(text string, parts []string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// answersIn returns the kinds of answer that a token can be.
func answersIn(token analysis.Token) answers {
	switch {
	case token.InDate || isYear(token):
		return aTime
	case token.Kind == analysis.Number || token.Kind == analysis.Quantity:
		return anAmount
	}
	switch token.Text {
	case "yesterday", "today", "tomorrow", "ago", "week", "weekend", "month", "year", "recently",
		"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday":
		return aTime
	case "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve", "twenty", "hundred":
		return anAmount
	}
	return 0
}
