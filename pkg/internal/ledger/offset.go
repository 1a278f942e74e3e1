package ledger

import "time"

// Offset is the UTC offset in which a date was given. The zero value means that none was stored.
type Offset struct {
	minutes int16
	isSet   bool
}

// Offsets holds the offsets of an entry's valid_from, valid_to and due_at.
type Offsets struct{ From, To, Due Offset }

const offsetLayout = "-07:00"

// OffsetOf returns the UTC offset of t.
func OffsetOf(t time.Time) Offset {
	_, seconds := t.Zone()
	return Offset{minutes: int16(seconds / 60), isSet: true}
}

// Zone returns o as a fixed zone, or fallback if o is unset.
func (o Offset) Zone(fallback *time.Location) *time.Location {
	if !o.isSet {
		return fallback
	}
	return time.FixedZone("", int(o.minutes)*60)
}

// String formats o like -08:00, or returns "" if o is unset.
func (o Offset) String() string {
	if !o.isSet {
		return ""
	}
	return time.Time{}.In(o.Zone(nil)).Format(offsetLayout)
}

func parseOffset(encoded string) (Offset, error) {
	t, err := time.Parse(offsetLayout, encoded)
	return OffsetOf(t), err
}
