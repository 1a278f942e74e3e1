package bert

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"
)

// tokenizer converts text to token ids. Text never yields a special token: "[SEP]" in a memory is tokenized as ordinary text.
type tokenizer interface {
	// encode appends the tokens of text to ids, until ids has limit elements.
	encode(ids []int32, text string, limit int) []int32
	specialTokens() specialTokens
}

// specialTokens has the ids that delimit a text, and the vocabulary size.
type specialTokens struct {
	first, separator int32
	size             int
}

type tokenizerKind string

const (
	wordPieceKind tokenizerKind = "WordPiece"
	unigramKind   tokenizerKind = "Unigram"
	bytePairKind  tokenizerKind = "BPE"
)

// The sections of a packed model that belong to its tokenizer.
const (
	tokenizerPrefix   = "tokenizer."
	vocabularySection = tokenizerPrefix + "vocabulary"
	textSection       = tokenizerPrefix + "text"
	endsSection       = tokenizerPrefix + "ends"
	idsSection        = tokenizerPrefix + "ids"
	scoresSection     = tokenizerPrefix + "scores"
	formsSection      = tokenizerPrefix + "forms"
	mergesSection     = tokenizerPrefix + "merges"
)

var errTokenizer = errors.New("tokenizer.json describes neither XLM-R's tokenizer nor RoBERTa's")

// tokenizerJSON has the members of tokenizer.json that are used.
type tokenizerJSON struct {
	Normalizer struct {
		Forms []byte `json:"precompiled_charsmap"`
	}
	PreTokenizer struct {
		Type     string
		AddSpace bool `json:"add_prefix_space"`
	} `json:"pre_tokenizer"`
	Model struct {
		Type   tokenizerKind
		Vocab  json.RawMessage
		Merges []json.RawMessage
	}
}

func packTokenizer(p *packedModel, dir string) error {
	vocabulary, err := os.ReadFile(filepath.Join(dir, VocabularyFile))
	if !errors.Is(err, fs.ErrNotExist) {
		p.Tokenizer, p.sections[vocabularySection] = wordPieceKind, vocabulary
		return err
	}
	data, err := os.ReadFile(filepath.Join(dir, TokenizerFile))
	if err != nil {
		return err
	}
	var from tokenizerJSON
	if json.Unmarshal(data, &from) != nil {
		return errTokenizer
	}
	p.Tokenizer = from.Model.Type
	if p.Tokenizer == "" && len(from.Model.Merges) > 0 { // older files, such as roberta-base's, name no type
		p.Tokenizer = bytePairKind
	}
	switch p.Tokenizer {
	case unigramKind:
		return packUnigram(p, &from)
	case bytePairKind:
		return packBytePairs(p, &from)
	}
	return errTokenizer
}

func openTokenizer(p *packedModel) (t tokenizer, err error) {
	switch p.Tokenizer {
	case wordPieceKind:
		t, err = readVocabulary(p.sections[vocabularySection])
	case unigramKind:
		t, err = openUnigram(p)
	case bytePairKind:
		t, err = openBytePairs(p)
	default:
		err = errTokenizer
	}
	if err == nil && t.specialTokens().size > p.Config.VocabularySize {
		err = errors.New("the vocabulary has more entries than vocab_size in config.json")
	}
	return t, err
}
