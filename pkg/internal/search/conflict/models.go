package conflict

import (
	"slices"
)

// maxModelCandidates is the maximum number of candidates without a lexical score that a model compares with one statement.
const maxModelCandidates = 4

// The minimum similarities for reporting a candidate when there is no classifier, and for passing it to the classifier.
const (
	minReportSimilarity   = 0.5
	minClassifySimilarity = 0.15
	// minReportSimilaritySameTitle applies to clauses of one contract, whose shared name alone makes them similar.
	minReportSimilaritySameTitle = 0.75
)

// The classifier has false positives on texts that merely differ. So it must report a higher probability if the texts share
// less than a third of their terms.
const (
	minContradiction           = 0.3
	minContradictionLowOverlap = 0.75
	lowOverlapThreshold        = 0.34
)

func (s *statementSearch) canEmbed(c *claim) bool {
	return s.Similarities != nil && (!s.IsEmbedderEnglishOnly || !c.isNonEnglish)
}

func (s *statementSearch) canClassify(c *claim) bool {
	return s.Classify != nil && (!s.IsClassifierEnglishOnly || !c.isNonEnglish)
}

// hasModel reports whether a model applies to the statement. Models are unreliable on headings and long clauses.
func (s *statementSearch) hasModel() bool {
	return s.claim.isSentence && (s.canEmbed(s.claim) || s.canClassify(s.claim))
}

// selectCandidates returns the candidates with a lexical score, and up to maxModelCandidates others that a model can score.
func (s *statementSearch) selectCandidates(candidates []candidate) (selected []candidate) {
	remainingCount := maxModelCandidates
	for _, other := range candidates {
		switch {
		case other.score > 0:
			selected = append(selected, other)
		case remainingCount > 0 && other.sharesSubject() && s.isModelApplicable(other):
			selected = append(selected, other)
			remainingCount--
		}
	}
	return selected
}

// isModelApplicable reports whether a model's score for other would be reliable. Embedding similarity cannot distinguish
// agreement from contradiction, and the classifier reports most pairs of notes on one person as contradictions. In those cases,
// a lexical difference is required.
func (s *statementSearch) isModelApplicable(other candidate) bool {
	differs := s.claim.differsInFact(other.claim)
	if s.canClassify(s.claim) && s.canClassify(other.claim) {
		return differs || !other.hasFrequentName
	}
	return differs && s.canEmbed(other.claim) && !s.claim.repeats(other.claim)
}

// scoreWithModels updates the scores of selected with the models, and reports whether any model succeeded.
func (s *statementSearch) scoreWithModels(selected []candidate) bool {
	if len(selected) == 0 || !s.hasModel() {
		return false
	}
	similarities := s.computeSimilarities(selected)
	if s.canClassify(s.claim) {
		return s.classifyCandidates(selected, similarities)
	}
	for n, similarity := range similarities {
		other, threshold := &selected[n], float32(minReportSimilarity)
		if s.claim.sharesOnlyTitle(other.claim) {
			threshold = minReportSimilaritySameTitle
		}
		if similarity >= threshold && s.canEmbed(other.claim) {
			other.score = max(other.score, similarity)
		}
	}
	return similarities != nil
}

func (s *statementSearch) computeSimilarities(selected []candidate) []float32 {
	if !s.canEmbed(s.claim) || !slices.ContainsFunc(selected, func(other candidate) bool { return other.score == 0 }) {
		return nil
	}
	texts := make([]string, len(selected))
	for n, other := range selected {
		texts[n] = other.content
	}
	s.ModelInputCount += 1 + len(texts)
	return s.Similarities(s.Content, texts)
}

// classifyCandidates runs the classifier on the most similar candidate and on a few with a lexical score. It classifies few
// pairs, because it reports a contradiction for most pairs that are merely similar.
func (s *statementSearch) classifyCandidates(selected []candidate, similarities []float32) bool {
	nearest := 0
	if similarities != nil {
		nearest = slices.Index(similarities, slices.Max(similarities))
	}
	var classified []*candidate
	var pairs [][2]string
	for n := range selected {
		other := &selected[n]
		isNearest := n == nearest && (similarities == nil || similarities[n] >= minClassifySimilarity)
		if !s.canClassify(other.claim) || !isNearest && other.score == 0 {
			continue
		}
		if isNearest || len(pairs) < maxConflicts {
			classified = append(classified, other)
			pairs = append(pairs, [2]string{other.content, s.Content})
		}
		other.score = 0
	}
	if pairs == nil {
		return false
	}
	s.ModelInputCount += len(pairs)
	probabilities := s.Classify(pairs)
	for n, probability := range probabilities {
		if probability >= s.getContradictionThreshold(classified[n].claim) {
			classified[n].score = probability
		}
	}
	return probabilities != nil
}

func (s *statementSearch) getContradictionThreshold(other *claim) float32 {
	if s.claim.computeOverlap(other) >= lowOverlapThreshold {
		return minContradiction
	}
	return minContradictionLowOverlap
}
