package ledger

import (
	"strconv"
	"strings"
)

// Link identifies a version of a memory that another depends on. It contains no text, so it survives erasure.
type Link struct {
	Agent    string
	MemoryID string
	Version  int
	// Ended reports that the version had already expired when it was linked.
	Ended bool
}

func (l Link) String() string {
	encoded := l.Agent + "/" + l.MemoryID + "/" + strconv.Itoa(l.Version)
	if l.Ended {
		return encoded + endedSuffix
	}
	return encoded
}

const endedSuffix = "/ended"

func parseLink(encoded string) (Link, error) {
	encoded, ended := strings.CutSuffix(encoded, endedSuffix)
	parts := strings.Split(strings.Clone(encoded), "/") // a view retains the link, and must not retain its header
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" {
		return Link{}, errMalformedValue
	}
	version, err := strconv.Atoi(parts[2])
	if err != nil || version < 1 {
		return Link{}, errMalformedValue
	}
	return Link{Agent: parts[0], MemoryID: parts[1], Version: version, Ended: ended}, nil
}
