package auth

import (
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// principalKinds are the prefixes of principal names.
var principalKinds = []string{"user:", "key:", "aws:", "token:", "loopback:", "os:"}

// SplitKind splits a principal's name into its prefix, such as "user:", and the rest. A bare name has no kind.
func SplitKind(person string) (kind, name string) {
	for _, kind := range principalKinds {
		if len(person) > len(kind) && strings.EqualFold(person[:len(kind)], kind) {
			return kind, person[len(kind):]
		}
	}
	return "", person
}

// PersonID is a principal or a bare name, normalised for comparison.
type PersonID struct {
	// Kind is "" for a bare name.
	Kind, Name string
}

// ParsePerson normalises a person's name, so that no way of typing or encoding it escapes a wall. It ignores
// letter case, whitespace, invisible characters, percent-encoding, Unicode compatibility forms and enclosing quotes.
func ParsePerson(text string) PersonID {
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKC.String(text))
	const quotes = `"'<>`
	kind, name := SplitKind(strings.Trim(text, quotes))
	return PersonID{Kind: kind, Name: strings.Trim(name, quotes)}
}

func (p PersonID) String() string { return p.Kind + p.Name }

// Matches reports whether p and other can be one person. A bare name matches a principal of any kind.
func (p PersonID) Matches(other PersonID) bool {
	return p.Name == other.Name && p.Name != "" && (p.Kind == other.Kind || p.Kind == "" || other.Kind == "")
}

// SamePerson is Matches for two names that are not parsed yet.
func SamePerson(a, b string) bool { return ParsePerson(a).Matches(ParsePerson(b)) }

// ClaimedPeople returns each person that an on_behalf_of value may name. A header that is sent twice is joined with a comma,
// and a mail address may follow a display name, as in Jane Doe <jdoe>.
func ClaimedPeople(claim string) (people []PersonID) {
	for _, separators := range []string{"", ",;", ",;<>()"} {
		for part := range strings.FieldsFuncSeq(claim, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			people = union(people, []PersonID{ParsePerson(part)})
		}
	}
	return people
}
