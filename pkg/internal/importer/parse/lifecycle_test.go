package parse

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"strings"
	"testing"
	"testing/fstest"
)

func TestRows_DetectsLifecycleState(t *testing.T) {
	for members, expected := range map[string]string{
		`"status":"Active"`:                        "a",
		`"deleted":false,"archived_at":null`:       "a",
		`"deleted_by":"","statement":"x"`:          `a (statement: x)`,
		`"status":"Done"`:                          "a (done)",
		`"state":"archived"`:                       "a (ended)",
		`"isActive":false`:                         "a (ended)",
		`"invalid_at":"2026-01-01"`:                "a (ended)",
		`"superseded_by":"b"`:                      "a (ended)",
		`"metadata":{"status":"obsolete"}`:         "a (ended)",
		`"is_deleted":1`:                           "(deleted)",
		`"deleted_at":"2026-01-01","deleted_by":7`: "(deleted)",
		`"status":"on hold"`:                       `a`,
		`"attributes":{"deleted":true}`:            "(deleted)",
		`"author":{"active":false}`:                "a",
		`"end_line":9,"closed":false,"op":"ADD"`:   `a (closed: false; end_line: 9; op: ADD)`,
		`"End Date":"2024-01-31"`:                  `"End Date" is "2024-01-31", which may mean`,
		`"terminated_on":"2024-01-31"`:             `"terminated_on" is "2024-01-31", which may mean`,
		`"void":true`:                              `"void" is true, which may mean`,
		`"is_true":false`:                          `"is_true" is false, which may mean`,
		`"Gelöscht":"ja"`:                          `"Gelöscht" is "ja", which may mean`,
		`"Outcome":"Rejected"`:                     `"Outcome" is "Rejected", which may mean`,
		`"op":"DELETE"`:                            `"op" is "DELETE", which may mean`,
		`"In force?":"yes","Still valid":true`:     `a (In force?: yes; Still valid: true)`,
		`"In force?":"no"`:                         `"In force?" is "no", which may mean`,
		`"discarded":true`:                         `"discarded" is true, which may mean`,
		`"overridden_by":"b"`:                      `"overridden_by" is "b", which may mean`,
		`"Notes":"Superseded by D7"`:               `a (Notes: Superseded by D7)`,
		`"Notes":"Replaced the old lock"`:          `a (Notes: Replaced the old lock)`,
		`"extra":{"deleted":true}`:                 "(deleted)",
		`"flags":["deleted"]`:                      `"flags" is "deleted", which may mean`,
		`"tags":["fees","obsolete"]`:               `a`,
		`"tags":["obsolete"],"status":"active"`:    "a",
		`"Rejected alternatives":"b"`:              `a (Rejected alternatives: b)`,
		`"status":0`:                               `"status" is 0, which may mean`,
		`"negated":true`:                           `"negated" is true, which may mean`,
		`"is_valid":false`:                         `"is_valid" is false, which may mean`,
		`"reviewStatus":"void"`:                    `add option 'ignore' "reviewStatus"`,
		`"archived":"perhaps"`:                     `"archived" is "perhaps", which may mean`,
	} {
		t.Run(members, func(t *testing.T) {
			actual := renderContents(new(File).Rows(strings.NewReader(`{"content":"a",` + members + `}`)))
			if actual != expected && (!strings.HasPrefix(actual, "invalid_argument") || len(expected) < 12 || !strings.Contains(actual, expected)) {
				t.Errorf("%s: got %s, expected %s", members, actual, expected)
			}
		})
	}
}

func TestRows_AppliesColumnsAndIgnoreOptions(t *testing.T) {
	const table = "Ref,Decision,Text,State,By when,Sure\n7,Bill monthly,other,CA,2026-05-01,High\n# 8,Bill weekly,,,,\n"
	named := func(pairs ...string) map[string]string {
		columns, err := ParseColumns(pairs)
		if err != nil {
			t.Fatal(err)
		}
		return columns
	}
	for expected, opts := range map[string]Options{
		`{"content":"Bill monthly","confidence":0.8,"due_at":"2026-05-01","external_id":"7"}`: {
			Columns: named("content=decision", "due=By When", "confidence=Sure", "id=Ref"), Ignore: []string{"state"},
		},
		`(Ref: 7; State: CA; By when: 2026-05-01; Sure: High)`:                                 {Columns: named("content=Decision")},
		`option 'column' content=Verdict names no column. The columns are: "Ref", "Decision",`: {Columns: named("content=Verdict")},
		`option 'column' title=Name names no column`:                                           {Columns: named("title=Name"), Ignore: []string{"state"}},
	} {
		t.Run(expected, func(t *testing.T) {
			if actual, _ := parseText(table, opts); !strings.Contains(actual, expected) || strings.Contains(actual, "weekly") {
				t.Errorf("got %s, expected %s", actual, expected)
			}
		})
	}
	actual, _ := parseText(readTestdata(t, "decisions.csv"), Options{})
	if !strings.Contains(actual, `"decision_id", "date", "decision", "rationale", "approved_by"`) || !strings.Contains(actual, "option 'column' content=decision") {
		t.Errorf("got %s", actual)
	}
	if _, err := ParseColumns([]string{"Decision=content"}); err == nil || !strings.Contains(err.Error(), "FIELD=COLUMN") {
		t.Errorf("got %v", err)
	}
}

func TestRows_ReadsValidToAndDeleteEvent(t *testing.T) {
	const expected = `{"content":"a","valid_to":"2024-01-31"}`
	if actual, _ := parseText("content,Effective To\na,2024-01-31\n", Options{}); actual != expected {
		t.Errorf("got %s", actual)
	}
	const events = `[{"id":"1","memory":"a","user_id":"u","event":"ADD"},{"id":"2","memory":"b","user_id":"u","event":"DELETE"}]`
	if actual := renderContents(new(File).Rows(strings.NewReader(events))); actual != "a | (deleted)" {
		t.Errorf("got %s", actual)
	}
}

func TestRows_AcceptsMem0ItemsWithoutUser(t *testing.T) {
	const export = `[{"id":"1","memory":"a","user_id":"robin"},{"id":"2","memory":"b","user_id":null,"session_id":"s"},{"id":"3","memory":"c","categories":[]}]`
	for workspace, expected := range map[string]string{"": ",,", "acme:*:mem0": "acme:robin:mem0,acme:s:mem0,acme:unassigned:mem0"} {
		t.Run("agent="+workspace, func(t *testing.T) {
			var agents []string
			for row, err := range (&File{Options: Options{Agent: workspace}}).Rows(strings.NewReader(export)) {
				if err = cmp.Or(err, row.Err); err != nil {
					t.Fatal(err)
				}
				agents = append(agents, row.AgentID)
			}
			if actual := strings.Join(agents, ","); actual != expected {
				t.Errorf("got %s, expected %s", actual, expected)
			}
		})
	}
}

func TestRows_ReadsZippedOpenMemoryBackup(t *testing.T) {
	var compressed bytes.Buffer
	archive := zip.NewWriter(&compressed)
	backup := `{"categories":[{"id":"c","name":"health"}],"memories":[{"id":"1","content":"a","state":"archived",` +
		`"archived_at":"2026-03-01","category_ids":["c"]}],"status_history":[` + strings.Repeat(`{"id":"0123456789"},`, 100_000) + `{}]}`
	if err := errors.Join(archive.AddFS(fstest.MapFS{"memories.json": {Data: []byte(backup)}}), archive.Close()); err != nil {
		t.Fatal(err)
	}
	const expected = `{"content":"a","tags":["health"],"provenance":"imported","source":"openmemory","external_id":"1"} ended 2026-03-01`
	if actual, _ := parseText(compressed.String(), Options{}); actual != expected {
		t.Errorf("got %s", actual)
	}
}
