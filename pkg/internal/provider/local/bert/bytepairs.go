package bert

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
)

// bytePairTokenizer is RoBERTa's BPE tokenizer: a word starts as its bytes, and adjacent tokens merge in order of rank.
type bytePairTokenizer struct {
	special specialTokens
	byteIDs [256]int32
	merges  map[[2]int32]merge
}

type merge struct{ rank, id int32 }

func packBytePairs(p *packedModel, from *tokenizerJSON) error {
	var idByPiece map[string]int32
	if json.Unmarshal(from.Model.Vocab, &idByPiece) != nil || from.PreTokenizer.Type != "ByteLevel" || from.PreTokenizer.AddSpace {
		return errTokenizer
	}
	var merges []int32
	for _, listed := range from.Model.Merges {
		var pair [2]string
		var spaced string
		if json.Unmarshal(listed, &spaced) == nil {
			pair[0], pair[1], _ = strings.Cut(spaced, " ")
		} else if json.Unmarshal(listed, &pair) != nil {
			return errTokenizer
		}
		merges = append(merges, idByPiece[pair[0]], idByPiece[pair[1]], idByPiece[pair[0]+pair[1]])
	}
	p.sections[mergesSection] = bytesOf(merges)
	return packPieces(p, idByPiece)
}

func openBytePairs(p *packedModel) (b *bytePairTokenizer, err error) {
	vocabulary, merges := openPieces(p), valuesOf[int32](p.sections[mergesSection])
	b = &bytePairTokenizer{merges: make(map[[2]int32]merge, len(merges)/3)}
	for pos := 0; pos+2 < len(merges); pos += 3 {
		b.merges[[2]int32(merges[pos:])] = merge{rank: int32(pos), id: merges[pos+2]}
	}
	// The vocabulary represents each non-printable byte as a letter from U+0100 on.
	substitute := rune(len(b.byteIDs))
	for c := range b.byteIDs {
		symbol := rune(c)
		if !unicode.IsPrint(symbol) || symbol == ' ' {
			symbol = substitute
			substitute++
		}
		b.byteIDs[c] = vocabulary.lookupID(string(symbol))
	}
	if slices.Contains(b.byteIDs[:], -1) {
		return nil, errTokenizer
	}
	b.special, err = vocabulary.findSpecialTokens()
	return b, err
}

func (b *bytePairTokenizer) specialTokens() specialTokens { return b.special }

var nextWord = sync.OnceValue(func() *regexp.Regexp {
	const space = `\s\v\x{85}\p{Z}`
	return regexp.MustCompile(`^(?:'s|'t|'re|'ve|'m|'ll|'d| ?\pL+| ?\pN+| ?[^` + space + `\pL\pN]+|[` + space + `]+)`)
})

// maxBPEWordBytes limits the work on one word, which is quadratic in its length.
const maxBPEWordBytes = 400

func (b *bytePairTokenizer) encode(ids []int32, text string, limit int) []int32 {
	for text != "" && len(ids) < limit {
		word := nextWord().FindString(text)
		// The last of several spaces belongs to the next word.
		last, size := utf8.DecodeLastRuneInString(word)
		if unicode.IsSpace(last) && size < len(word) && len(word) < len(text) {
			word = word[:len(word)-size]
		}
		size = min(max(len(word), 1), maxBPEWordBytes)
		ids = append(ids, b.mergeWord(text[:size])...)
		text = text[size:]
	}
	return ids[:min(len(ids), limit)]
}

func (b *bytePairTokenizer) mergeWord(word string) []int32 {
	ids := make([]int32, len(word))
	for i := range ids {
		ids[i] = b.byteIDs[word[i]]
	}
	for {
		pos, first := -1, merge{}
		for i := 1; i < len(ids); i++ {
			m, ok := b.merges[[2]int32(ids[i-1:])]
			if ok && (pos < 0 || m.rank < first.rank) {
				pos, first = i-1, m
			}
		}
		if pos < 0 {
			return ids
		}
		ids = slices.Replace(ids, pos, pos+2, first.id)
	}
}
