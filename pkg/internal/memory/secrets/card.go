package secrets

import (
	"slices"
	"strings"
)

var (
	// A card number is contiguous digits, or is grouped as printed on the card.
	cardPattern = lazyRegexp(`(?:^|[^\pL\pN/_.+-]|[\pL][.] ?)(\d{13,19}|\d{4}(?:[ \x{a0}.-]\d{4}){3,4}|\d{4}[ \x{a0}-]\d{6}[ \x{a0}-]\d{4,5})(?:$|[^\pL\pN_-])`)
	// Visa, Mastercard, American Express, Discover, JCB, UnionPay and Diners Club, each with its length.
	cardIssuer = lazyRegexp(`^(?:4\d{15}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|(?:6011|6[245]\d\d|35\d\d)\d{12}|3[068]\d{12})$`)
	// A label for another kind of number, or the start of an IBAN. One such number in ten passes the Luhn check.
	nonCardLabel = lazyRegexp(`(?i)(?:\b(?:invoice|order|tracking|reference|ref|imei|policy|claim|rechnung\pL*|facture|factura|siret|cnpj)\b` +
		`(?: no\.?| number| id)?(?: is| was| est| ist| lautet| es)?\W{0,3}|\b[a-z]{2}\d\d(?: [a-z0-9]{4})* )$`)
	cardWord = lazyRegexp(`(?i)card|carte|karte|tarjeta|diners`)
)

func hasCard(text string) bool {
	if len(digitsOf(text)) < 14 {
		return false
	}
	for _, match := range cardPattern().FindAllStringSubmatchIndex(text, -1) {
		digits := digitsOf(text[match[2]:match[3]])
		before := text[max(0, match[2]-40):match[2]]
		candidates := []string{digits}
		if len(digits) == 20 { // a year or a time is adjacent to the four groups
			candidates = []string{digits[:16], digits[4:]}
		}
		if isSIRET(text[match[2]:match[3]]) && !cardWord().MatchString(before) {
			continue
		}
		if slices.ContainsFunc(candidates, isCard) && !nonCardLabel().MatchString(before) {
			return true
		}
	}
	return false
}

func isCard(digits string) bool { return cardIssuer().MatchString(digits) && passesLuhn(digits) }

// isSIRET reports whether number is a French establishment number. Like a Diners Club number, that has 14 digits and
// passes the Luhn check. Its first nine digits pass the check too, which those of only one card in ten do.
func isSIRET(number string) bool {
	return len(number) == 14 && passesLuhn(number) && passesLuhn(number[:9])
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text)
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			digit *= 2
		}
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}
