package names

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFind_MatchesAbbreviationsInitialismsAndNicknames(t *testing.T) {
	for _, test := range []struct {
		name, text string
		// expectedQuote is "" if there must be no match of the whole name.
		expectedQuote string
	}{
		{"Halden Manufacturing", "We sued Halden Mfg. in May.", "Halden Mfg"},
		{"Halden Mfg.", "We sued Halden Manufacturing in May.", "Halden Manufacturing"},
		{"Okafor Bros", "We act for Okafor Brothers.", "Okafor Brothers"},
		{"Univ. of Leeds", "She left the University of Leeds.", "University of Leeds"},
		{"University of Leeds", "She left the Univ. of Leeds.", "Univ. of Leeds"},
		{"IHM", "We act for the Institute of Hospital Management in this.", "Institute of Hospital Management"},
		{"ihm", "The Institute of Hospital Management Ltd wrote.", "Institute of Hospital Management"},
		{"Institute of Hospital Management", "We act for IHM.", "IHM"},
		{"Institute of Hospital Management", "We act for I.H.M. here.", "I.H.M"},
		{"Institute of Hospital Management", "Sag es ihm. Ihm ist kalt.", ""},
		{"William Gates", "We act for Bill Gates.", "Bill Gates"},
		{"Peggy Okafor", "We act for Margaret Okafor.", "Margaret Okafor"},
		{"Bob Lee", "We act for Lee, Robert.", "Lee, Robert"},
		{"William Gates", "We act for Bob Gates.", ""},
		{"IHM", "It has merit, in his mind.", ""},
		{"IHM", "We met Ida Hart Moss Lee.", ""},
	} {
		t.Run(test.name+" in "+test.text, func(t *testing.T) {
			text, quote := Tokenize(test.text), ""
			if match := Parse(test.name).Find(text); match.Grade >= Similar {
				quote = text.MatchedText(match)
			}
			if quote != test.expectedQuote {
				t.Errorf("matched %q, expected %q", quote, test.expectedQuote)
			}
		})
	}
}

func TestMatcher_AgreesWithFind(t *testing.T) {
	var all []*Name
	var texts []string
	for name, byKind := range findCases {
		all = append(all, Parse(name))
		for _, some := range byKind {
			texts = append(texts, some...)
		}
	}
	for _, c := range comparisons {
		all, texts = append(all, Parse(c.a), Parse(c.b)), append(texts, c.a, c.b)
	}
	matcher := NewMatcher(all)
	for _, written := range texts {
		text, expected := Tokenize(written), map[int]Match{}
		for index, name := range all {
			if match := name.Find(text); match.Grade >= Loose {
				expected[index] = match
			}
		}
		if diff := cmp.Diff(expected, maps.Collect(matcher.Find(t.Context(), text)), cmp.AllowUnexported(Match{})); diff != "" {
			t.Errorf("%q (-Find +Matcher):\n%s", written, diff)
		}
	}
}
