package erasure

import (
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// A contact is a phone number or an email address, which a text may have in a form other than the one searched for.
// Such a variant is a near match and is not erased: a national number may be another country's, and a +tag another person's.
type contact interface {
	// findVariant returns the first variant of the contact in text, or "".
	findVariant(text string) string
}

// contactScore ranks a variant equal to the most similar names.
const contactScore = 0.9

const (
	// minPhoneDigits is the length of a number without its area code.
	minPhoneDigits = 7
	// phoneSuffixDigits is how many final digits identify a number, whatever its country code and trunk prefix.
	phoneSuffixDigits = 9
	// maxPhoneDigits is the limit of E.164, plus an international call prefix and a trunk prefix.
	maxPhoneDigits = 19
)

var (
	phonePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\(?\+?\d+(?:[\pZ\p{Pd}\p{Cf}./()]{1,3}\d+)*`) })
	digitPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })
	// emailPattern captures the local part without its +tag, and the domain.
	emailPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([\pL\pN][\pL\pN._'-]*)(?:(?:\+|%2[bB])[\pL\pN._+=-]*)?(?:@|%40)([\pL\pN-]+(?:\.[\pL\pN-]+)+)`)
	})
)

// parseContacts returns the contacts among the values of --matching.
func parseContacts(texts []string) (contacts []contact) {
	for _, text := range texts {
		text = norm.NFKC.String(text)
		if match := emailPattern().FindStringSubmatch(text); match != nil {
			contacts = append(contacts, mailbox{local: match[1], domain: match[2]})
		}
		for _, number := range phonePattern().FindAllString(text, -1) {
			digits := appendPhoneDigits("", digitPattern().FindAllString(strings.ReplaceAll(number, "(0)", " "), -1)...)
			if len(digits) >= minPhoneDigits {
				contacts = append(contacts, phoneNumber(digits))
			}
		}
	}
	return contacts
}

// mailbox is an email address without its +tag.
type mailbox struct{ local, domain string }

func (m mailbox) findVariant(text string) string {
	if !strings.ContainsAny(text, "@%") {
		return ""
	}
	for _, match := range emailPattern().FindAllStringSubmatch(text, -1) {
		if strings.EqualFold(match[1], m.local) && strings.EqualFold(match[2], m.domain) {
			return match[0]
		}
	}
	return ""
}

// phoneNumber is the digits of a number, without leading zeros.
type phoneNumber string

// findVariant tries every range of digit groups, because another number may directly precede or follow a phone number.
func (p phoneNumber) findVariant(text string) string {
	for _, run := range phonePattern().FindAllString(norm.NFKC.String(text), -1) {
		groups := digitPattern().FindAllString(strings.ReplaceAll(run, "(0)", " "), -1)
		for start := range groups {
			digits := ""
			for _, group := range groups[start:min(len(groups), start+maxPhoneDigits)] {
				if digits = appendPhoneDigits(digits, group); p.hasSameSuffix(digits) {
					return run
				}
			}
		}
	}
	return ""
}

func (p phoneNumber) hasSameSuffix(digits string) bool {
	length := min(len(p), len(digits), phoneSuffixDigits)
	return length >= minPhoneDigits && len(digits) <= maxPhoneDigits && strings.HasSuffix(digits, string(p[len(p)-length:]))
}

// appendPhoneDigits drops leading zeros, which are a trunk prefix or an international call prefix.
func appendPhoneDigits(digits string, groups ...string) string {
	return strings.TrimLeft(digits+strings.Join(groups, ""), "0")
}
