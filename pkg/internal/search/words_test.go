package search

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// The cases are model-written. Those that need a model run where the models are.
func TestTheCasesThatNeedNoModel(t *testing.T) {
	file, err := os.Open("testdata/recall.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	ran := 0
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var c struct {
			Kind, Query, First string
			Memories           []string
			Model              bool
		}
		if err := json.Unmarshal(lines.Bytes(), &c); err != nil {
			t.Fatal(err)
		}
		if c.Model {
			continue
		}
		ran++
		got := ranked(together(t, c.Memories...), asking(c.Query, 10, 0))
		if len(got) == 0 || c.Memories[got[0]] != c.First {
			t.Errorf("%s: got %v", c.Kind, got)
		}
	}
	if ran == 0 {
		t.Fatal("no case ran")
	}
}

func TestAQueryFindsItsOtherFormsAndNoNearMiss(t *testing.T) {
	for _, c := range []struct {
		query  string
		finds  []string
		misses []string
	}{
		{"500 mg", []string{"Takes 500mg", "500 milligrams", "a 500-mg tablet", "dose: 500"}, []string{"50 mg", "500 mcg", "500ml", "5000mg", "0.500 mg"}},
		{"5 mg", []string{"5.0mg", "5 mg/ml"}, []string{".5 mg", "0,5 mg", "2.5 mg", "1/5 mg", "5 g"}},
		{"0.5 mg", []string{"0·5 mg", "½ mg", "1/2 mg"}, []string{"5 mg", "1½ mg", "1 1/2 mg", "½ g"}},
		{"1 mg", []string{"1/2 tablet of 1 mg"}, []string{"½ mg", "1/2 mg", "1/10 mg", "1½ mg", "1·5 mg", "1\u202f500 mg"}},
		{"1.5 mg", []string{"1½ mg", "1 1/2 mg"}, []string{"½ mg"}},
		{"10 mg", []string{"5/10 mg", "5-10 mg"}, []string{"1/10 mg", "10 units"}},
		{"5 mg/kg", []string{"5mg/kg", "5 mg per kg"}, []string{"50 mg/kg", "5 g/kg", "Weighs 70 kg"}},
		{"10 units", []string{"10 IU", "10units"}, []string{"100 units", "1.0 units"}},
		{"500毫克", []string{"每天服用500毫克", "500 mg", "500 мг"}, []string{"每天服用50毫克", "每天服用500微克", "500克", "500 г"}},
		{"50万元", []string{"价格是500000元", "价格是50万元整"}, []string{"价格是50元", "价格是5万元", "价格是50亿元", "50万美元"}},
		{"$2m", []string{"a $2-million loan", "$2-3 million", "$2 to $3 million"}, []string{"$2 to $3", "2 million pounds"}},
		{"$2", []string{"$2-3", "from $2 to $1 million"}, []string{"$2-3 million", "$2 to $3m", "2 pounds"}},
		{"2,125 %", []string{"Der Satz ist 2,125 %", "The rate is 2.125%"}, []string{"It rose by 2,125%"}},
		{"3,5", []string{"3.5%", "Der Zins ist 3,50 Prozent"}, []string{"35", "3 or 5", "3.55"}},
		{"£2m", []string{"£2,000,000", "2 million pounds", "GBP 2m", "£2.0 million"}, []string{"£2bn", "£20m", "£2", "$2m", "2m of cable"}},
		{"-$500", []string{"Owes −$500", "It is -500 dollars", "Net (-$500.00)"}, []string{"It is $500", "Fee - $500", "$400-$500"}},
		{"$500", []string{"US$500", "Fee - $500", "$400-$500", "Fees:\n-$500"}, []string{"It is -$500", "HK$500", "C$500", "SEK 500"}},
		{"5%", []string{"3-5%", "3 -5%", "3% -5%"}, []string{"It grew by -5%", "It grew by −5 %"}},
		{"500", []string{"It is -$500", "It is -500", "HK$500"}, []string{"It is -50"}},
		{"20 mg", []string{"Takes -20mg", "5/10/20 mg"}, nil},
		{"HK$500", []string{"HKD 500", "500 HKD"}, []string{"HK$50", "US$500", "$500"}},
		{"SEK 500", []string{"500 SEK"}, []string{"SEK 5000", "NOK 500"}},
		{"B12", []string{"Low in B-12"}, []string{"Low in B-6", "B1"}},
		{"COVID-19", []string{"A COVID19 test"}, nil},
		{"2014-12-10", []string{"10/12/14", "Es war am 10.12.14"}, []string{"See the rule 10.12.14"}},
		{"2m", []string{"£2m"}, []string{"£20m"}},
		{"1500", []string{"1.500,00 €", "$1,500.00", "1 500 €", "CHF 1'500", "Die Miete ist 1.500", "١٥٠٠", "£1.5k"}, []string{"1,50 €", "The dose is 1.500 mg", "15,000"}},
		{"1.500", []string{"Die Miete ist 1.500 €", "The factor is 1.500"}, []string{"150"}},
		{"4.10", []string{"See clause 4.10.", "£4.10"}, []string{"See clause 4.1."}},
		{"1000 mg", []string{"Takes 1 g", "1,000mg"}, []string{"1 mg", "10 g", "1000 mcg", "1 ml"}},
		{"0.25 mg", []string{"250 mcg"}, []string{"25 mcg", "250 mg"}},
		{"1.5 l", []string{"1500 ml"}, []string{"150 ml"}},
		{"allergies", []string{"She is allergic to nuts."}, []string{"He alleges fraud."}},
		{"Is she allergic?", []string{"No known allergies."}, []string{"The allegation stands."}},
		{"NDAs", []string{"the NDA", "two ndas"}, []string{"the DPA"}},
		{"UK", []string{"the U.K. office", "uk"}, []string{"the U.S."}},
		{"U.S.", []string{"the US office"}, []string{"Tell us."}},
		{"IT", []string{"Ask IT."}, []string{"It rains."}},
		{"Müller", []string{"Mueller", "Muller"}, []string{"Miller"}},
		{"getUserName", []string{"get user name", "get_user_name", "getusername"}, []string{"lunch"}},
		{"contrats", []string{"Le contrat est signé"}, []string{"Le train est parti"}},
		{"sözleşme", []string{"Sözleşmenin süresi bir yıldır"}, []string{"Ofis bu cuma kapalı"}},
		{"Kündigungsfrist", []string{"Die Frist ist kurz", "Die Kündigung ist da"}, []string{"Das Büro ist zu"}},
		{"חוזה", []string{"החוזה מסתיים ביוני", "כתוב בחוזה"}, []string{"המשרד סגור"}},
		{"عقد", []string{"بالعقد", "وعقدها"}, []string{"المكتب مغلق"}},
		{"σύμβαση", []string{"Οι όροι της σύμβασης"}, []string{"Το γραφείο"}},
		{"계약", []string{"계약은 6월에 끝난다"}, []string{"회의는 월요일이다"}},
		{"明天天气怎么样", nil, []string{"客户每天付款。", "合同六月到期。"}},
		{"Какая завтра погода?", nil, []string{"Какая сумма в договоре?", "Офис закрыт по пятницам."}},
		{"Wie ist das Wetter?", nil, []string{"Das Büro ist zu.", "Wie immer."}},
		{"tune port", nil, []string{"She made a fortune.", "Report due Friday", "The airport is near."}},
		{"war reparations", []string{"The war ended."}, nil},
		{"What does Will prefer?", []string{"Will likes tea."}, []string{"What does it do?"}},
		{"Fairweathr", []string{"Fairweather signed."}, []string{"Fair enough."}},
	} {
		texts := slices.Concat(c.finds, c.misses)
		got := ranked(together(t, texts...), asking(c.query, 20, 0))
		for i, text := range texts {
			if slices.Contains(got, i) != (i < len(c.finds)) {
				t.Errorf("%q and %q: a match is %v", c.query, text, slices.Contains(got, i))
			}
		}
	}
}

func TestADateFindsItselfFirstInAnySpelling(t *testing.T) {
	spellings := []string{
		"2026-03-05", "5 March 2026", "March 5th, 2026", "the 5th of March, 2026", "5.3.2026", "05-Mar-2026", "5. März 2026",
		"5 de marzo de 2026", "5 марта 2026", "2026年3月5日", "2026/03/05", "2026-03-05T14:00:00Z",
		"05.03.26", "05-Mar-26",
	}
	others := []string{"3 May 2026", "15 March 2026", "5 March 2025", "2026-05-03", "2026-03-06", "March 2026", "2026年5月3日"}
	for _, stored := range spellings {
		x := together(t, append([]string{stored}, others...)...)
		for _, asked := range spellings {
			if got := ranked(x, asking(asked, 1, 0)); !slices.Equal(got, []int{0}) {
				t.Errorf("%q did not find %q first, but %v", asked, stored, got)
			}
		}
	}
}

func TestASubsectionFindsItselfFirst(t *testing.T) {
	sections := []string{"Section 4(a)", "Section 4(b)", "Section 4(i)", "Section 4(b)(i)", "Section 4(b)(ii)", "Section 5(a)"}
	var texts []string
	for _, section := range sections {
		texts = append(texts, section+" applies.")
	}
	x := together(t, texts...)
	for i, section := range sections {
		if got := ranked(x, asking(section, 1, 0)); !slices.Equal(got, []int{i}) {
			t.Errorf("%q: got %v", section, got)
		}
	}
}

func TestYesterdayAndLastWeekMeanThoseDays(t *testing.T) {
	x := together(t)
	now := time.Date(2026, 1, 7, 9, 0, 0, 0, time.UTC) // a Wednesday
	for n, m := range []struct {
		daysAgo int
		text    string
	}{
		{40, "Yesterday we had a call."}, {30, "The hearing is on 8 January 2026."}, {5, "A call about fees."},
		{1, "A call about rent."}, {1, "Lunch was late."}, {0, "A call about tax."},
	} {
		h := ledger.Header{Action: ledger.Remember, MemoryID: fmt.Sprint(n), Version: 1, MemoryType: "fact"}
		h.CreatedAt = now.AddDate(0, 0, -m.daysAgo)
		apply(t, x, h, map[ledger.Field]string{ledger.Content: m.text})
	}
	for query, want := range map[string][]int{
		"the call yesterday": {3}, "call last week": {2}, "call 5 days ago": {2}, "What is tomorrow?": {1},
		"What happened yesterday?": {3, 4}, "weather yesterday": {},
	} {
		q := asking(query, max(len(want), 1), time.Hour)
		q.Now, q.Known = memory.At(now, 0), memory.At(now, 0)
		if got := slices.Sorted(slices.Values(ranked(x, q))); !slices.Equal(got, want) {
			t.Errorf("%q: got %v", query, got)
		}
	}
}

func TestWordsSideBySideBeatTheSameWordsApart(t *testing.T) {
	x := together(t, "Client money is held on trust for every buyer and seller.", "Money is held on trust for every buyer, seller and client.")
	if got := ranked(x, asking("client money", 2, 0)); !slices.Equal(got, []int{0, 1}) {
		t.Fatalf("got %v", got)
	}
}

func TestNeighboursCountOnlyWhereTheyAreRelated(t *testing.T) {
	unrelated := generated(600)
	var related []string
	for i, text := range unrelated {
		related = append(related, fmt.Sprint(text, " topic", i/4, " theme", i/4))
	}
	for want, texts := range map[float32][]string{0: unrelated, 1: related} {
		x, q := together(t, texts...), asking("w1", 1, 0)
		r := begin([]*Index{x}, &q)
		r.weighTerms()
		if got := r.shards[0].flowing().cohesion; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
		r.end()
	}
}

func TestAnEnglishModelHasNoSayOverOtherText(t *testing.T) {
	x := together(t, "Офис закрыт по пятницам.", "The lease ends in June.", "Die Rechnung ist offen.")
	for query, want := range map[string][]int{"Какая погода?": nil, "When is the contract over?": {1}, "Wo ist die Rechnung?": {2}} {
		q := asking(query, 10, 0)
		q.Semantic, q.EnglishSemantic = &opinion{similarities: []float32{0.9, 0.5, 0.8}}, true
		if got := ranked(x, q); !slices.Equal(got, want) {
			t.Errorf("%q: got %v", query, got)
		}
	}
}

func TestBareWordsAreTakenForTheLanguageAroundThem(t *testing.T) {
	for others, want := range map[[2]string][]int{
		{"Die Rechnung ist offen.", "Das Büro ist zu."}:    nil,
		{"Die Rechnung ist offen.", "The office is shut."}: {0},
	} {
		q := asking("Gartenzaun streichen", 10, 0)
		q.Semantic, q.EnglishSemantic = &opinion{similarities: []float32{0.6, 0, 0}}, true
		if got := ranked(together(t, "Kaution bezahlt", others[0], others[1]), q); !slices.Equal(got, want) {
			t.Errorf("beside %q: got %v", others, got)
		}
	}
}

func FuzzAnyTextIsFoundByItself(f *testing.F) {
	for _, text := range []string{"1.500,00 €", "l'article 5'", "don't ", "U.K.", "5. 3. 2026", "2026年3月", "£2 mio. €", "ก่อน", ".5", "a1.2,3", "\xff", "a \u064e b",
		"-HK$5", "4(a)(", "5/3/26", "B-12"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		x, q := together(t, "rain "+text), asking("rain "+text, 1, 0)
		if got := ranked(x, q); len(got) != 1 {
			t.Fatalf("got %v", got)
		}
		Unmatched(q.Text, found(x, q))
	})
}

// One memory that could not be indexed would end recall for its whole agent.
func TestAnyJumbleOfSignsIsIndexedAndFound(t *testing.T) {
	signs := strings.Split(`0|1|5|12|000|500|2026|.|.|,|'|-|/| | | |. |$|€|%|m|mg|k|EUR|mio|per|cent|March|de|th|I|A|no|n|t|l|IT|`+
		"Ab|ü|ß|ال|\u064e|\u0301|年|月|ก|่|²|½|·|万|元|to|kg|^|＠|_|+|#|\n|last|week|ago|is|die|🙂|\xff", "|")
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		x := together(t)
		for range 20 {
			text := ""
			for range 1 + r.IntN(9) {
				text += signs[r.IntN(len(signs))]
			}
			if r.IntN(2) == 0 {
				text += " zebra"
			}
			record(t, x, text, time.Time{})
			q := asking(text, 30, 0)
			hits := found(x, q)
			Unmatched(text, hits)
			if strings.HasSuffix(text, " zebra") && !slices.ContainsFunc(hits, func(h Hit) bool { return h.content() == text }) {
				t.Fatalf("%q did not find itself", text)
			}
		}
	}
}
