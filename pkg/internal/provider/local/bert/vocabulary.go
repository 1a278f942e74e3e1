package bert

import (
	"maps"
	"slices"
	"sort"
)

// sortedVocabulary is a vocabulary that is binary-searched in the mapped file, since building a map of 250,000 pieces would take
// longer than a recall.
type sortedVocabulary struct {
	text []byte
	ends []uint32 // 0, followed by the end offset of each piece
	ids  []int32
}

func packPieces(p *packedModel, idByPiece map[string]int32) error {
	v := sortedVocabulary{ends: []uint32{0}}
	for _, piece := range slices.Sorted(maps.Keys(idByPiece)) {
		if id := idByPiece[piece]; id < 0 || int(id) >= p.Config.VocabularySize {
			return errTokenizer
		}
		v.text = append(v.text, piece...)
		v.ends = append(v.ends, uint32(len(v.text)))
		v.ids = append(v.ids, idByPiece[piece])
	}
	p.sections[textSection], p.sections[endsSection], p.sections[idsSection] = v.text, bytesOf(v.ends), bytesOf(v.ids)
	return nil
}

func openPieces(p *packedModel) sortedVocabulary {
	return sortedVocabulary{p.sections[textSection], valuesOf[uint32](p.sections[endsSection]), valuesOf[int32](p.sections[idsSection])}
}

func (v *sortedVocabulary) at(i int) []byte { return v.text[v.ends[i]:v.ends[i+1]] }

// forEachPrefix calls found for each piece that is a prefix of text, shortest first.
func (v *sortedVocabulary) forEachPrefix(text []byte, found func(size int, id int32)) {
	low, high := 0, len(v.ids)
	for depth, c := range text {
		from := func(c int) int {
			return low + sort.Search(high-low, func(i int) bool {
				piece := v.at(low + i)
				return len(piece) > depth && int(piece[depth]) >= c
			})
		}
		low, high = from(int(c)), from(int(c)+1)
		if low == high {
			return
		}
		if len(v.at(low)) == depth+1 {
			found(depth+1, v.ids[low])
		}
	}
}

// lookupID returns the id of piece, or -1.
func (v *sortedVocabulary) lookupID(piece string) int32 {
	exactID := int32(-1)
	v.forEachPrefix([]byte(piece), func(size int, id int32) {
		if size == len(piece) {
			exactID = id
		}
	})
	return exactID
}

// findSpecialTokens returns the special tokens of the RoBERTa family.
func (v *sortedVocabulary) findSpecialTokens() (specialTokens, error) {
	m := specialTokens{first: v.lookupID("<s>"), separator: v.lookupID("</s>"), size: len(v.ids)}
	if m.first < 0 || m.separator < 0 {
		return m, errTokenizer
	}
	return m, nil
}
