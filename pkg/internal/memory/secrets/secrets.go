// Package secrets detects credentials and payment card numbers in text. Kinds reports the kinds found, never the values.
package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// DetectKinds returns the distinct kinds of secret in texts.
func DetectKinds(texts ...string) (kinds []string) {
	text := strings.Join(texts, "\n\n")
	lower := strings.ToLower(text)
	if hasCard(text) {
		kinds = append(kinds, "a payment card number")
	}
	if hasPassword(text, lower) {
		kinds = append(kinds, "a password")
	}
	if strings.Contains(text, "mmk_") && memantoKeyPattern().MatchString(text) {
		kinds = append(kinds, "a memanto-mcp API key")
	}
	for _, r := range vendorRules() {
		if r.matches(text, lower) {
			kinds = append(kinds, "a credential ("+r.ID+")")
		}
	}
	return kinds
}

// lazyRegexp compiles expression on first use, to keep start-up fast.
func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var memantoKeyPattern = lazyRegexp(`mmk_[a-z0-9]{20,}`)

var (
	passwordWords = []string{"password", "passwd", "passphrase", "passcode", "pwd", "passwort", "kennwort", "mot de passe", "contraseña", "пароль"}
	// The keyword, an optional qualifier, a verb or an operator, and the value.
	statedPassword = lazyRegexp(`(?i)(?:` + strings.Join(passwordWords, "|") + `)["']?` +
		`(?:(?: [\p{L}\p{N}'’.@-]+){0,6}?(?: (?:is|was|ist|lautet|est|es|to)(?: now)?:? |\s*[:=]\s*)| )(\S{6,})`)
	passwordPolicyPattern = lazyRegexp(`(?i)^\S+ (?:polic|length|rule|requirement|expir|rotation|histor)`)
	urlPassword           = lazyRegexp(`\b[a-z][a-z0-9+]*://[^\s:/@]+:([^\s:/@]{3,})@`)
	// A placeholder for a password: a mask, a variable, a template parameter, or code that fetches it.
	placeholder = lazyRegexp(`(?i)^(?:[*x•●#._-]+$|\$\{|\$\(|\$(?-i:[A-Z_][A-Z_0-9]*)$|%\w+%$|\{\{|\{[a-z_]+\}$|<[a-z_ -]+(?:>|$)|\[[a-z_ -]+(?:\]|$)|` +
		`[a-z_.\\]{3,}(?:\(|\[['"])|(?:os|process|system)\.(?:get)?env|env[.(\[:]|getenv|secrets\.|(?:your|my)[_-]?password|redacted$|password$|required$|hidden$)`)
	// The name of an algorithm, a password manager or a policy.
	securityTermPattern = lazyRegexp(`(?i)^(?:(?:aes-?(?:128|192|256)|sha-?(?:1|224|256|384|512)|rsa-?\d{4}|pbkdf2|argon2(?:id)?|md5|base64|2fa)(?:-[a-z0-9]+)*|` +
		`1password|\d+-(?:char|digit|bit|day)[a-z]*)$`)
)

func hasPassword(text, lower string) bool {
	isReal := func(match []string) bool { return !placeholder().MatchString(match[1]) }
	if strings.Contains(text, "@") && slices.ContainsFunc(urlPassword().FindAllStringSubmatch(text, -1), isReal) {
		return true
	}
	if !slices.ContainsFunc(passwordWords, func(word string) bool { return strings.Contains(lower, word) }) {
		return false
	}
	return slices.ContainsFunc(statedPassword().FindAllStringSubmatch(text, -1), isPasswordValue)
}

// isPasswordValue distinguishes "the password is hunter22" from "the password is required".
func isPasswordValue(match []string) bool {
	prefix := strings.TrimSpace(strings.TrimSuffix(match[0], match[1]))
	value := strings.TrimRight(match[1], ".,;:)")
	if unquoted := strings.Trim(value, "\"'`"); placeholder().MatchString(unquoted) || securityTermPattern().MatchString(unquoted) {
		return false
	}
	quoted := strings.ContainsAny(match[1][:1], "\"'`")
	if quoted || strings.HasSuffix(prefix, "=") {
		return true
	}
	if passwordPolicyPattern().MatchString(prefix) {
		return false
	}
	if strings.Contains(value, "://") || !strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsAny(value, "-/.") {
		return false // a link, or a date
	}
	return strings.ContainsAny(value, "0123456789!@#$%^&*_+") || strings.Count(value, "-") >= 3
}
