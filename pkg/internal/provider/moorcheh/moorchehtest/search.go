package moorchehtest

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// A memory, and a query that means the same and shares no word with it.
const (
	Statement  = "Either party may terminate on sixty days notice."
	Paraphrase = "cancel contract warning"
)

// Result is one match of a search.
type Result struct {
	Document
	Score float64 `json:"score"`
}

// synonyms is the fake server's whole semantic model.
var synonyms = map[string]string{
	"cancel": "terminate", "quit": "terminate", "warning": "notice", "agreement": "contract",
	"automobile": "car", "physician": "doctor", "attorney": "lawyer", "bill": "invoice",
}

var wordPattern = regexp.MustCompile(`[\pL\pN]+`)

// Concepts returns the distinct words of text, with synonyms replaced.
func Concepts(text string) []string {
	words := wordPattern.FindAllString(strings.ToLower(text), -1)
	for i, w := range words {
		words[i] = cmp.Or(synonyms[w], w)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func similarity(a, b []string) float64 {
	shared := 0.0
	for _, concept := range a {
		if slices.Contains(b, concept) {
			shared++
		}
	}
	// Like the real service, give even an unrelated document a nonzero score.
	return 0.05 + 0.95*shared/math.Sqrt(float64(max(1, len(a)*len(b))))
}

func matchesFilters(d Document, filters []string) bool {
	return !slices.ContainsFunc(filters, func(filter string) bool {
		if key, value, ok := strings.Cut(filter, ":"); ok {
			return string(d.Metadata[key]) != strconv.Quote(value)
		}
		return !strings.Contains(d.Text, "#"+filter)
	})
}

func (s *Server) search(r *http.Request) response {
	var in struct {
		Namespaces []string `json:"namespaces"`
		Query      string   `json:"query"`
		TopK       int      `json:"top_k"`
		KioskMode  bool     `json:"kiosk_mode"`
	}
	if !decodeStrict(r, &in) || len(in.Namespaces) == 0 || in.TopK < 1 || in.TopK > 100 {
		return errorResponse(http.StatusBadRequest, "Invalid search")
	}
	parts := strings.Split(in.Query, "#")
	queryConcepts, filters := Concepts(parts[0]), parts[1:]
	for i := range filters {
		filters[i] = strings.TrimSpace(filters[i])
	}
	results := []Result{}
	for _, name := range in.Namespaces {
		if s.namespaces[name] == nil {
			return errorResponse(http.StatusNotFound, "Namespace not found")
		}
		for _, d := range s.namespaces[name] {
			if matchesFilters(d, filters) {
				results = append(results, Result{d, similarity(queryConcepts, Concepts(d.Text))})
			}
		}
	}
	slices.SortFunc(results, func(a, b Result) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID)) })
	results = results[:min(len(results), in.TopK)]
	if s.behaviour.Rewrite != nil {
		results = s.behaviour.Rewrite(results)
	}
	return response{http.StatusOK, object{"results": results}}
}

func (s *Server) answer(r *http.Request) response {
	var in struct {
		Namespace    *string           `json:"namespace"`
		Query        string            `json:"query"`
		Model        string            `json:"ai_model"`
		ChatHistory  []json.RawMessage `json:"chat_history"`
		Temperature  float64           `json:"temperature"`
		HeaderPrompt string            `json:"header_prompt"`
		FooterPrompt string            `json:"footer_prompt"`
	}
	if !decodeStrict(r, &in) || in.Namespace == nil || *in.Namespace != "" || in.Query == "" || in.Model == "" {
		return errorResponse(http.StatusBadRequest, "Only direct mode with a named model is served")
	}
	answer := "This stand-in has no model."
	if s.behaviour.Answer != nil {
		answer = s.behaviour.Answer(in.Query)
	}
	return response{http.StatusOK, object{"answer": answer, "model": in.Model, "context_count": 0}}
}
