package secrets

import "testing"

func TestHasCard_DistinguishesOtherNumbers(t *testing.T) {
	for name, test := range map[string]struct {
		text     string
		expected bool
	}{
		"labelled SIRET":             {"The landlord's SIRET is 30025539500018.", false},
		"unlabelled SIRET":           {"Halden SARL (30025539500018), Lyon", false},
		"label followed by a verb":   {"The tracking number is 4111111111111111.", false},
		"Diners Club":                {"Charge 30569309025904.", true},
		"SIRET digits named as card": {"Her card is 30025539500018.", true},
		"SIRET digits in card form":  {"Charge 3002 553950 0018.", true},
		"card after a SIRET":         {"SIRET 30025539500018, paid with 4111 1111 1111 1111", true},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := hasCard(test.text); actual != test.expected {
				t.Errorf("hasCard(%q) = %v, expected %v", test.text, actual, test.expected)
			}
		})
	}
}
