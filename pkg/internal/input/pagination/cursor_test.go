package pagination

import (
	"errors"
	"testing"
)

func TestDecode_RejectsCursorOfOtherType(t *testing.T) {
	type page struct{ After string }
	type other struct{ Seq int }
	cursor := Encode(page{After: "acme:müller:j doe"})
	if actual, err := Decode[page](cursor); err != nil || actual.After != "acme:müller:j doe" {
		t.Errorf("got %+v, %v", actual, err)
	}
	for _, invalid := range []string{cursor, "nonsense", cursor[:len(cursor)-2]} {
		if actual, err := Decode[other](invalid); !errors.Is(err, ErrInvalidCursor) {
			t.Errorf("%q opened as %+v, %v", invalid, actual, err)
		}
	}
}
