package parse

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
)

// renderRows formats each row on one line: its fields, then its update time and lifecycle state.
func renderRows(rows iter.Seq2[importer.Row, error]) string {
	var lines []string
	for row, err := range rows {
		switch {
		case err != nil:
			lines = append(lines, err.Error())
		case row.Err != nil:
			lines = append(lines, row.Location+": "+row.Err.Error())
		case row.Deleted:
			lines = append(lines, "deleted")
		default:
			lines = append(lines, renderRow(row))
		}
	}
	return strings.Join(lines, "\n")
}

func renderRow(row importer.Row) string {
	draft, _ := json.Marshal(row.Draft)
	line := strings.TrimSpace(fmt.Sprint(row.AgentID, " ", row.CreatedAt, " ", string(draft)))
	if row.UpdatedAt != "" && row.UpdatedAt != row.CreatedAt {
		line += " updated " + row.UpdatedAt
	}
	if row.Ended {
		line += strings.TrimRight(" ended "+row.EndedAt+row.ReplacedBy, " ")
	}
	return line
}

func parseText(text string, opts Options) (string, *File) {
	f := &File{Options: opts}
	return renderRows(f.Rows(strings.NewReader(text))), f
}

func TestRows_ParsesEquivalentEncodingsAndFormats(t *testing.T) {
	const expected = `{"content":"Müller said \"yes\", twice","tags":["a","b"],"confidence":0.95}` + "\n" + `{"content":"two\nlines"}`
	const lines = `{"content":"Müller said \"yes\", twice","tags":["a","b"],"confidence":0.95}` + "\n" + `{"content":"two\nlines"}` + "\n"
	const sheet = "content,tags,confidence\n\"Müller said \"\"yes\"\", twice\",\"a,b\",0.95\n\"two\nlines\",,\n"
	array := "[" + strings.Replace(lines, "}\n{", "},\n{", 1) + "]"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(strings.Replace(sheet, "content,tags,confidence", "content, tags, confidence", 1), "\n", "\r\n"))
	var pretty bytes.Buffer
	_ = json.Indent(&pretty, []byte(`{"version":1,"memories":`+array+`}`), "", "  ")
	for name, text := range map[string]string{
		"JSON Lines": lines, "BOM, CRLF, blank lines": "\ufeff\r\n" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"), "a comment": "# notes\n" + lines,
		"other letter case": strings.ReplaceAll(lines, `"content"`, `"Content"`), "array": array, "wrapped": pretty.String(),
		"fenced": "```jsonl\n" + lines + "```\n", "fenced CSV": "```csv\n" + sheet + "```\n",
		"a fence with a title": "```json-lines title=\"notes\"\n" + lines + "```\n", "a fence saved as cells": "```csv,,\n" + sheet + "```,,\n",
		"CSV": sheet, "UTF-16": wide, "CR": strings.ReplaceAll(sheet, "\n", "\r"), "a title": "Memory\nExported 1 May, 2026\n,,\n" + sheet + ",,\n",
		"semicolons":  "sep=;\nText;Tags;CONFIDENCE\n\"Müller said \"\"yes\"\", twice\";\"a; b\";0,95\n\"two\nlines\";N/A\n",
		"tabs, typed": "content\ttags\tconfidence\nMüller said \"yes\", twice\ta|b\t95%\n\"two\nlines\"\t\t\n",
	} {
		t.Run(name, func(t *testing.T) {
			if actual, _ := parseText(text, Options{}); actual != expected {
				t.Errorf("%s:\n%s", name, actual)
			}
		})
	}
}

func TestRows_ReportsCauseOfParseError(t *testing.T) {
	for text, expected := range map[string]string{
		"":                                          "is empty",
		"PK\x03\x04":                                "workbook",
		"a,b\n1,2\n":                                "column named content",
		"content,tags\nM\xfcller,a\n":               "line 2 is not UTF-8",
		"content,tags\n\"open,a\nnext,b\n":          "line 2 opens a quote",
		"content,tags\none, two,a\n":                "line 2: invalid_argument: cell 3",
		"content,content\na,b\n":                    "two columns",
		"content,tags,source\na,,\nTotal\n":         "line 3: invalid_argument: it has one cell",
		"{\"content\":\"a\"}\n{\"content\n":         "line 2: invalid_argument: this is not one JSON object",
		`{"content":"a","Content":"b"}`:             "two fields",
		`{"name":"","entityType":"x"}`:              "no name",
		"```json\n{\n\"memories\": []\n}\n```":      "fence precedes the JSON",
		`{"archived":true,"memories":["a"]}`:        "marks them as no longer valid",
		`{"body":"a"}`:                              "no content",
		"[\n{\"content\":\"a\"},\n{oops}\n]":        "line 3 is not valid JSON",
		`[{"content":"a"}`:                          "not valid JSON",
		`{"agent_id":"x","memories":["a"]}`:         "outside the list",
		strings.Repeat("[", 100_000):                "max depth",
		`["` + strings.Repeat("x", 3<<20):           "exceeds 1 MiB",
		`{"content":"` + strings.Repeat("x", 3<<20): "exceeds 1 MiB",
	} {
		t.Run(fmt.Sprintf("%.40s", text), func(t *testing.T) {
			if actual, _ := parseText(text, Options{}); !strings.Contains(actual, expected) {
				t.Errorf("%.40q: got %.200q, expected %q", text, actual, expected)
			}
		})
	}
}

func TestRows_AppendsUnmappedColumnsAndAppliesDateOrder(t *testing.T) {
	actual, f := parseText("Owner,Content,Text,Created At\nx,a,b,03/04/26 9:00\n", Options{DateOrder: "dmy"})
	if actual != `2026-04-03 9:00 {"content":"a (Owner: x; Text: b)"}` || f.Ignored() != nil {
		t.Errorf("%s, ignoring %v", actual, f.Ignored())
	}
}

func readTestdata(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRows_MatchesGoldenFilesOfOtherPrograms(t *testing.T) {
	options := map[string]Options{
		"mem0.json":       {Agent: "acme:*:mem0"},
		"openmemory.json": {Agent: "acme:*:mem0"},
		"decisions.csv":   {Columns: map[string]string{"content": "decision"}},
	}
	goldenFiles, _ := filepath.Glob("testdata/*.want")
	for _, file := range goldenFiles {
		name := strings.TrimSuffix(filepath.Base(file), ".want")
		if name == "memanto.json" {
			continue
		}
		opts := options[name]
		opts.Name = name
		rows, f := parseText(readTestdata(t, name), opts)
		actual := fmt.Sprintf("%s, ignoring %q\n%s\n", f.Format, f.Ignored(), strings.Join(append([]string{rows}, f.Warnings()...), "\n"))
		if actual != readTestdata(t, name+".want") {
			t.Errorf("%s:\n%s", name, actual)
		}
	}
	if actual, _ := parseText(readTestdata(t, "mem0.json"), Options{}); !strings.Contains(actual, "more than one user_id") {
		t.Errorf("two users went into one agent:\n%s", actual)
	}
}

func TestMemantoRows_MatchesGoldenFile(t *testing.T) {
	var items []moorcheh.Item
	if err := json.Unmarshal([]byte(readTestdata(t, "memanto.json")), &items); err != nil {
		t.Fatal(err)
	}
	actual := renderRows((&File{}).MemantoRows(func(yield func(moorcheh.Item, error) bool) {
		for _, item := range items {
			yield(item, nil)
		}
	}))
	if actual+"\n" != readTestdata(t, "memanto.json.want") {
		t.Errorf("got:\n%s", actual)
	}
}

func FuzzRows(f *testing.F) {
	for _, seed := range []string{`{"content":"a","tags":["b"]}`, `{"results":[{"memory":"a","user_id":"u"}]}`, "content;tags\n\"a\nb\";c\n", "# h\n- a:\n  - b\n",
		"---\ntitle: t\n---\nLead:\n- [x] ~~a~~ b <!-- c -->\nNext:\n- [idea] d #e\n",
		`{"type":"entity","name":"a","entityType":"b","observations":["c"]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for row, err := range (&File{Options: Options{DateOrder: "dmy"}}).Rows(strings.NewReader(text)) {
			if err = cmp.Or(err, row.Err); err != nil && slices.Contains([]apierror.Code{apierror.Unavailable, apierror.Internal}, apierror.From(err).Code) {
				t.Fatalf("an error without a cause: %v", err)
			}
		}
	})
}
