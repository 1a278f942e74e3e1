package memory

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// Limits on text, in code points.
const (
	MaxContentChars = 10000
	MaxNoteChars    = 1000 // a reason or an agent's description
	maxLabelChars   = 200  // a title, source or span
	maxURIChars     = 2000
	maxTagChars     = 100
	maxTags         = 32
)

// CheckText returns an error for the argument name if text exceeds limit code points or is not valid UTF-8.
func CheckText(name, text string, limit int) error {
	if n := utf8.RuneCountInString(text); n > limit {
		return apierror.Invalid("%s has %d characters; the limit is %d. Shorten it.", name, n, limit)
	}
	if !utf8.ValidString(text) {
		return apierror.Invalid("%s is not valid UTF-8. Convert it and try again.", name)
	}
	return nil
}

// CheckFraction returns an error for the argument name if value is outside [0, 1].
func CheckFraction(name string, value float64) error {
	if value >= 0 && value <= 1 {
		return nil
	}
	return apierror.Invalid("%s is %v. Pass a number from 0 to 1, such as 0.95 for 95%%.", name, value)
}

// ParseEnum returns the element of values that matches text, or an error for the argument name.
func ParseEnum(name, text string, values []string) (string, error) {
	value, ok := Canonical(values, text)
	if !ok {
		return "", apierror.Invalid("%s %.60q is unknown. Use one of: %s.", name, text, strings.Join(values, ", "))
	}
	return value, nil
}

// ParseTags normalises and validates raw, and removes blank and duplicate tags.
func ParseTags(raw []string) ([]string, error) {
	var tags []string
	for _, tag := range raw {
		if err := CheckText("a tag in tags", strings.TrimSpace(tag), maxTagChars); err != nil {
			return nil, err
		}
		tag = FoldCase(tag)
		if tag == "" || slices.Contains(tags, tag) {
			continue
		}
		if strings.ContainsFunc(tag, unicode.IsControl) {
			return nil, apierror.Invalid("tags: %q contains a line break or control character. Remove it.", tag)
		}
		tags = append(tags, tag)
		if len(tags) > maxTags {
			return nil, apierror.Invalid("tags has more than %d items. Keep only the tags that you will filter by.", maxTags)
		}
	}
	return tags, nil
}

// CheckReason returns an error if reason is blank or exceeds MaxNoteChars.
func CheckReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return apierror.Invalid("reason is blank. Pass a reason for the audit log.")
	}
	return CheckText("reason", reason, MaxNoteChars)
}
