package analysis

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

func isUnspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// isStandaloneCharacter reports whether r alone can be a word.
func isStandaloneCharacter(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hangul) }

// readUnspaced adds character bigrams, because word boundaries cannot be found without a dictionary. Korean is included,
// because its words have attached particles.
func (t *Text) readUnspaced(p *segment) {
	t.Negated = t.Negated || unspacedNegations().Replace(p.text) != p.text
	start, previous := 0, -1 // where this character starts, and the one before it
	for start < len(p.text) {
		r, _ := utf8.DecodeRuneInString(p.text[start:])
		end := endOfCharacter(p.text, start)
		alone := isStandaloneCharacter(r) || end-start == len(p.text)
		if alone {
			t.addToken(p, p.text[start:end], getCharacterKind(p.text[start:end], p.text))
		}
		if previous >= 0 {
			t.addToken(p, p.text[previous:end], getBigramKind(p.text[previous:end]))
			t.Tokens[len(t.Tokens)-1].IsOverlay = alone
		}
		previous, start = start, end
	}
}

// endOfCharacter keeps a letter and its marks together.
func endOfCharacter(text string, start int) int {
	for at, r := range text[start:] {
		if at > 0 && !unicode.Is(unicode.M, r) {
			return start + at
		}
	}
	return len(text)
}

func getCharacterKind(character, run string) Kind {
	switch {
	case particles[character]:
		return Function
	case character == run:
		return Word
	}
	return Fragment
}

// getBigramKind treats two Chinese, Korean or katakana characters as a Word, and two letters of an alphabet as a Fragment.
func getBigramKind(pair string) Kind {
	for _, r := range pair {
		if particles[string(r)] || !isStandaloneCharacter(r) && !unicode.Is(unicode.Katakana, r) {
			return Fragment
		}
	}
	return Word
}

// particles are the characters that are function words by themselves.
var particles = parseWordSet(`的 了 是 在 和 与 吗 呢 吧 么 什 哪 谁 这 那 我 你 他 她 它 们 被 把 之 也 都 个 些 嗎 麼 誰 這 們 個 與
	は が を に の で と も か へ 은 는 을 를 에 의`)

// interrogatives removes the question words of unspaced scripts from a query. They would otherwise match as rare bigrams.
var interrogatives = sync.OnceValue(func() *strings.Replacer {
	return newWordRemover(`为什么 什么时候 什么样 什么 怎么样 怎么 怎样 如何 多少 哪里 哪些 哪个 哪一 哪种 何时 是否 為什麼 什麼 怎麼 哪裡
		ですか ますか でしょうか について 何ですか どのように どこ いつ なぜ
		무엇인가요 무엇입니까 무엇 언제인가요 언제 어디 누구 어떻게 인가요 입니까
		คืออะไร อะไร เท่าไหร่ เท่าไร เท่าใด เมื่อไหร่ เมื่อไร เมื่อใด อย่างไร ที่ไหน ที่ใด ทำไม ใคร หรือไม่`)
})

var unspacedNegations = sync.OnceValue(func() *strings.Replacer {
	return newWordRemover(`不 没 沒 无法 無法 未 禁止 ない ません なかった 않 없 아니 ไม่`)
})

func newWordRemover(list string) *strings.Replacer {
	var pairs []string
	for word := range strings.FieldsSeq(normalizeText(list)) {
		pairs = append(pairs, word, " ")
	}
	return strings.NewReplacer(pairs...)
}

// AnalyzeQuery is Analyze for a query: it omits the question words of unspaced scripts.
func AnalyzeQuery(text string) *Text {
	if IsASCII(text) {
		return Analyze(text)
	}
	t := Analyze(interrogatives().Replace(normalizeText(text)))
	if len(t.Tokens) == 0 {
		t.Read(text)
	}
	return t
}
