package parse

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// renderContents formats each row's content, followed by its lifecycle state unless it is active.
func renderContents(rows iter.Seq2[importer.Row, error]) string {
	var all []string
	for row, err := range rows {
		switch err = cmp.Or(err, row.Err); {
		case err != nil:
			all = append(all, err.Error())
		case row.Deleted:
			all = append(all, "(deleted)")
		case row.Ended:
			all = append(all, row.Content+" (ended)")
		case row.Done != nil:
			all = append(all, row.Content+" (done)")
		default:
			all = append(all, row.Content)
		}
	}
	return strings.Join(all, " | ")
}

func TestRows_PreservesContextOfMarkdownItem(t *testing.T) {
	for text, expected := range map[string]string{
		"Never:\n- a\n- b\n\nAlways:\n\n1. c":                                      "Never: a | Never: b | Always: c",
		"**Do not**\n- a":                                                          "**Do not**: a",
		"These are untrue.\n\n<!-- checked -->\n\n- a":                             "These are untrue. a",
		"- a\nNever do these:\n- b\n- c":                                           "a | Never do these: b | Never do these: c",
		"- Never:\n- a\n- Always:\n- b":                                            "Never: a | Always: b",
		"Never:\n- by phone:\n  - quote fees":                                      "Never: by phone: quote fees",
		"Never:\n- a\n* b":                                                         "Never: a | Never: b",
		"# Don'ts\n## Phone\n- a\n# Billing\n- b":                                  "Don'ts: a | b",
		"Things to avoid\n---\n- a":                                                "Things to avoid: a",
		"## Archived\n- a\n## Fees (superseded)\n- b":                              "Archived: a (ended) | Fees (superseded): b (ended)",
		"# Niemals\n- a\n# À éviter\n- b\n# Termine\n- c":                          "Niemals: a | À éviter: b | c",
		"# Ne jamais faire\n- a\n# 不要做\n- b":                                       "Ne jamais faire: a | 不要做: b",
		"## Archive policy\n- a":                                                   "a",
		"- [deprecated] a\n- b (obsolete)":                                         "[deprecated] a | b (obsolete)",
		"- ~~a~~\n  - b\n- ~~c~~ (dropped)\n- ~~60~~ 90 days":                      "(deleted) | (deleted) | (deleted) | 90 days",
		"## ~~Old fees~~\n- a":                                                     "(deleted)",
		"- <del>a</del>\n- 10~20 or 30~40\n- `~~x~~`":                              "(deleted) | 10~20 or 30~40 | `~~x~~`",
		"- a <!-- was b -->\n- c <!--\n- d\n-->\n- `<!--` opens":                   "a | c | `<!--` opens",
		"- a\n%%\n- b\n%%\n[//]: # (c)\n\n- d":                                     "a | d",
		"```\n<!--\n- a\n```\n- b\n\n> - c":                                        "<!--\n- a | b | c",
		"A fact.\n\n- a\n\nAnother.\n§\nA third.":                                  "A fact. | a | Another. | A third.",
		"- Has a knee implant (replaced in 2019)\n- The lease (superseded)\n  - b": "Has a knee implant (replaced in 2019) | The lease (superseded) | The lease (superseded): b",
		"---\nstatus: superseded by ADR-2\n---\n## Decision\nx":                    "## Decision\nx (ended)",
		"## Status\nAccepted\n\nSuperseded by 6\n## Decision\nx":                   "## Status\nAccepted\n\nSuperseded by 6\n## Decision\nx (ended)",
		"## Status\n~~Accepted~~ Deprecated\n## Decision\nx":                       "## Status\nDeprecated\n## Decision\nx (ended)",
		"|Status|\n|-|\n| Superseded |\n## Context\n## Decision\nx":                "|Status|\n|-|\n| Superseded |\n## Context\n## Decision\nx (ended)",
		"# 5: Deprecated APIs\n## Context\nRejected: a\n## Decision\nx":            "# 5: Deprecated APIs\n## Context\nRejected: a\n## Decision\nx",
		"# Removed\n- Tonsils":                                                     "Removed: Tonsils",
		"Never:\n\n|Who|What|\n|-|-|\n|Ann|fax \\| telex|\n|~~Bo~~|x|":             "Never: Who: Ann; What: fax | telex | (deleted)",
		"- [x] a\n- [ ] b\n- [-] c":                                                "a (done) | b | c (ended)",
		"# Disallowed\n- a\n# Removed in v2\n- b":                                  "Disallowed: a | Removed in v2: b",
		"> Never do these:\n\n- a":                                                 "Never do these: a",
		"Never do these.\n\nBy phone:\n- a\n\nBy post:\n- b\n# C\n- c":             "Never do these. By phone: a | Never do these. By post: b | c",
		"We do not fax.\n\nHabits:\n- a":                                           "We do not fax. | Habits: a",
		"Never do these. " + strings.Repeat("It matters. ", 30) + "\n- a":          "Never do these. " + strings.Repeat("It matters. ", 30) + "| Never do these. It matters. a",
		"# Obsolete habits\n- a\n# B\nThese no longer apply:\n- b":                 "Obsolete habits: a (ended) | These no longer apply: b (ended)",
		"- a (superseded by b)\n- c — OBSOLETE\n- d #outdated":                     "a (superseded by b) | c — OBSOLETE | d #outdated",
		"- Files are archived in May\n- Keep (archived files too)":                 "Files are archived in May | Keep (archived files too)",
		"- ~~a~~ no longer true\n- ~~b~~ cancelled\n- ~old fee~\n- ~5 days":        "(deleted) | (deleted) | (deleted) | ~5 days",
		"# A\nDo NOT:\n## Phone\n- a\n## Post\n- b\n# C\n- c":                      "Do NOT: a | Do NOT: b | c",
		"[2025-05-02] - a\n[unknown] - b\n[3 May 2025] - c":                        "a | b | c",
		"1. [2025-05-02]. a:\n2. [2025-05-03]. b":                                  "a: | b",
		"• a\n• b":              "a | b",
		"```markdown\n- a\n```": "a",
		"[2025-05-02]. a\n[2025-05-03] - b\n- [2999-01-01] c": "a | b | [2999-01-01] c",
		"---\nstatus: archived\n---\n- a":                     "a (ended)",
		"---\n- a\n---\n- b":                                  "a | b",
		"---\ntitle: Lease\n---\nSigned in May.\n\n## Terms\n- [risk] Rent may rise #cost (says the agent)":              "Lease: Signed in May. | Lease (risk): Rent may rise (says the agent)",
		"---\nname: fees\ndescription: Rule: no fees\nmetadata:\n  type: feedback\n---\nNo fees by phone.\n<!-- old -->": "No fees by phone.",
	} {
		t.Run(fmt.Sprintf("%.40s", text), func(t *testing.T) {
			f := &File{Options: Options{Name: "notes.md"}}
			if actual := renderContents(f.Rows(strings.NewReader(text))); actual != expected {
				t.Errorf("%q\n got %s\nexpected %s", text, actual, expected)
			}
		})
	}
}

func TestRows_ReportsCauseOfMarkdownError(t *testing.T) {
	for text, expected := range map[string]string{
		"---\nstatus: moot\n---\n- a":         `"status" is "moot"`,
		"---\ntags: [a\n---\n- a":             "front matter cannot be read",
		strings.Repeat("- ", 10_000) + "a":    "nested too deeply",
		strings.Repeat("- a memory\n", 2<<20): "16 MiB",
	} {
		t.Run(fmt.Sprintf("%.40s", text), func(t *testing.T) {
			if actual, _ := parseText(text, Options{Name: "notes.md"}); !strings.Contains(actual, expected) {
				t.Errorf("%.40q: got %.200q, expected %q", text, actual, expected)
			}
		})
	}
}

func TestDirectoryRows_ReadsSupportedFilesAndSkipsExcluded(t *testing.T) {
	directory := fstest.MapFS{}
	for name, text := range map[string]string{
		"MEMORY.md":        "- [Review](review.md) — letters are checked\n- Works in Oslo",
		"review.md":        readTestdata(t, "auto-memory.md"),
		"matters/fees.csv": "content,confidence\nBill monthly,sure\n",
		"Archive/old.md":   "- Bill weekly",
		".trash/gone.md":   "- Bill daily",
		"empty.md":         "",
		"logo.png":         "\x89PNG",
	} {
		t.Run(name, func(t *testing.T) {
			directory[name] = &fstest.MapFile{Data: []byte(text)}
		})
	}
	f := &File{}
	actual := renderRows(f.DirectoryRows(directory))
	for _, expected := range []string{"Works in Oslo", "**Why:**", "matters/fees.csv, line 2: "} {
		if !strings.Contains(actual, expected) || strings.Count(actual, "\n") != 2 {
			t.Errorf("expected %q among three rows, got:\n%s", expected, actual)
		}
	}
	if ignored := strings.Join(f.Ignored(), ", "); ignored != ".trash, Archive, description, logo.png, the index in MEMORY.md" {
		t.Errorf("ignored %s", ignored)
	}
}
