package importer

import "regexp"

// FormatOptions replaces each option 'NAME' in message by prefix followed by NAME. The names are those of the fields
// of ImportRequest and parse.Options, in lower case with hyphens.
func FormatOptions(message, prefix string) string {
	return regexp.MustCompile(`option '([a-z-]+)'`).ReplaceAllString(message, prefix+"${1}")
}
