package answer

import (
	"errors"
	"regexp"
)

// ErrUnclosedReasoning reports a reply that ended inside the model's reasoning.
var ErrUnclosedReasoning = errors.New("the model stopped before it had finished reasoning")

// Some servers leave a model's reasoning in its reply. Where the
// chat template itself opens the block, the reply has only its end.
var (
	closedReasoning   = regexp.MustCompile(`(?is)<think(?:ing)?>.*?</think(?:ing)?>`)
	unopenedReasoning = regexp.MustCompile(`(?is)^.*</think(?:ing)?>`)
	unclosedReasoning = regexp.MustCompile(`(?i)<think(?:ing)?>`)
)

func stripReasoning(reply string) (string, error) {
	reply = closedReasoning.ReplaceAllString(reply, "")
	reply = unopenedReasoning.ReplaceAllString(reply, "")
	if unclosedReasoning.MatchString(reply) {
		return "", ErrUnclosedReasoning
	}
	return reply, nil
}
