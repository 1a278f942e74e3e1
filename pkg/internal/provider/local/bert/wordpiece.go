package bert

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxWordRunes = 100

// vocabulary is BERT's uncased WordPiece tokenizer.
type vocabulary struct {
	starts, continuations map[string]int32
	size                  int
	first, separator, unk int32
}

func (v *vocabulary) specialTokens() specialTokens {
	return specialTokens{v.first, v.separator, v.size}
}

func readVocabulary(data []byte) (*vocabulary, error) {
	v := &vocabulary{starts: make(map[string]int32, 1<<15), continuations: make(map[string]int32, 1<<13)}
	for line := range strings.Lines(string(data)) {
		piece := strings.TrimRight(line, "\r\n")
		if rest, ok := strings.CutPrefix(piece, "##"); ok && rest != "" {
			v.continuations[rest] = int32(v.size)
		} else {
			v.starts[piece] = int32(v.size)
		}
		v.size++
	}
	v.first, v.separator, v.unk = v.starts["[CLS]"], v.starts["[SEP]"], v.starts["[UNK]"]
	if _, cased := v.starts["The"]; cased || v.first == v.separator {
		return nil, errors.New("vocab.txt is not an uncased WordPiece vocabulary")
	}
	return v, nil
}

func (v *vocabulary) encode(ids []int32, text string, limit int) []int32 {
	var word []byte
	flush := func() { ids, word = v.appendPieces(ids, word), word[:0] }
	for _, r := range norm.NFD.String(text) {
		switch {
		case len(ids) >= limit:
			return ids[:limit]
		case 'a' <= r && r <= 'z':
			word = append(word, byte(r))
		case unicode.IsSpace(r):
			flush()
		case r == utf8.RuneError, unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf, unicode.Co):
		case isSingleCharToken(r):
			flush()
			word = utf8.AppendRune(word, r)
			flush()
		default:
			word = utf8.AppendRune(word, unicode.ToLower(r))
		}
	}
	flush()
	return ids[:min(len(ids), limit)]
}

func isSingleCharToken(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) || r >= 0x3400 && unicode.Is(unicode.Han, r)
}

// appendPieces appends the tokens of word to ids, by greedy longest match from the left.
func (v *vocabulary) appendPieces(ids []int32, word []byte) []int32 {
	if utf8.RuneCount(word) > maxWordRunes {
		return append(ids, v.unk)
	}
	before := len(ids)
	for table := v.starts; len(word) > 0; table = v.continuations {
		end := len(word)
		for ; end > 0; end-- {
			if id, ok := table[string(word[:end])]; ok {
				ids = append(ids, id)
				break
			}
		}
		if end == 0 {
			return append(ids[:before], v.unk)
		}
		word = word[end:]
	}
	return ids
}
