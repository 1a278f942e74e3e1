package secrets

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// rule is a Gitleaks rule. The Gitleaks detector is not used, because it compiles every rule at start-up and is designed for files.
type rule struct {
	ID, Regex, Path string
	SecretGroup     int
	Entropy         float64
	Keywords        []string

	compiled func() *regexp.Regexp
}

// genericRuleID matches any high-entropy value after a word such as "key" or "access", which includes many harmless references.
const genericRuleID = "generic-api-key"

var vendorRules = sync.OnceValue(func() []*rule {
	var set struct{ Rules []*rule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &set); err != nil {
		panic(err) // the rule set is pinned, and a test parses it
	}
	for _, r := range set.Rules {
		r.compiled = lazyRegexp(r.Regex)
	}
	return slices.DeleteFunc(set.Rules, func(r *rule) bool { return r.Path != "" || r.ID == genericRuleID })
})

func (r *rule) matches(text, lower string) bool {
	if !slices.ContainsFunc(r.Keywords, func(word string) bool { return strings.Contains(lower, word) }) {
		return false
	}
	return slices.ContainsFunc(r.compiled().FindAllStringSubmatch(text, -1), func(groups []string) bool {
		secret := cmp.Or(cmp.Or(groups[max(r.SecretGroup, 1):]...), groups[0])
		return shannonEntropy(secret) > r.Entropy
	})
}

// shannonEntropy returns the Shannon entropy of text in bits per byte.
func shannonEntropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if probability := float64(count) / float64(len(text)); count > 0 {
			bits -= probability * math.Log2(probability)
		}
	}
	return bits
}
