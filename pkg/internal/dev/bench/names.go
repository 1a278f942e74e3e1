package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
)

// labelledName is a party with its label in Tags, or an alias with the labels of its parties in Evidence.
type labelledName struct {
	Name           string
	Tags, Evidence []string
}

type namePair struct {
	A, B string
	Same bool
}

// partyIndex holds one text per party and an inverted index of their terms, like that of the catalog.
type partyIndex struct {
	parties  []labelledName
	texts    []*names.Text
	postings map[string][]int
}

func formatPartyText(name string) string { return "Opposing party: " + name }

func newPartyIndex(parties []labelledName) *partyIndex {
	r := &partyIndex{parties: parties, postings: map[string][]int{}}
	for i, party := range parties {
		r.texts = append(r.texts, names.Tokenize(formatPartyText(party.Name)))
		for _, token := range analysis.Analyze(formatPartyText(party.Name)).Tokens {
			term := analysis.Stem(token.Text)
			r.postings[term] = append(r.postings[term], i)
		}
	}
	return r
}

// findMatches returns the indexes of the parties that match query at grade Loose or higher, by descending score, and the number
// of candidate texts scanned.
func (r *partyIndex) findMatches(query string) (matches []int, candidateCount int) {
	name := names.Parse(query)
	var candidates []int
	for term, partyIndexes := range r.postings {
		if name.MayMatchTerm(term) {
			candidates = append(candidates, partyIndexes...)
		}
	}
	slices.Sort(candidates)
	candidates = slices.Compact(candidates)
	scores := map[int]float64{}
	for _, i := range candidates {
		if m := name.Find(r.texts[i]); m.Grade >= names.Loose {
			matches, scores[i] = append(matches, i), m.Score
		}
	}
	slices.SortStableFunc(matches, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return matches, len(candidates)
}

// measureNames measures the name matcher in isolation, without a store.
func (b *bench) measureNames() error {
	if b.dataDir == "" {
		return errors.New("this section requires -data")
	}
	var parties, aliases []labelledName
	var pairs []namePair
	if err := cmp.Or(
		readJSONLines(filepath.Join(b.dataDir, "names", "parties.jsonl"), &parties),
		readJSONLines(filepath.Join(b.dataDir, "names", "aliases.jsonl"), &aliases),
		readJSONLines(filepath.Join(b.dataDir, "names", "pairs.jsonl"), &pairs),
	); err != nil {
		return err
	}
	r := newPartyIndex(parties)
	var top1Count, top5Count, trueNegativeCount, scannedFractionSum float64
	started := time.Now()
	for _, alias := range aliases {
		isExpectedParty := func(party int) bool { return slices.Contains(alias.Evidence, parties[party].Tags[0]) }
		matches, candidateCount := r.findMatches(alias.Name)
		scannedFractionSum += float64(candidateCount) / float64(len(parties))
		rank := slices.IndexFunc(matches, isExpectedParty)
		if rank == 0 {
			top1Count++
		}
		if rank >= 0 && rank < 5 {
			top5Count++
		}
		// With its own party excluded, each alias is also a negative example.
		if len(slices.DeleteFunc(matches, isExpectedParty)) == 0 {
			trueNegativeCount++
		}
	}
	meanDuration := time.Since(started) / time.Duration(len(aliases))
	formatMean := func(count float64) string { return fmt.Sprintf("%.3f", count/float64(len(aliases))) }
	compareNames := func(p namePair) names.Match { return names.Parse(p.A).Compare(names.Parse(p.B)) }
	findInText := func(p namePair) names.Match { return names.Parse(p.A).Find(names.Tokenize(formatPartyText(p.B))) }
	return b.publishTables("names", table{
		{"right party first", "among five", "stranger gets none", "parties read", "one check"},
		{formatMean(top1Count), formatMean(top5Count), formatMean(trueNegativeCount), formatMean(scannedFractionSum), formatDuration(meanDuration)},
	}, table{
		{"F1 on the pairs", "similar or the same", "loose too"},
		{"two names", formatF1Score(pairs, compareNames, names.Similar), formatF1Score(pairs, compareNames, names.Loose)},
		{"a name in a text", formatF1Score(pairs, findInText, names.Similar), formatF1Score(pairs, findInText, names.Loose)},
	})
}

func formatF1Score(pairs []namePair, match func(namePair) names.Match, minGrade names.Grade) string {
	var truePositiveCount, errorCount float64
	for _, p := range pairs {
		switch isMatch := match(p).Grade >= minGrade; {
		case isMatch && p.Same:
			truePositiveCount++
		case isMatch != p.Same:
			errorCount++
		}
	}
	return fmt.Sprintf("%.3f", 2*truePositiveCount/(2*truePositiveCount+errorCount))
}
