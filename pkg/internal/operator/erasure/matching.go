package erasure

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
)

// NamePatterns are the names that an erasure or an access request searches for.
type NamePatterns []*names.Name

const maxPatterns = 100

// ParseNamePatterns parses the values of --matching.
func ParseNamePatterns(texts []string) (patterns NamePatterns, err error) {
	if len(texts) == 0 || len(texts) > maxPatterns {
		return nil, apierror.Invalid("--matching accepts 1 to %d texts. Pass the person's name, address or number.", maxPatterns)
	}
	for _, text := range texts {
		if err := memory.CheckText("--matching", text, memory.MaxContentChars); err != nil {
			return nil, err
		}
		pattern := names.Parse(text)
		if pattern.Len() < 2 {
			return nil, apierror.Invalid("--matching requires at least two characters that are letters or digits. " +
				"Pass the person's name, address or number.")
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// In reports whether text contains any pattern of n as whole words.
func (n NamePatterns) In(text string) bool {
	if len(n) == 0 || text == "" {
		return false
	}
	read := names.Tokenize(text)
	return slices.ContainsFunc(n, func(pattern *names.Name) bool { return pattern.OccursIn(read) })
}

// matchingFields returns the fields of version that match n.
func (n NamePatterns) matchingFields(version *view.Version) (fields ledger.FieldSet) {
	version.Texts(func(f ledger.Field, text string) {
		if n.In(text) {
			fields = fields.With(f)
		}
	})
	return fields
}

// matchingWriters returns the principals and on_behalf_of values in the headers of v that match n.
func (n NamePatterns) matchingWriters(v *view.View) (found []string) {
	writers := map[string]bool{}
	for version := range v.AllWrites() {
		writers[version.Principal], writers[version.OnBehalfOf], writers[v.ApproverOf(version)] = true, true, true
	}
	for r := range v.Annotations() {
		writers[r.Principal] = true
	}
	for writer := range writers {
		if n.In(writer) {
			found = append(found, writer)
		}
	}
	return found
}

// Matching returns a Criterion for each version and annotation that matches patterns. If a version's content, party name
// or file path matches, all its fields are selected, since its title, tags and quote concern the same person. With whole,
// all versions of a matching memory are selected.
func Matching(patterns NamePatterns, whole bool) Criterion {
	return func(v *view.View, topic string) (fragments []Fragment) {
		for version := range v.WritesOf(topic) {
			fields := patterns.matchingFields(version)
			isNamed := slices.ContainsFunc(version.Party.Names(), patterns.In) || version.IsFile() && fields.Has(ledger.Source)
			if fields.Has(ledger.Content) || isNamed {
				fields = ledger.MemoryFields
			}
			if fields != 0 {
				fragments = append(fragments, versionFragment(version, fields))
			}
		}
		for r := range v.AnnotationsOn(topic) {
			if patterns.In(r.Text) {
				fragments = append(fragments, annotationFragment(r, r.Field.Set()))
			}
		}
		if !whole || fragments == nil {
			return fragments
		}
		if all := memoryFragments(v, topic); all != nil { // nil for an agent's own annotation or a hold's reason
			return all
		}
		return fragments
	}
}

// matchAll is the Criterion for all text of a ledger, except the reasons that document its erasures.
func matchAll(v *view.View, topic string) (fragments []Fragment) {
	for version := range v.WritesOf(topic) {
		if version.Present != 0 {
			fragments = append(fragments, versionFragment(version, ledger.MemoryFields))
		}
	}
	for r := range v.AnnotationsOn(topic) {
		if r.Text != "" && r.Action != ledger.Redact {
			fragments = append(fragments, annotationFragment(r, ledger.MemoryFields.With(r.Field)))
		}
	}
	return fragments
}
