package analysis

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestTokens(t *testing.T) {
	for text, expected := range map[string]string{
		"Takes 500 Milligrams":       "takes 500mg 500* milligrams",
		"Die Gebühr: 1.500,00 €":     "die gebuhr gebuehr 1500€ 1500*",
		"£2.5m":                      "2500000£ 2500000* 2.5m",
		"INV-2026-0042":              "inv 2026 0042 inv-2026-0042",
		"on 5th March 2026":          "on 5 march 2026 2026-03-05 2026-03 --03-05",
		"clause 5 may apply":         "clause 5 may apply",
		"the U.K. and IT":            "the uk and IT it",
		"parseHTTPRequest":           "parse http request parsehttprequest",
		"Slack으로":                    "slack 으 로 으로",
		"l'article n'est pas":        "l article n est pas",
		"see 4.1.2 and 1,2,3 \u064e": "see 4.1.2 and 1 2 3",
	} {
		var got []string
		for _, token := range Analyze(text).Tokens {
			got = append(got, token.Text)
		}
		if strings.Join(got, " ") != expected {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAnalyze_DetectsLanguage(t *testing.T) {
	for text, expected := range map[string]string{
		"We refunded it to Pinecrest": "english",
		"The café of Los Angeles":     "english",
		"Ask 田中 about the lease":      "english",
		"war reparations":             "unclear",
		"Müller":                      "unclear",
		"Halden S.A.":                 "unclear",
		"Ahmet'i ara":                 "unclear",
		"Rechnungen":                  "unclear",
		"Die Rechnung ist offen":      "foreign",
		"Wieso in Raten zahlen?":      "foreign",
		"el contrato de la empresa":   "foreign",
		"Sözleşmenin süresi uzatıldı": "foreign",
		"договор":                     "foreign",
		"공지는 Slack으로 보낸다":             "foreign",
	} {
		got := "unclear"
		if languages := Analyze(text).Languages; languages.IsEnglish() {
			got = "english"
		} else if languages.IsNonEnglish() {
			got = "foreign"
		}
		if got != expected {
			t.Errorf("%q is %s", text, got)
		}
	}
}

func expectResults[T any](t *testing.T, of func(string) T, cases map[string]T) {
	t.Helper()
	for text, expected := range cases {
		if diff := cmp.Diff(expected, of(text)); diff != "" {
			t.Errorf("%q (-expected +got):\n%s", text, diff)
		}
	}
}

func TestStems(t *testing.T) {
	expectResults(t, Stem, map[string]string{
		"notices": "notic", "paid": "pay", "children": "child", "договоров": "договор", "والعقود": "عقود", "500mg": "500mg", "IT": "IT",
	})
}

func TestDates(t *testing.T) {
	expectResults(t, func(text string) []Date { return Analyze(text).Dates }, map[string][]Date{
		"on 5th March 2026":          {{2026, time.March, 5}},
		"2026年3月5日":                  {{2026, time.March, 5}},
		"in March 2026":              {{2026, time.March, 0}},
		"by March 5":                 {{0, time.March, 5}},
		"5/3/2026":                   {{2026, time.March, 5}, {2026, time.May, 3}},
		"Die Frist ist der 5/3/2026": {{2026, time.March, 5}},
		"2026-02-30":                 nil,
		"5/10/20 mg":                 nil,
		"clause 5 may apply":         nil,
	})
}

func TestAnalyze_NormalizesQuantities(t *testing.T) {
	first := func(text string) string {
		at := slices.IndexFunc(Analyze(text).Tokens, func(t Token) bool { return t.Kind == Quantity })
		if at < 0 {
			return ""
		}
		return Analyze(text).Tokens[at].Text
	}
	expectResults(t, first, map[string]string{
		"500 milligrams": "500mg", "take .5 mg": "0.5mg", "1½ mg": "1.5mg", "EUR 1.500,00": "1500€", "$2-3 million": "2000000$",
		"a debt of -$500": "-500$", "HK$500": "500hkd", "50万元": "500000¥", "3 per cent": "3%", "a 5G mast": "",
	})
}

func TestSynonyms(t *testing.T) {
	expectResults(t, Synonyms, map[string][]string{
		"1g": {"1000mg", "0.001kg"}, "0.25mg": {"250mcg", "0.00025g"}, "1500ml": {"1.5l"}, "1000mg": {"1000000mcg", "1g"},
		"5pound": {"5£", "5lb"}, "5$": nil, "5": nil,
	})
}

func TestAnalyze_DetectsNegation(t *testing.T) {
	expectResults(t, func(text string) bool { return Analyze(text).Negated }, map[string]bool{
		"She didn't sign": true, "Er hat nicht bezahlt": true, "Il n'a pas signé": true, "客户不同意": true,
		"She signed": false, "Order No. 5 has shipped": false,
	})
}

func TestAnalyze_TokenKinds(t *testing.T) {
	kinds := func(text string) (all []Kind) {
		for _, token := range Analyze(text).Tokens {
			all = append(all, token.Kind)
		}
		return all
	}
	expectResults(t, kinds, map[string][]Kind{
		"the lease": {Function, Word}, "Schedule A": {Word, Label, Alias}, "Müller": {Word, Respelling},
		"B-12": {Word, Number, Compound, Respelling}, "PaymentGateway": {Fragment, Fragment, Word},
	})
}
