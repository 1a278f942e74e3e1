package names

import (
	"slices"
	"strings"
)

func parseWordSet(list string) map[string]bool {
	set := map[string]bool{}
	for entry := range strings.FieldsSeq(list) {
		set[removeAccents(entry)] = true
	}
	return set
}

// titles precede a person's name and are not part of it.
var titles = parseWordSet(`mr mrs ms miss mx dr doctor prof professor sir dame lord lady hon rev judge justice
	herr frau mme mlle madame monsieur sra senor senora dott
	sheikh shaykh sheik haji hajji mullah maulana mawlana maulawi mufti imam
	president minister senator gen col colonel maj capt captain lt sgt`)

// particles connect the words of a name, and are often omitted.
var particles = parseWordSet(`the of and for in at al el ul ad ar as ash az bin bint ibn ben
	de del della des di da do dos das du la le las los y e et und van von der den ter jr sr esq phd md st`)

// commonWords describe a company's business, and rarely distinguish one company from another.
var commonWords = parseWordSet(`group grupo groupe gruppe holding holdings international internacional global national general
	trading trade industries industry industrial enterprise enterprises services service servicios
	partners associates capital investment investments inversiones fund trust foundation bank banco banque
	charity charitable institution association organization organisation society institute center centre
	management development technology technologies systems solutions engineering construction shipping
	import export commercial comercializadora financial finance insurance properties ventures`)

// legalFormLines have the spellings of one form on each line. An underscore stands for a space.
const legalFormLines = `ltd limited ltda limitada
	inc incorporated
	corp corporation
	co company cia compania
	llc limited_liability_company ooo ооо общество_с_ограниченной_ответственностью obshchestvo_s_ogranichennoi_otvetstvennostyu
	llp limited_liability_partnership
	lp limited_partnership
	plc public_limited_company
	jsc joint_stock_company ao ао акционерное_общество aktsionernoe_obshchestvo
	ojsc open_joint_stock_company oao оао открытое_акционерное_общество otkrytoe_aktsionernoe_obshchestvo
	cjsc closed_joint_stock_company zao зао закрытое_акционерное_общество zakrytoe_aktsionernoe_obshchestvo
	pjsc public_joint_stock_company pao пао публичное_акционерное_общество publichnoe_aktsionernoe_obshchestvo
	gmbh gesellschaft_mit_beschränkter_haftung
	ag aktiengesellschaft
	sa sociedad_anónima société_anonyme
	sarl société_à_responsabilité_limitée
	bv besloten_vennootschap
	nv naamloze_vennootschap
	ab aktiebolag
	spa società_per_azioni
	spzoo sp_z_o_o
	pvt private
	fze free_zone_establishment
	pte
	pty
	srl
	sas
	sl
	cv capital_variable
	kg
	se
	oy
	oyj
	asa
	aps
	sro
	doo
	kk
	sdn
	bhd
	sal
	fzc
	fzco
	dmcc`

// legalForms maps each one-word spelling to its short form. longForms maps the first word of each longer spelling to it.
var legalForms, longForms = readLegalForms()

type longForm struct {
	words []string
	short string
}

func readLegalForms() (map[string]string, map[string][]longForm) {
	short, long := map[string]string{}, map[string][]longForm{}
	for line := range strings.Lines(removeAccents(legalFormLines)) {
		spellings := strings.Fields(line)
		for _, spelling := range spellings {
			if words := strings.Split(spelling, "_"); len(words) > 1 {
				long[words[0]] = append(long[words[0]], longForm{words, spellings[0]})
			} else {
				short[spelling] = spellings[0]
			}
		}
	}
	return short, long
}

// legalFormAt returns the short form and the word count of the legal form at the start of words, such as Ltd, S.A. or Joint
// Stock Company. The short form is "" if there is none.
func legalFormAt(words []word) (short string, length int) {
	for _, form := range longForms[words[0].folded] {
		start := words[:min(len(words), len(form.words))]
		if slices.EqualFunc(start, form.words, func(w word, expected string) bool { return w.folded == expected }) {
			return form.short, len(start)
		}
	}
	if !words[0].isLetter() {
		return legalForms[words[0].folded], 1
	}
	const maxLetters = 4
	dotted := words[0].folded
	for length = 1; length < min(len(words), maxLetters) && words[length].isLetter() && words[length].punctuation() == "."; length++ {
		dotted += words[length].folded
	}
	return legalForms[dotted], length
}

var romanNumerals = strings.Fields("i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii xxiii xxiv xxv")

// numberWords lists the cardinals from 1 to 20, and then the ordinals.
var numberWords = strings.Fields(`one two three four five six seven eight nine ten
	eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty
	first second third fourth fifth sixth seventh eighth ninth tenth
	eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth`)
