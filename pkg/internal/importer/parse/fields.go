package parse

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
)

// readFields sets the text, date and number fields of row from r.
func (f *File) readFields(row *importer.Row, r record) error {
	texts := map[string]*string{
		"content": &row.Content, "memory_type": &row.Type, "title": &row.Title, "provenance": &row.Provenance, "source": &row.Source,
		"source_uri": &row.SourceURI, "source_span": &row.SourceSpan, "quote": &row.Quote, "captured_at": &row.CapturedAt,
		"valid_from": &row.ValidFrom, "due_at": &row.DueAt, "agent_id": &row.AgentID, "external_id": &row.ExternalID,
		"created_at": &row.CreatedAt, "updated_at": &row.UpdatedAt,
	}
	for _, m := range r {
		if m.field == "" || r.field(m.field).name != m.name {
			continue
		}
		var err error
		switch m.field {
		case "tags":
			row.Tags, err = decodeList(m)
		case "based_on":
			row.BasedOn, err = decodeList(m)
		case "confidence":
			err = decodeParam(params.Param{Name: m.name, Kind: params.Number}, normalizeConfidence(m), &row.Confidence)
		case "pinned":
			err = decodeParam(params.Param{Name: m.name, Kind: params.Boolean}, m.value, &row.Pinned)
		case "party":
			err = decodeParam(params.Party, m.value, &row.Party)
		case "version":
			row.Version, _ = strconv.Atoi(m.text()) // only used to order rows that share an id and a date
		default:
			if target := texts[m.field]; target != nil {
				err = decodeParam(params.Param{Name: m.name, Kind: params.String, Verbatim: m.field == "content"}, m.value, target)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeParam coerces value as p and stores it in target. It leaves target unchanged if value means "not given".
func decodeParam(p params.Param, value jsontext.Value, target any) error {
	coerced, err := p.Coerce(value)
	if err != nil || coerced == nil {
		return err
	}
	return json.Unmarshal(coerced, target)
}

func decodeList(m member) (items []string, err error) {
	err = decodeParam(params.Param{Name: m.name, Kind: params.List}, m.value, &items)
	return items, err
}

// confidenceWords maps words to the confidence scale of the tool descriptions: tentative, paraphrased, stated.
var confidenceWords = map[string]string{"low": "0.4", "medium": "0.6", "high": "0.8"}

// normalizeConfidence converts spreadsheet notations such as 0,95, 95% or high to a decimal number.
func normalizeConfidence(m member) jsontext.Value {
	if number, ok := confidenceWords[strings.ToLower(m.text())]; ok {
		return quoteJSON(number)
	}
	text, percent := strings.CutSuffix(m.text(), "%")
	text = strings.Replace(strings.TrimSpace(text), ",", ".", 1)
	if percent {
		text += "e-2"
	}
	if _, err := strconv.ParseFloat(text, 64); err != nil {
		return m.value
	}
	return quoteJSON(text)
}

var (
	shortDate       = lazyregexp.New(`^\s*(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b(.*)`)
	fractionalEpoch = lazyregexp.New(`^(\d{10})(?:(\d{3})\.\d+|\.(\d+))$`)
)

// normalizeDate converts a fractional Unix time to milliseconds and, if DateOrder is set, a date such as 03/04/2026 to year-month-day.
// It returns "" for a phrase such as "TBD".
func (f *File) normalizeDate(date string) string {
	if trimmed := strings.TrimSpace(date); trimmed == "" || noDatePhrase().MatchString(trimmed) {
		return ""
	}
	if groups := fractionalEpoch().FindStringSubmatch(date); groups != nil {
		return groups[1] + (groups[2] + groups[3] + "00")[:3]
	}
	if f.DateOrder == "" {
		return date
	}
	groups := shortDate().FindStringSubmatch(date)
	if groups == nil {
		return date
	}
	day, month, year := groups[1], groups[2], groups[3]
	if f.DateOrder == "mdy" {
		day, month = month, day
	}
	if len(year) == 2 && year < "69" {
		year = "20" + year
	} else if len(year) == 2 {
		year = "19" + year
	}
	return fmt.Sprintf("%s-%s-%s%s", year, month, day, groups[4])
}

// makeTag returns key followed by name, with whitespace collapsed and truncated to the maximum tag length.
func makeTag(key, name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	tag := []rune(key + strings.Join(words, " "))
	return string(tag[:min(len(tag), 100)])
}
