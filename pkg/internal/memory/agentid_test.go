package memory

import (
	"strings"
	"testing"
)

func TestParseScope_NormalizesCaseAndUnicode(t *testing.T) {
	for _, raw := range []string{"acme:müller:j.doe@x+1", " ACME : MU\u0308LLER :J.Doe@X+1 "} {
		if actual, err := ParseScope(raw); actual != "acme:müller:j.doe@x+1" {
			t.Errorf("%q: %q, %v", raw, actual, err)
		}
	}
}

func FuzzParseScope(f *testing.F) {
	for _, seed := range []string{"acme:matter-4711:user-jdoe", "A:É:*", "İ:ǅ", "#admin", "मामला:१"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		scope, err := ParseScope(raw)
		if err != nil {
			return
		}
		if again, err := ParseScope(string(scope)); again != scope || strings.ContainsAny(string(scope), " \n#=") || scope.Segments() > 3 {
			t.Fatalf("%q gave %q, then %q, %v", raw, scope, again, err)
		}
	})
}
