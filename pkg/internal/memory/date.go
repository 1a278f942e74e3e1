package memory

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
)

// Instant is a time in microseconds since the Unix epoch.
type Instant int64

// The lower and upper bound of an unbounded validity interval.
const (
	Always  Instant = math.MinInt64
	Forever Instant = math.MaxInt64
)

// At converts t to an Instant. It returns unbounded if t is zero.
func At(t time.Time, unbounded Instant) Instant {
	if t.IsZero() {
		return unbounded
	}
	return Instant(t.UnixMicro())
}

// Time returns the instant in UTC, or the zero time if it is unbounded.
func (i Instant) Time() time.Time {
	if i == Always || i == Forever {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

// String formats i as RFC 3339 in UTC, or returns "" if i is unbounded.
func (i Instant) String() string { return Date{At: i}.String() }

// Date is an instant with the offset in which it was given, so that it names the same day for every reader.
type Date struct {
	At     Instant
	Offset ledger.Offset
}

// DateOf converts t to a Date, preserving its UTC offset.
func DateOf(t time.Time) Date { return Date{At: Instant(t.UnixMicro()), Offset: ledger.OffsetOf(t)} }

// Format returns d as RFC 3339 in its own offset, or in zone if it has none. It returns "" if d is unbounded.
func (d Date) Format(zone *time.Location) string {
	if d.At == Always || d.At == Forever {
		return ""
	}
	return d.At.Time().In(d.Offset.Zone(cmp.Or(zone, time.UTC))).Format(time.RFC3339Nano)
}

func (d Date) String() string { return d.Format(time.UTC) }

// ParseDates parses text, the value of the argument name, and returns its first and last instant.
func (r Rules) ParseDates(name, text string) (start, end Date, err error) {
	span, err := r.parseSpan(name, text)
	if err != nil {
		return start, end, err
	}
	return DateOf(span.Start), DateOf(span.End), nil
}

func (r Rules) parseSpan(name, text string) (dateparse.Span, error) {
	span, err := dateparse.ParseAt(text, r.Zone, r.Now)
	if err != nil {
		return span, &apierror.Error{Code: apierror.InvalidArgument, Message: fmt.Sprintf("%s %.60q %v.", name, text, err), Kind: err}
	}
	return span, nil
}

// zoneName returns the IANA name of t's location, such as Europe/London, or "" for a fixed offset.
func zoneName(t time.Time) string {
	if name := t.Location().String(); strings.Contains(name, "/") {
		return name
	}
	return ""
}

// ParseInstants is Dates without the offsets.
func (r Rules) ParseInstants(name, text string) (start, end Instant, err error) {
	first, last, err := r.ParseDates(name, text)
	return first.At, last.At, err
}

// ParseDate parses an absolute date, as in an imported file. Relative dates are an error.
func ParseDate(name, text string, zone *time.Location) (start, end Instant, err error) {
	return Rules{Zone: zone}.ParseInstants(name, text)
}

// From returns ValidFrom with its UTC offset.
func (f *Fields) From() Date { return Date{f.ValidFrom, f.Offsets.From} }

// To returns ValidTo with its UTC offset.
func (f *Fields) To() Date { return Date{f.ValidTo, f.Offsets.To} }

// Deadline returns Due with its UTC offset.
func (f *Fields) Deadline() Date { return Date{f.Due(), f.Offsets.Due} }

// SetFrom sets ValidFrom with its offset.
func (f *Fields) SetFrom(d Date) { f.ValidFrom, f.Offsets.From = d.At, d.Offset }

// SetTo sets ValidTo with its offset.
func (f *Fields) SetTo(d Date) { f.ValidTo, f.Offsets.To = d.At, d.Offset }

// Short formats d for messages: only the day if d is its first or last instant, and otherwise to the second.
func (d Date) Short() string {
	t := d.At.Time().In(d.Offset.Zone(time.UTC))
	if clock := t.Format("15:04:05.999999"); clock == "00:00:00" || clock == "23:59:59.999999" {
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02 15:04:05 -07:00")
}
