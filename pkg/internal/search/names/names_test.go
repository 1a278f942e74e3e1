package names

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// findCases lists, for each name, texts and the grades that Find must return. "near" is any grade between none and same.
var findCases = map[string]map[string][]string{
	"Jane Roe": {
		"same": {
			"JANE\n ROE called.", "Roe, Jane has diabetes", "roe, jane has diabetes",
			"ROE Jane, born 1980", "ROE^JANE^A", "Patient Roe, Jane DOB 1980",
			"Jane A. Roe", "jane a. roe", "Jane A B Roe", "Jane **Roe**",
			"_Jane_ `Roe`", "Jane <b>Roe</b>", "Jane&nbsp;Roe", "Jane Roe's file",
			"jane.roe@example.com", "janeroe84@example.com", "dms://4711/Roe_Jane.pdf",
			"Letter-Jane-Roe.pdf", "Jane%20Roe.pdf", "client:jane-roe",
			"JaneRoe", "the Jane Roe-owned flat", "请联系Jane Roe女士",
		},
		"near": {
			"Ms Roe called.", "mr roe called", "Jane called.", "J. Roe",
			"jroe@example.com", "Jane Rowe", "Jayne Roe", "Jane Alice Roe", "Tom Roe",
			"Mary-Jane Roe", "Jane Roe-Hart", "Maryjane Roebuck",
			"Ask Jane. Roe is away.", "Jane v. Roe", "Tom Roe, Jane Smith and Bo", "- Jane\n- Roe",
		},
		"none": {"Jane Smith called.", "The heroes ate salmon roe.", "In June we row.", ""},
	},
	"Ann Lee": {
		"same": {"Lee, Ann: allergic", "Ann M. Lee moved"},
		"near": {"Joann Leeds", "Hermann Leewald"},
		"none": {"Plan and let be."},
	},
	"Roe, Jane":       {"same": {"Jane Roe", "Roe, Jane", "Jane A. Roe"}},
	"Dr. Jane A. Roe": {"same": {"Jane Roe", "Roe, Jane A.", "Jane A Roe"}, "near": {"Jane B. Roe", "Roe, Jane B."}},
	"Maria Gil Lopez": {"same": {"Maria G. Lopez", "GIL LOPEZ, Maria"}, "near": {"Maria Lopez", "Maria Ruiz Lopez"}},
	"Jürgen Müller": {
		"same": {"Juergen Mueller", "Jurgen Muller", "MÜLLER, Ju\u0308rgen"},
		"near": {"Herr Mueller", "Jürgen Müllers Akte"},
	},
	"Mueller":            {"same": {"Frau Müller"}, "near": {"Frau Muller"}},
	"Sean O'Neil":        {"same": {"Sean O’Neil", "Sean ONeil", "sean_oneil.pdf"}, "near": {"Sean O'Neill"}},
	"Will Grant":         {"near": {"Called will grantt today."}, "none": {"The court will generally grant it."}},
	"Global Finance":     {"none": {"It is financed by us.", "Sold globally."}},
	"dr.roe@example.com": {"none": {"roe@example.com"}},
	"Li Na":              {"near": {"Lina called."}},
	"Mark Price":         {"near": {"The price mark is Mark's."}},
	"田中太郎":               {"same": {"田中 太郎 様に連絡する。", "昨日田中太郎さんが"}, "near": {"田中さんに連絡する。"}, "none": {"中田さん"}},
	"田中 太郎":              {"same": {"田中太郎様", "太郎 田中"}},
	"김철수":                {"same": {"김철수님께"}},
	"Vladimir Petrov":    {"near": {"Звонил Владимир Петров."}},
	"Acme Widgets Ltd": {
		"same": {"ACME WIDGETS LIMITED", "Acme Widgets, Ltd."},
		"near": {"Acme Widgets GmbH", "We act for Acme."},
		"none": {"Other Ltd"},
	},
	"Orion Fund II": {
		"same": {"Orion Fund II, L.P."},
		"near": {"Orion Fund 2"},
		"none": {"Orion Fund III", "Orion Fund I"},
	},
	"Halden Manufacturing": {"same": {"HALDEN MANUFACTURING"}, "near": {"Halden Mfg. sued."}},
	"Fund II":              {"none": {"Fund III", "the Fund"}},
	"breach notice":        {"same": {"The Breach Notice came."}, "none": {"Give notice."}},
	"vitamin D level":      {"near": {"her vitamin level"}},
	"roe@example.com": {
		"same": {"<ROE@example.com>.", "mailto:roe@example.com"},
		"near": {"jane.roe@example.com", "roe@example.com.au"},
	},
	"4111 1111": {
		"same": {"41111111", "4111-1111 2026", "card_4111_1111.pdf", "MRN41111111"},
		"near": {"9411111119"},
		"none": {"4111 1112"},
	},
	"555-123-4567": {"same": {"+1 (555) 123 4567"}},
	"AB123":        {"same": {"ref ab123.", "AB-123"}, "near": {"AB1234", "AB123X"}, "none": {"AB124"}},
	"C++":          {"same": {"likes C++."}},
}

func TestFind_DistinguishesSameFromNearMatches(t *testing.T) {
	kinds := map[Grade]string{None: "none", Partial: "near", Loose: "near", Similar: "near", Same: "same"}
	for name, byKind := range findCases {
		for expected, texts := range byKind {
			for _, text := range texts {
				n, read := Parse(name), Tokenize(text)
				if m := n.Find(read); kinds[m.Grade] != expected || n.OccursIn(read) != (expected == "same") {
					t.Errorf("%q in %q: got %v at %q, expected %s", name, text, m.Grade, read.MatchedText(m), expected)
				}
			}
		}
	}
}

var comparisons = []struct {
	a, b string
	want Grade
}{
	{"Mr. José Núñez", "NUNEZ, Jose", Same},
	{"Globex L.L.C.", "Globex Limited Liability Company", Same},
	{"Muhammad Alrashid", "Mohammed Al-Rashid", Similar},
	{"Abdulrahman Yousef", "Abd al-Rahman Yusuf", Similar},
	{"Aleksandr Shevchenko", "Александр Шевченко", Similar},
	{"Wang Xiaoming", "王小明", Similar},
	{"Mahmoud Darwish", "محمود درويش", Similar},
	{"Katherine Whitfield", "Kathrine Whitfeild", Similar},
	{"J. Whitfield", "Jane Whitfield", Similar},
	{"Globex", "Globex Corp", Similar},
	{"Orion Fund 2", "Orion Fund II", Similar},
	{"Halden Manufacturing", "Halden Mfg.", Similar},
	{"General Manufacturing", "Gen. Mfg. Co.", Similar},
	{"Okafor Brothers", "Okafor Bros", Similar},
	{"University of Leeds", "Univ. of Leeds", Similar},
	{"Kestrel International Management", "Kestrel Intl. Mgmt.", Similar},
	{"Northern Savings Association", "Northern Sav. Assn", Similar},
	{"Institute of Hospital Management", "IHM", Similar},
	{"The Institute of Hospital Management", "I.H.M.", Similar},
	{"British Broadcasting Corporation", "BBC", Similar},
	{"International Business Machines Corp", "IBM Ltd", Similar},
	{"Department of Justice", "DOJ", Similar},
	{"Institute of Hospital Management", "IHN", None},
	{"Halden Manufacturing", "Brandt Mfg.", None},
	{"Jane Roe", "JR", None},
	{"Maria Isabel Ortega", "Maria Isabel Brandt", Loose},
	{"Orion Capital Fund II L.P.", "Orion Capital Fund III L.P.", None},
	{"Orion Fund A", "Orion Fund B", None},
	{"Orion Trust 2006-2", "Orion Trust 2007-2", None},
	{"Globex Trading Ltd", "Initech Trading Ltd", None},
	{"Jane Roe", "Jane Smith", None},
	{"", "", None},
}

func TestCompare_IsSymmetric(t *testing.T) {
	for _, c := range comparisons {
		a, b := Parse(c.a), Parse(c.b)
		if there, back := a.Compare(b), b.Compare(a); there.Grade != c.want || back.Grade != c.want {
			t.Errorf("%q and %q: got %v (%.2f) and %v, expected %v", c.a, c.b, there.Grade, there.Score, back.Grade, c.want)
		}
	}
}

func TestFind_ScoresCloserTextHigher(t *testing.T) {
	name, last := Parse("Omar Haddad"), 2.0
	for _, text := range []string{"We act for Omar Haddad.", "We act for Omar Haddad Salem.", "We act for Umar Hadad.", "Ask Mr Haddad.", "No."} {
		m := name.Find(Tokenize(text))
		if m.Score >= last {
			t.Errorf("%q scores %.3f, and the text before it %.3f", text, m.Score, last)
		}
		last = m.Score
	}
}

func TestMayMatchTerm_AcceptsAStemOfEveryMatch(t *testing.T) {
	check := func(name, text string) {
		n := Parse(name)
		if n.Find(Tokenize(text)).Grade < Loose || n.IsInitialism() {
			return
		}
		for _, token := range analysis.Analyze(text).Tokens {
			if n.MayMatchTerm(analysis.Stem(token.Text)) {
				return
			}
		}
		t.Errorf("%q matches %q, but may use none of its terms", name, text)
	}
	for name, byKind := range findCases {
		for _, text := range append(byKind["same"], byKind["near"]...) {
			check(name, text)
		}
	}
	for _, c := range comparisons {
		check(c.a, c.b)
		check(c.b, c.a)
	}
	for _, term := range []string{"deadlin", "trade", "ltd", "2026", "the"} {
		if Parse("The Globex Trading Ltd").MayMatchTerm(term) {
			t.Errorf("%q would make a check read every matter", term)
		}
	}
}

func FuzzFind(f *testing.F) {
	for name, byKind := range findCases {
		f.Add(name, strings.Join(byKind["near"], " "))
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		n, read := Parse(name), Tokenize(text)
		m := n.Find(read)
		if m.Score < 0 || m.Score > 1 || (m.Grade == None) != (read.MatchedText(m) == "") {
			t.Errorf("%q in %q: %+v", name, text, m)
		}
		if own := Tokenize(name); n.Len() > 0 && !n.OccursIn(own) {
			t.Errorf("%q is not in itself", name)
		}
		n.Compare(Parse(text))
	})
}
