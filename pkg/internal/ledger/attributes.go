package ledger

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// attribute is one line of a header.
type attribute struct {
	name string
	// minFormat is the ledger format that introduced the attribute.
	minFormat int
	codec
}

// codec encodes and decodes one header value. An absent value is "".
type codec struct {
	get func(*Header) string
	set func(*Header, string) error
}

// attributes lists every header attribute, sorted by name.
var attributes = sortedWithCommitments([]attribute{
	{"action", 1, stringCodec(func(h *Header) *Action { return &h.Action })},
	{"agent_id", 1, stringCodec(func(h *Header) *string { return &h.Agent })},
	{"at", 1, timeCodec(func(h *Header) *time.Time { return &h.At })},
	{"confidence", 1, codec{formatConfidence, parseConfidence}},
	{"created_at", 1, timeCodec(func(h *Header) *time.Time { return &h.CreatedAt })},
	{"deny", 1, stringCodec(func(h *Header) *string { return &h.Deny })},
	{"erases", 1, newCodec(func(h *Header) *FieldSet { return &h.Erases }, formatFields, parseFields)},
	{"format", 1, intCodec(func(h *Header) *int { return &h.Format })},
	{"key_hash", 1, stringCodec(func(h *Header) *string { return &h.KeyHash })},
	{"key_name", 1, stringCodec(func(h *Header) *string { return &h.KeyName })},
	{"memory_id", 1, stringCodec(func(h *Header) *string { return &h.MemoryID })},
	{"memory_type", 1, stringCodec(func(h *Header) *string { return &h.MemoryType })},
	{"pattern", 1, stringCodec(func(h *Header) *string { return &h.Pattern })},
	{"prev_hash", 1, stringCodec(func(h *Header) *string { return &h.PrevHash })},
	{"principal", 1, stringCodec(func(h *Header) *string { return &h.Principal })},
	{"provenance", 1, stringCodec(func(h *Header) *string { return &h.Provenance })},
	{"request_id", 1, stringCodec(func(h *Header) *string { return &h.RequestID })},
	{"role", 1, stringCodec(func(h *Header) *string { return &h.Role })},
	{"scope", 1, stringCodec(func(h *Header) *string { return &h.Scope })},
	{"seq", 1, newCodec(func(h *Header) *uint64 { return &h.Seq }, formatSeq, parseSeq)},
	{"valid_from", 1, timeCodec(func(h *Header) *time.Time { return &h.ValidFrom })},
	{"valid_to", 1, timeCodec(func(h *Header) *time.Time { return &h.ValidTo })},
	{"version", 1, intCodec(func(h *Header) *int { return &h.Version })},

	{"author", 2, stringCodec(func(h *Header) *string { return &h.Author })},
	{"done", 2, boolCodec(func(h *Header) *bool { return &h.Done })},
	{"due_at", 2, timeCodec(func(h *Header) *time.Time { return &h.DueAt })},
	{"external_hash", 2, stringCodec(func(h *Header) *string { return &h.ExternalHash })},
	{"hold_id", 2, stringCodec(func(h *Header) *string { return &h.HoldID })},
	{"on_behalf_of", 2, stringCodec(func(h *Header) *string { return &h.OnBehalfOf })},
	{"proposes", 2, stringCodec(func(h *Header) *Action { return &h.Proposes })},
	{"review_id", 2, stringCodec(func(h *Header) *string { return &h.ReviewID })},
	{"targets", 2, newCodec(func(h *Header) *[]uint64 { return &h.Targets }, listFormatter(formatSeq), parseAscending)},
	{"verdict", 2, stringCodec(func(h *Header) *string { return &h.Verdict })},

	{"based_on", 3, newCodec(func(h *Header) *[]Link { return &h.BasedOn }, listFormatter(Link.String), listParser(parseLink))},
	{"due_offset", 3, offsetCodec(func(h *Header) *Offset { return &h.Offsets.Due })},
	{"origin", 3, stringCodec(func(h *Header) *string { return &h.Origin })},
	{"person", 3, stringCodec(func(h *Header) *string { return &h.Person })},
	{"pinned", 3, boolCodec(func(h *Header) *bool { return &h.Pinned })},
	{"valid_from_offset", 3, offsetCodec(func(h *Header) *Offset { return &h.Offsets.From })},
	{"valid_to_offset", 3, offsetCodec(func(h *Header) *Offset { return &h.Offsets.To })},
	{"walls_lifted", 3, stringCodec(func(h *Header) *string { return &h.WallsLifted })},
	{"walls_set", 3, stringCodec(func(h *Header) *string { return &h.WallsSet })},

	{"change", 4, stringCodec(func(h *Header) *string { return &h.Change })},
	{"conflicts_with", 4, newCodec(func(h *Header) *[]Link { return &h.ConflictsWith }, listFormatter(Link.String), listParser(parseLink))},
	{"created_offset", 4, offsetCodec(func(h *Header) *Offset { return &h.CreatedOffset })},
	{"due_zone", 4, stringCodec(func(h *Header) *string { return &h.DueZone })},
	{"grace_until", 4, timeCodec(func(h *Header) *time.Time { return &h.GraceUntil })},
	{"replaces_from", 4, newCodec(func(h *Header) **time.Time { return &h.ReplacesFrom }, formatLowerBound, parseLowerBound)},
	{"restates", 4, intCodec(func(h *Header) *int { return &h.Restates })},
})

func sortedWithCommitments(all []attribute) []attribute {
	for f := range NumFields {
		since := 1
		if f >= Party {
			since = 3
		}
		all = append(all, attribute{"commit_" + f.String(), since, stringCodec(func(h *Header) *string { return &h.Commitments[f] })})
	}
	slices.SortFunc(all, func(a, b attribute) int { return strings.Compare(a.name, b.name) })
	return all
}

var errMalformedValue = errors.New("malformed value")

func newCodec[T any](field func(*Header) *T, format func(T) string, parse func(string) (T, error)) codec {
	return codec{
		get: func(h *Header) string { return format(*field(h)) },
		set: func(h *Header, encoded string) (err error) {
			*field(h), err = parse(encoded)
			return err
		},
	}
}

func stringCodec[T ~string](field func(*Header) *T) codec {
	return newCodec(field, func(s T) string { return string(s) }, func(s string) (T, error) { return T(s), nil })
}

func timeCodec(field func(*Header) *time.Time) codec {
	return newCodec(field, FormatTime, func(s string) (time.Time, error) { return time.Parse(time.RFC3339, s) })
}

func offsetCodec(field func(*Header) *Offset) codec {
	return newCodec(field, Offset.String, parseOffset)
}

func intCodec(field func(*Header) *int) codec {
	format := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	return newCodec(field, format, strconv.Atoi)
}

func boolCodec(field func(*Header) *bool) codec {
	format := func(set bool) string {
		if set {
			return "true"
		}
		return ""
	}
	parse := func(s string) (bool, error) {
		if s != "true" {
			return false, errMalformedValue
		}
		return true, nil
	}
	return newCodec(field, format, parse)
}

func listFormatter[T any](format func(T) string) func([]T) string {
	return func(items []T) string {
		parts := make([]string, len(items))
		for i, item := range items {
			parts[i] = format(item)
		}
		return strings.Join(parts, " ")
	}
}

func listParser[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(encoded string) (items []T, _ error) {
		for part := range strings.SplitSeq(encoded, " ") {
			item, err := parse(part)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
}

// formatConfidence encodes Confidence whenever MemoryType is set, because 0 is a valid value.
func formatConfidence(h *Header) string {
	if h.MemoryType == "" {
		return ""
	}
	return strconv.FormatFloat(h.Confidence, 'f', -1, 64)
}

func parseConfidence(h *Header, encoded string) (err error) {
	h.Confidence, err = strconv.ParseFloat(encoded, 64)
	return err
}

// unboundedText encodes a lower bound that is earlier than every instant.
const unboundedText = "unbounded"

func formatLowerBound(bound *time.Time) string {
	if bound == nil {
		return ""
	}
	return cmp.Or(FormatTime(*bound), unboundedText)
}

func parseLowerBound(encoded string) (*time.Time, error) {
	if encoded == unboundedText {
		return new(time.Time), nil
	}
	bound, err := time.Parse(time.RFC3339, encoded)
	return &bound, err
}

func formatSeq(seq uint64) string { return strconv.FormatUint(seq, 10) }

func parseSeq(encoded string) (uint64, error) { return strconv.ParseUint(encoded, 10, 63) }

func parseAscending(encoded string) ([]uint64, error) {
	seqs, err := listParser(parseSeq)(encoded)
	var previous uint64
	for _, seq := range seqs {
		if seq <= previous {
			return nil, errMalformedValue
		}
		previous = seq
	}
	return seqs, err
}

func formatFields(fields FieldSet) string { return strings.Join(fields.Names(), " ") }

func parseFields(encoded string) (fields FieldSet, _ error) {
	for name := range strings.SplitSeq(encoded, " ") {
		f, known := ParseField(name)
		if !known {
			return 0, errMalformedValue
		}
		fields = fields.With(f)
	}
	return fields, nil
}
