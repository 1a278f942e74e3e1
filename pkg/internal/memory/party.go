package memory

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// Party is a person or a company that a memory is about. Its writer states it: nothing is extracted or merged.
type Party struct {
	Name string `json:"name"`
	// Role is free text, such as client, adverse or patient.
	Role string `json:"role,omitempty"`
	// AKA lists aliases of the party. Related lists other parties, such as its parent company.
	AKA     []string `json:"aka,omitempty"`
	Related []string `json:"related,omitempty"`
}

// Texts returns every string in p, which may be nil.
func (p *Party) Texts() []string {
	if p == nil {
		return nil
	}
	return slices.Concat([]string{p.Name, p.Role}, p.AKA, p.Related)
}

// encode returns p as JSON for a ledger body field, or "" if p is nil.
func (p *Party) encode() string {
	if p == nil {
		return ""
	}
	encoded, _ := json.Marshal(p) // cannot fail: its strings were checked as UTF-8
	return string(encoded)
}

// Names returns the party's own names: Name, and then AKA.
func (p *Party) Names() []string {
	if p == nil {
		return nil
	}
	return append([]string{p.Name}, p.AKA...)
}

const maxPartyNames = 20

// normalize validates p and returns its stored form, or nil if its name is "none".
func (p *Party) normalize() (*Party, error) {
	normalized := &Party{Name: strings.TrimSpace(p.Name), Role: FoldCase(p.Role), AKA: distinctNames(p.AKA), Related: distinctNames(p.Related)}
	switch {
	case IsNone(normalized.Name) && len(normalized.Texts()) == 2 && normalized.Role == "":
		return nil, nil
	case normalized.Name == "":
		return nil, apierror.Invalid("party.name is required.")
	case len(normalized.AKA) > maxPartyNames || len(normalized.Related) > maxPartyNames:
		return nil, apierror.Invalid("party accepts at most %d names in aka, and as many in related. Put the rest in another memory.", maxPartyNames)
	}
	for _, text := range normalized.Texts() {
		if err := CheckText("a name in party", text, maxLabelChars); err != nil {
			return nil, err
		}
	}
	return normalized, nil
}

func distinctNames(given []string) (names []string) {
	for _, name := range given {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) && len(names) <= maxPartyNames {
			names = append(names, name)
		}
	}
	return names
}
