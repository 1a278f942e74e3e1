package service

import (
	"cmp"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Every result is within both limits, which are below the size at which MCP hosts truncate a response.
const (
	MaxResultChars = 48_000
	MaxResultBytes = 75_000
	// MinResultChars is the minimum of max_chars.
	MinResultChars = 500
	// maxClampedChars is the largest max_chars that is clamped to MaxResultChars instead of rejected.
	maxClampedChars = 60_000
)

// SizeLimit is embedded in every result that can exceed the size limit.
type SizeLimit struct {
	// Cut describes what was truncated and how to retrieve it.
	Cut string `json:"cut,omitempty"`

	// MaxChars is the requested limit, or 0 for the default.
	MaxChars int `json:"-"`
}

// sizeLimited is implemented by results that embed SizeLimit.
type sizeLimited interface{ sizeLimit() *SizeLimit }

func (t *SizeLimit) sizeLimit() *SizeLimit { return t }

// Budget returns the effective character limit.
func (t *SizeLimit) Budget() int { return cmp.Or(t.MaxChars, MaxResultChars) }

// SetMaxChars validates and applies the max_chars argument. given may be nil.
func (t *SizeLimit) SetMaxChars(given *int) error {
	if given == nil {
		return nil
	}
	if t.MaxChars = *given; *given <= maxClampedChars {
		t.MaxChars = min(*given, MaxResultChars)
	}
	return CheckRange("max_chars", t.MaxChars, MinResultChars, MaxResultChars)
}

func (t *SizeLimit) fits(encoded []byte) bool {
	return len(encoded) <= MaxResultBytes && CountUTF16Units(encoded) <= t.Budget()
}

// CountUTF16Units returns the length of encoded in UTF-16 code units, as a JavaScript host counts it: an emoji counts as two.
func CountUTF16Units(encoded []byte) (count int) {
	for _, b := range encoded {
		if utf8.RuneStart(b) {
			count++
		}
		if b >= 0xf0 {
			count++
		}
	}
	return count
}

// truncatable is a result that lists its truncation steps, least important content first.
type truncatable interface {
	sizeLimited
	TruncationSteps() []TruncationStep
}

// TruncationStep describes one way to shrink a result.
type TruncationStep struct {
	// Size returns the current number of units. MinSize units are always kept.
	Size    func() int
	MinSize int
	// Start returns a function that keeps the first n units. It may be called repeatedly, with n in any order.
	Start func() (keep func(n int))
	Note  string
}

// TruncateResult returns result, a pointer, as JSON. It applies the result's truncation steps in order, removing as little
// as possible to meet its SizeLimit.
func TruncateResult(result any) ([]byte, error) {
	encode := func() ([]byte, error) { return json.Marshal(result, json.Deterministic(true)) }
	encoded, err := encode()
	limited, ok := result.(truncatable)
	if err != nil || !ok || limited.sizeLimit().fits(encoded) {
		return encoded, err
	}
	t := limited.sizeLimit()
	for _, p := range limited.TruncationSteps() {
		size := p.Size()
		if size <= p.MinSize {
			continue
		}
		t.addNote(p.Note)
		keep := p.Start()
		firstOverflow := sort.Search(size-p.MinSize, func(extra int) bool {
			keep(p.MinSize + extra)
			encoded, _ := encode() // the untruncated result encoded without error
			return !t.fits(encoded)
		})
		keep(p.MinSize + max(0, firstOverflow-1))
		if firstOverflow > 0 {
			break
		}
	}
	return encode()
}

// addNote appends sentence to Cut. With a small limit it keeps only the last note, which is the most severe.
func (t *SizeLimit) addNote(sentence string) {
	const minCharsForAllNotes = 2000
	if t.Budget() < minCharsForAllNotes && sentence != "" {
		t.Cut = ""
	}
	if !strings.Contains(t.Cut, sentence) {
		t.Cut = strings.TrimSpace(t.Cut + " " + sentence)
	}
}

const (
	TextTruncatedNote = "Text was cut. Raise max_chars; an export has it whole."
	NothingFitsNote   = "Nothing fits. Raise max_chars."
)

// TruncateList returns a step that drops items from the end of list.
func TruncateList[S ~[]T, T any](list *S, note string) TruncationStep {
	return TruncationStep{Size: func() int { return len(*list) }, Note: note, Start: func() func(int) {
		original := *list
		return func(n int) { *list = original[:n] }
	}}
}

// TruncatePage returns a step that ends a page early. keep truncates list and sets the next page's start, which the caller
// passes as argument.
func TruncatePage[S ~[]T, T any](list *S, keep func(n int), argument string) TruncationStep {
	note := "The page ends early to fit. For the rest, pass next_" + argument + " as " + argument + "."
	return TruncationStep{Size: func() int { return len(*list) }, MinSize: 1, Note: note, Start: func() func(int) {
		original := *list
		return func(n int) {
			*list = original
			keep(n)
		}
	}}
}

// TruncateText returns a step that shortens text and sets isTruncated, which may be nil.
func TruncateText(text *string, note string, isTruncated *bool) TruncationStep {
	return TruncationStep{Size: func() int { return utf8.RuneCountInString(*text) }, Note: note, Start: func() func(int) {
		original := []rune(*text)
		if isTruncated != nil {
			*isTruncated = true
		}
		return func(n int) { *text = string(original[:n]) + "…" }
	}}
}

// TruncateOptional returns a step that removes an optional element by calling drop, if isPresent.
func TruncateOptional(isPresent bool, note string, drop func()) TruncationStep {
	size := 0
	if isPresent {
		size = 1
	}
	return TruncationStep{Size: func() int { return size }, Note: note, Start: func() func(int) {
		return func(int) { drop() }
	}}
}

// TruncationSteps returns the steps for a single hit that exceeds the limit.
func (h *Hit) TruncationSteps() []TruncationStep {
	var steps []TruncationStep
	if h.Metadata.Citation != nil {
		h.Metadata.Citation = new(*h.Metadata.Citation) // the view shares the original
		steps = append(steps, TruncateText(&h.Metadata.Citation.Quote, TextTruncatedNote, &h.Truncated))
	}
	return append(steps, TruncateText(&h.Content, TextTruncatedNote, &h.Truncated), TruncateText(&h.Reason, TextTruncatedNote, nil))
}
