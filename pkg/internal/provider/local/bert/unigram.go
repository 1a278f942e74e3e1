package bert

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// unigram is XLM-R's SentencePiece tokenizer, which splits each word into its most probable pieces.
type unigram struct {
	sortedVocabulary
	special specialTokens
	unknown int32
	scores  []float32 // by id

	// charMap is a double-array trie from characters to the offset of their normalized form in replacements.
	charMap      []uint32
	replacements []byte
}

const (
	wordStart = "▁"
	// unknownScore is below every piece's score, so a character is unknown only if no piece contains it.
	unknownScore = -100
)

func packUnigram(p *packedModel, from *tokenizerJSON) error {
	var listed [][2]any
	if json.Unmarshal(from.Model.Vocab, &listed) != nil {
		return errTokenizer
	}
	idByPiece, scores := make(map[string]int32, len(listed)), make([]float32, len(listed))
	for id, entry := range listed {
		piece, isText := entry[0].(string)
		score, isNumber := entry[1].(float64)
		if !isText || !isNumber {
			return errTokenizer
		}
		idByPiece[piece], scores[id] = int32(id), float32(score)
	}
	p.sections[scoresSection], p.sections[formsSection] = bytesOf(scores), from.Normalizer.Forms
	return packPieces(p, idByPiece)
}

func openUnigram(p *packedModel) (u *unigram, err error) {
	u = &unigram{sortedVocabulary: openPieces(p), scores: valuesOf[float32](p.sections[scoresSection])}
	u.unknown = u.lookupID("<unk>")
	const sizeBytes = 4
	forms := p.sections[formsSection]
	if u.unknown < 0 || len(forms) < 2*sizeBytes {
		return nil, errTokenizer
	}
	size := int(binary.LittleEndian.Uint32(forms))
	if size < sizeBytes || size > len(forms)-sizeBytes {
		return nil, errTokenizer
	}
	u.charMap, u.replacements = valuesOf[uint32](forms[sizeBytes:][:size]), forms[sizeBytes+size:]
	u.special, err = u.findSpecialTokens()
	return u, err
}

func (u *unigram) specialTokens() specialTokens { return u.special }

func (u *unigram) encode(ids []int32, text string, limit int) []int32 {
	for word := range strings.FieldsSeq(u.normalize(text)) {
		if len(ids) >= limit {
			break
		}
		for part := range strings.SplitSeq(strings.TrimPrefix(word, wordStart), wordStart) {
			ids = u.segmentWord(ids, []byte(wordStart+part))
		}
	}
	return ids[:min(len(ids), limit)]
}

// segmentWord appends the most probable pieces of word to ids, using the Viterbi algorithm.
func (u *unigram) segmentWord(ids []int32, word []byte) []int32 {
	type step struct {
		score float64
		from  int
		id    int32
	}
	best := slices.Repeat([]step{{score: math.Inf(-1)}}, len(word)+1)
	best[0].score = 0
	for pos := 0; pos < len(word); {
		relax := func(size int, id int32, score float32) {
			if total := best[pos].score + float64(score); total > best[pos+size].score {
				best[pos+size] = step{total, pos, id}
			}
		}
		u.forEachPrefix(word[pos:], func(size int, id int32) {
			if u.scores[id] < 0 { // the special tokens score 0
				relax(size, id, u.scores[id])
			}
		})
		_, size := utf8.DecodeRune(word[pos:])
		relax(size, u.unknown, unknownScore)
		pos += size
	}
	start := len(ids)
	for pos := len(word); pos > 0; pos = best[pos].from {
		continuesUnknown := best[pos].id == u.unknown && len(ids) > start && ids[len(ids)-1] == u.unknown
		if !continuesUnknown {
			ids = append(ids, best[pos].id)
		}
	}
	slices.Reverse(ids[start:])
	return ids
}

// normalize applies the model's character map as the reference implementation does: to a short grapheme cluster as a whole, and
// otherwise to each of its characters.
func (u *unigram) normalize(text string) string {
	const shortCluster = 6
	var out strings.Builder
	for clusters := graphemes.FromString(text); clusters.Next(); {
		cluster := clusters.Value()
		if form, ok := u.lookupReplacement(cluster); ok && len(cluster) < shortCluster {
			out.Write(form)
			continue
		}
		for _, r := range cluster {
			if form, ok := u.lookupReplacement(string(r)); ok {
				out.Write(form)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}

// lookupReplacement returns the replacement for the shortest prefix of text that has one.
func (u *unigram) lookupReplacement(text string) ([]byte, bool) {
	const hasValue, isValue = 1 << 8, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	unitAt := func(pos uint32) uint32 {
		if int(pos) >= len(u.charMap) {
			return isValue
		}
		return u.charMap[pos]
	}
	pos := offset(u.charMap[0])
	for _, c := range []byte(text) {
		pos ^= uint32(c)
		unit := unitAt(pos)
		if c == 0 || unit&(isValue|0xff) != uint32(c) {
			break
		}
		pos ^= offset(unit)
		if unit&hasValue != 0 {
			start := min(int(unitAt(pos)&^isValue), len(u.replacements))
			form, _, _ := bytes.Cut(u.replacements[start:], []byte{0})
			return form, true
		}
	}
	return nil, false
}
