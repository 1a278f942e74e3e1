package access

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// checkPersonKnown returns an error for a wall that would bind nobody: its person has no active key and appears in no
// ledger or receipt.
func checkPersonKnown(ctx context.Context, svc *service.Service, c auth.Caller, wall *WallResult) error {
	svc = svc.ForTenant(auth.TenantOf(wall.Scope))
	walls, err := svc.ReadWalls(ctx)
	if err != nil || findWall(walls.Stored, wall) != nil {
		return err
	}
	person := auth.ParsePerson(wall.Person)
	// A key named tom does not show that anyone signs in as user:tom.
	if person.Kind != "user:" && boundKeyNames(svc, c, walls, wall.Person) != nil {
		return nil
	}
	isRetiredKey := func(seen auth.PersonID) bool {
		return seen.Kind == "key:" && !slices.ContainsFunc(walls.Keys, func(k auth.Key) bool { return k.Name == seen.Name && k.IsActive(svc.Repository.Now().Time()) })
	}
	canBeWalled := func(seen auth.PersonID) bool { return seen.Kind != "os:" && !isRetiredKey(seen) }
	scan, err := scanPeople(ctx, svc, c, func(seen auth.PersonID) bool { return seen.Matches(person) && canBeWalled(seen) })
	if err != nil || scan.foundTarget {
		return err
	}
	var candidates []string
	for _, p := range scan.sorted() {
		if canBeWalled(auth.ParsePerson(p.Name)) {
			candidates = append(candidates, p.Name)
		}
	}
	advice := scan.incomplete + " See the names with `memanto-mcp people`. For someone who is still to come, give new_person (--new-person)."
	if similar := similarPeople(wall.Person, candidates); similar != nil {
		advice = "Did you mean " + strings.Join(similar, " or ") + "? " + strings.TrimSpace(advice)
	}
	return apierror.Invalid("person %q has no active key and has not been seen in this store, so the wall may apply to nobody. %s",
		wall.Person, strings.TrimSpace(advice))
}

// similarPeople returns up to three candidates whose names are closest to typed, or nil if none is close.
func similarPeople(name string, candidates []string) (similar []string) {
	const maxSuggestions, maxDistance = 3, 0.5
	distances := map[string]float64{}
	for _, candidate := range candidates {
		if distances[candidate] = nameDistance(name, candidate); distances[candidate] <= maxDistance {
			similar = append(similar, candidate)
		}
	}
	slices.SortStableFunc(similar, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return similar[:min(len(similar), maxSuggestions)]
}

// nameDistance is 0 for equal names of any kind, and up to 1 for unrelated ones.
// It also compares single words, so that "Tom Baker" is close to key:tom and to user:tbaker@acme.example.
func nameDistance(a, b string) float64 {
	const wordPenalty = 0.1
	distance := editRatio(auth.ParsePerson(a).Name, auth.ParsePerson(b).Name)
	for _, aWord := range nameWords(a) {
		for _, bWord := range nameWords(b) {
			distance = min(distance, editRatio(aWord, bWord)+wordPenalty)
		}
	}
	return distance
}

// nameWords splits a person's name into words, without its kind and its mail domain.
func nameWords(person string) []string {
	_, name := auth.SplitKind(strings.ToLower(person))
	name, _, _ = strings.Cut(name, "@")
	return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// editRatio is the edit distance of a and b relative to their length. A reordering of the same letters counts as one edit.
func editRatio(a, b string) float64 {
	edits, aRunes, bRunes := levenshtein.ComputeDistance(a, b), []rune(a), []rune(b)
	slices.Sort(aRunes)
	slices.Sort(bRunes)
	if edits == 2 && slices.Equal(aRunes, bRunes) {
		edits = 1
	}
	return float64(edits) / float64(max(len(aRunes), len(bRunes), 1))
}
