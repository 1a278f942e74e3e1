package ledger

import (
	"cmp"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// The vector's hashes were computed outside Go. docs/ledger-format.md shows the same.
const (
	vectorHeader = `action=remember
agent_id=acme:matter-4711:user-jdoe
at=2026-01-10T09:00:00.000000Z
commit_content=3828f818d93de07f3d4afb945601dc4319faf7011f58c5cf743b1490a6d45ed3
confidence=0.95
format=1
memory_id=m1
memory_type=fact
prev_hash=0000000000000000000000000000000000000000000000000000000000000000
principal=key:jdoe
provenance=explicit_statement
seq=1
version=1
`
	vectorHash = "674f512a0625f388b30e667b04dbc413861dcbc2c10ba06f4a0cec2bf77c75bf"
)

func TestSeal_MatchesGoldenVector(t *testing.T) {
	e := &Entry{Header: Header{Format: 1, Agent: "acme:matter-4711:user-jdoe", At: time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC), Action: Remember,
		Principal: "key:jdoe", MemoryID: "m1", Version: 1, MemoryType: "fact", Provenance: "explicit_statement", Confidence: 0.95}}
	e.Body[Content] = Text{Salt: "000102030405060708090a0b0c0d0e0f", Value: "60-day notice period."}
	if e.Seal(Position{}); e.Encoded != vectorHeader || e.Hash != vectorHash {
		t.Errorf("got %s\n%s", e.Hash, e.Encoded)
	}
	if doc, _ := os.ReadFile("../../../docs/ledger-format.md"); !strings.Contains(string(doc), vectorHeader) || !strings.Contains(string(doc), vectorHash) {
		t.Error("docs/ledger-format.md does not show the vector")
	}
}

func newFullEntry() *Entry {
	at := time.Date(2026, 1, 10, 9, 0, 0, 1000, time.UTC)
	e := &Entry{Header: Header{Format: 1, Agent: "a", At: at, Action: Update, Principal: "p=é", RequestID: "r", MemoryID: "m", Version: 2, MemoryType: "goal",
		Provenance: "observed", ValidFrom: at.AddDate(1, 0, 0), ValidTo: at.AddDate(2, 0, 0), CreatedAt: at.AddDate(-1, 0, 0),
		Pattern: "tool", Erases: AllFields &^ Party.Set(), Scope: "a:* b:*", Deny: "a:b:*", KeyName: "k", KeyHash: "h", Role: "admin"}}
	for f := range Party {
		e.Body[f] = Text{Salt: strings.Repeat("0", 32), Value: f.String()}
	}
	e.Seal(Position{Seq: 41, Hash: vectorHash})
	return e
}

func TestFormat1_RoundTripsAndMatchesFixture(t *testing.T) {
	e := newFullEntry()
	decoded, err := Decode(e.Encoded, e.Hash)
	if err != nil || !reflect.DeepEqual(decoded.Header, e.Header) {
		t.Errorf("got %+v, %v", decoded, err)
	}
	if expected, _ := os.ReadFile("testdata/every-attribute.txt"); e.Encoded != string(expected) {
		t.Errorf("format 1 changed:\n%s", e.Encoded)
	}
}

func TestFormat2_RoundTripsAndMatchesFixture(t *testing.T) {
	at := time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC)
	var fixture strings.Builder
	for _, h := range []Header{
		{Action: Propose}, {Action: Quarantine}, {Action: Review}, {Action: UpdateKey},
		{OnBehalfOf: "jdoe"}, {DueAt: at}, {Done: true}, {ExternalHash: "e"}, {Targets: []uint64{2, 30}},
		{HoldID: "h"}, {ReviewID: "r"}, {Proposes: Retract}, {Verdict: "approve"}, {Author: "key:bot"},
	} {
		e := &Entry{Header: h}
		e.Format, e.Agent, e.At, e.Action = 2, "a", at, cmp.Or(h.Action, Update)
		e.Seal(Position{})
		decoded, err := Decode(e.Encoded, e.Hash)
		if err != nil || !reflect.DeepEqual(decoded.Header, e.Header) || !strings.Contains(e.Encoded, "format=2\n") {
			t.Errorf("%s: %v", e.Encoded, err)
		}
		if _, err := Decode(strings.Replace(e.Encoded, "format=2", "format=1", 1), ""); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s passed for format 1: %v", e.Encoded, err)
		}
		fixture.WriteString(strings.ReplaceAll(strings.ReplaceAll(e.Encoded, genesisHash, "0"), "\n", " ") + "\n")
	}
	if expected, _ := os.ReadFile("testdata/format-2.txt"); fixture.String() != string(expected) {
		t.Errorf("format 2 changed:\n%s", &fixture)
	}
}

func TestFormat3_RoundTripsAndMatchesFixture(t *testing.T) {
	at := time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC)
	offset := func(minutes int) Offset { return OffsetOf(at.In(time.FixedZone("", 60*minutes))) }
	e := &Entry{Header: Header{
		Format: 3, Agent: "a", At: at, Action: SetWall, Offsets: Offsets{From: offset(0), To: offset(330), Due: offset(-480)}, Pinned: true,
		BasedOn: []Link{{"t:w:a", "m1", 2, false}, {"t:w:b", "m2", 1, true}}, Person: "user:jdoe", WallsSet: "t:x:*", WallsLifted: "t:y:*",
	}}
	e.Body[Party] = Text{Salt: strings.Repeat("0", 32), Value: `{"name":"Globex"}`}
	e.Seal(Position{})
	decoded, err := Decode(e.Encoded, e.Hash)
	if err != nil || !reflect.DeepEqual(decoded.Header, e.Header) {
		t.Errorf("got %+v, %v", decoded, err)
	}
	if expected, _ := os.ReadFile("testdata/format-3.txt"); e.Encoded != string(expected) {
		t.Errorf("format 3 changed:\n%s", e.Encoded)
	}
}

func TestFormat4_RoundTripsAndMatchesFixture(t *testing.T) {
	at := time.Date(2026, 1, 10, 9, 0, 0, 0, time.UTC)
	headers := []Header{
		{Action: Update, Restates: 2, ReplacesFrom: &at, DueZone: "Europe/London"},
		{Action: Update, ReplacesFrom: new(time.Time)},
		{Action: Propose, Change: "set=content later=keep"},
		{Action: OpenConflict, MemoryID: "m1", Version: 1, ConflictsWith: []Link{{Agent: "t:w:b", MemoryID: "m2", Version: 3}}},
		{Action: RotateKey, KeyName: "tom", KeyHash: "00", GraceUntil: at},
	}
	var encoded strings.Builder
	for _, header := range headers {
		header.Format, header.Agent, header.At = 4, "a", at
		e := &Entry{Header: header}
		e.Seal(Position{})
		decoded, err := Decode(e.Encoded, e.Hash)
		if err != nil || !reflect.DeepEqual(decoded.Header, e.Header) {
			t.Errorf("Decode(%q) = %+v, %v", e.Encoded, decoded, err)
		}
		if _, err := Decode(strings.Replace(e.Encoded, "format=4", "format=3", 1), ""); !errors.Is(err, ErrMalformed) {
			t.Errorf("Decode accepted %q as format 3: %v", e.Encoded, err)
		}
		encoded.WriteString(strings.ReplaceAll(strings.ReplaceAll(e.Encoded, genesisHash, "0"), "\n", " ") + "\n")
	}
	if expected, _ := os.ReadFile("testdata/format-4.txt"); encoded.String() != string(expected) {
		t.Errorf("the encoding of format 4 changed:\n%s", &encoded)
	}
}

func TestChain_TombstoneCoversOnlyItsTargets(t *testing.T) {
	for erasedIndex, isValid := range map[int]bool{0: true, 1: false} {
		entries := []*Entry{{Header: Header{Action: Remember}}, {Header: Header{Action: Update}},
			{Header: Header{Action: Redact, Erases: Content.Set(), Targets: []uint64{1}}}}
		chain := Chain{Agent: "a"}
		for i, e := range entries {
			e.Agent, e.MemoryID = "a", "m"
			e.SetText(Content, "text")
			e.Seal(chain.Head)
			if i == erasedIndex {
				e.Body[Content] = Text{}
			}
			if err := chain.Add(e); err != nil {
				t.Fatal(err)
			}
		}
		if err := chain.End(); (err == nil) != isValid {
			t.Errorf("without the text of entry %d: %v", erasedIndex+1, err)
		}
	}
}

func TestDecode_RejectsInvalidHeader(t *testing.T) {
	for change, expected := range map[[2]string]error{
		{"format=1", "format=5\nfuture=x"}: ErrNewerFormat, {"format=1", "format=1\nfuture=x"}: ErrMalformed,
		{"seq=1", "seq=1\nseq=2"}: ErrMalformed, {"seq=1", "seq=x"}: ErrMalformed, {"format=1\n", ""}: ErrMalformed,
		{"format=1", "format=2\npinned=true"}: ErrMalformed, {"format=1", "due_offset=8\nformat=3"}: ErrMalformed,
		{"format=1", "done=true\nformat=1"}: ErrMalformed, {"format=1", "done=false\nformat=2"}: ErrMalformed,
	} {
		t.Run(change[1], func(t *testing.T) {
			if _, err := Decode(strings.Replace(vectorHeader, change[0], change[1], 1), ""); !errors.Is(err, expected) {
				t.Errorf("%q: got %v", change[1], err)
			}
		})
	}
}

func TestSeal_SaltsEqualTextDifferently(t *testing.T) {
	var e Entry
	e.SetText(Content, "yes")
	e.SetText(Title, "yes")
	if e.Seal(Position{}); e.Commitments[Content] == e.Commitments[Title] {
		t.Error("a short secret could be guessed from its commitment")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(vectorHeader)
	f.Add(newFullEntry().Encoded)
	f.Fuzz(func(t *testing.T, encoded string) {
		e, err := Decode(encoded, vectorHash)
		if err != nil {
			return
		}
		if (&Chain{Agent: e.Agent}).Add(e) == nil && encoded != vectorHeader {
			t.Fatal("another header passed under the vector's hash")
		}
	})
}
