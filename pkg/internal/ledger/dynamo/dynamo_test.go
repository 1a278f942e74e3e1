//go:build withtools

package dynamo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
)

const agent = "acme:matter-4711:user-jdoe"

func TestStore(t *testing.T) {
	proxy := awstest.Start(t)
	open := func(t *testing.T) *Store {
		t.Cleanup(func() { proxy.InjectFault(nil) })
		records, audit := proxy.CreateTables(t)
		return New(proxy.Config("store"), records, audit)
	}
	storetest.Run(t, func(t *testing.T) ledger.Store { return open(t) })
	for name, check := range map[string]func(*testing.T, *Store, *awstest.Proxy){
		"AuditRows": testAuditRows, "NoRecordWithoutAuditRow": testNoRecordWithoutAuditRow,
		"UnclearReplies": testAmbiguousResponses, "LostRequestThenRival": testLostRequestThenConflict, "Outage": testOutage,
		"Gaps": testGaps, "ManyPagesOfEntries": testManyPagesOfEntries, "ManyPagesOfAgents": testManyPagesOfAgents,
		"MissingAuditRow": testMissingAuditRow, "LongThrottling": testLongThrottling, "FailureKeepsAMemoryWhole": testFailureDoesNotSplitMemory,
		"LostNoteReply": testLostMetadataResponse, "EraseMissingRecord": testEraseMissingRecord, "LargeErasureProgresses": testLargeErasureProgresses,
		"RestoredAndClock": testRestoredFlagAndClock, "UnmarkedOrder": testUnmarkedTombstone, "OldParts": testLegacyBlobParts,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t), proxy) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendMemories(t *testing.T, s *Store, prev ledger.Position, contents ...string) ([]*ledger.Entry, error) {
	entries := storetest.Memories(agent, prev, contents...)
	return entries, s.Append(t.Context(), slices.Values(entries))
}

func hashes(t *testing.T, entries iter.Seq2[*ledger.Entry, error]) (all []string) {
	t.Helper()
	for e, err := range entries {
		must(t, err)
		all = append(all, e.Hash)
	}
	return all
}

func assertRecords(t *testing.T, s *Store, expected ...*ledger.Entry) {
	t.Helper()
	actual := hashes(t, s.Read(t.Context(), agent, 0, 0))
	if !slices.EqualFunc(actual, expected, func(hash string, e *ledger.Entry) bool { return hash == e.Hash }) {
		t.Fatalf("got %d records, expected %d, or they differ", len(actual), len(expected))
	}
}

func assertBothTables(t *testing.T, s *Store, expected ...*ledger.Entry) {
	t.Helper()
	assertRecords(t, s, expected...)
	if !slices.Equal(hashes(t, s.ReadAudit(t.Context(), agent, 0)), hashes(t, s.Read(t.Context(), agent, 0, 0))) {
		t.Fatal("the audit table differs from the records")
	}
}

// once applies a fault to the next call alone.
func once(fault awstest.Fault) awstest.Fault {
	var done atomic.Bool
	return func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if done.Swap(true) {
			return send()
		}
		return fault(call, send)
	}
}

func loseReply(_ awstest.Call, send func() awstest.Reply) awstest.Reply {
	send()
	return awstest.Reply{}
}

func failWith(status int, code, extra string) awstest.Fault {
	return func(awstest.Call, func() awstest.Reply) awstest.Reply {
		return awstest.NewErrorReply(status, code, extra)
	}
}

func cancel(reason string) awstest.Fault {
	return failWith(http.StatusBadRequest, "TransactionCanceledException", `,"CancellationReasons":[{"Code":"None"},{"Code":"`+reason+`"}]`)
}

func testAuditRows(t *testing.T, s *Store, _ *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, "privileged text")
	must(t, err)
	row, err := s.queryFirst(t.Context(), s.auditRange(agent, 1, 1))
	must(t, err)
	if stringAttribute(row, "action") != "remember" || stringAttribute(row, "principal") != "test" {
		t.Errorf("the row is not plain attributes: %v", row)
	}
	for name := range row {
		if strings.Contains(stringAttribute(row, name), "privileged") {
			t.Errorf("%s holds memory text", name)
		}
	}
	actual, err := decodeAudit(row)
	must(t, err)
	entries[0].Body = [ledger.NumFields]ledger.Text{}
	if !reflect.DeepEqual(actual, entries[0]) {
		t.Errorf("got %+v, expected %+v", actual, entries[0])
	}
}

func testNoRecordWithoutAuditRow(t *testing.T, s *Store, _ *awstest.Proxy) {
	_, err := s.client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: s.audit, Item: auditKey(agent, 1)})
	must(t, err)
	if _, err := appendMemories(t, s, ledger.Position{}, "one"); !errors.Is(err, ledger.ErrMalformed) {
		t.Fatalf("got %v, expected ErrMalformed", err)
	}
	assertRecords(t, s)
	if names, err := s.List(t.Context(), "", "", 10); err != nil || names != nil {
		t.Fatalf("the directory holds %v, %v", names, err)
	}
}

// The service retries a conflict until its deadline, so corruption must not be reported as one.
func testMissingAuditRow(t *testing.T, s *Store, _ *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, "one")
	must(t, err)
	_, err = s.client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: s.audit, Key: auditKey(agent, 1)})
	must(t, err)
	if _, err := appendMemories(t, s, entries[0].Position(), "two"); !errors.Is(err, ledger.ErrMalformed) {
		t.Fatalf("got %v, expected ErrMalformed", err)
	}
	assertRecords(t, s, entries...)
}

func testLongThrottling(t *testing.T, s *Store, proxy *awstest.Proxy) {
	var calls atomic.Int32
	proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if calls.Add(1) <= maxAttempts {
			return cancel("ThrottlingError")(call, send)
		}
		return send()
	})
	entries, err := appendMemories(t, s, ledger.Position{}, "one")
	must(t, err)
	assertBothTables(t, s, entries...)
}

func testAmbiguousResponses(t *testing.T, s *Store, proxy *awstest.Proxy) {
	var all []*ledger.Entry
	var prev ledger.Position
	for i, fault := range []awstest.Fault{
		loseReply, loseReply, cancel("TransactionConflict"), cancel("ThrottlingError"),
		failWith(http.StatusBadRequest, "ThrottlingException", ""),
		failWith(http.StatusInternalServerError, "InternalServerError", ""),
		func(_ awstest.Call, send func() awstest.Reply) awstest.Reply {
			send()
			return awstest.NewErrorReply(http.StatusInternalServerError, "InternalServerError", "")
		},
	} {
		proxy.InjectFault(once(fault))
		entries, err := appendMemories(t, s, prev, "a", "b")
		if err != nil {
			t.Fatalf("fault %d: %v", i, err)
		}
		all, prev = append(all, entries...), entries[1].Position()
	}
	assertBothTables(t, s, all...)
}

func testLostRequestThenConflict(t *testing.T, s *Store, proxy *awstest.Proxy) {
	rival := storetest.Memories(agent, ledger.Position{}, "rival")
	proxy.InjectFault(once(func(awstest.Call, func() awstest.Reply) awstest.Reply {
		if err := s.Append(t.Context(), slices.Values(rival)); err != nil {
			t.Error(err)
		}
		return awstest.Reply{}
	}))
	if _, err := appendMemories(t, s, ledger.Position{}, "mine"); !errors.Is(err, ledger.ErrConflict) {
		t.Fatalf("got %v, expected a conflict", err)
	}
	assertBothTables(t, s, rival...)
}

// ErrConflict guarantees that nothing was stored, which is unknown after an outage.
func testOutage(t *testing.T, s *Store, proxy *awstest.Proxy) {
	var calls atomic.Int32
	proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if calls.Add(1) == 1 {
			return loseReply(call, send)
		}
		return cancel("TransactionConflict")(call, send)
	})
	if _, err := appendMemories(t, s, ledger.Position{}, "one"); err == nil || errors.Is(err, ledger.ErrConflict) {
		t.Fatalf("got %v, expected a plain error", err)
	}
	if calls.Load() != maxAttempts {
		t.Fatalf("made %d attempts, expected %d", calls.Load(), maxAttempts)
	}
}

func testGaps(t *testing.T, s *Store, proxy *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, "one", "two", "three")
	must(t, err)
	proxy.InjectFault(once(func(_ awstest.Call, send func() awstest.Reply) awstest.Reply {
		reply := send()
		var page struct{ Items []json.RawMessage }
		_ = json.Unmarshal(reply.Body, &page)
		page.Items = slices.Delete(page.Items, 1, 2)
		reply.Body, _ = json.Marshal(page)
		return reply
	}))
	assertRecords(t, s, entries...)

	_, err = s.client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: s.records, Key: recordKey(agent, 2)})
	must(t, err)
	assertRecords(t, s, entries[0], entries[2])
}

// put fills the records table without transactions, which slow down as moto's tables grow.
func put(t *testing.T, s *Store, items []item) {
	for chunk := range slices.Chunk(items, 25) {
		var puts []types.WriteRequest
		for _, it := range chunk {
			puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: it}})
		}
		_, err := s.client.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{*s.records: puts}})
		must(t, err)
	}
}

func testManyPagesOfEntries(t *testing.T, s *Store, proxy *awstest.Proxy) {
	// Later entries are larger, so ranges sized by the first page need paging too.
	entries := storetest.Memories(agent, ledger.Position{}, slices.Concat(
		slices.Repeat([]string{strings.Repeat("x", 30_000)}, 350), slices.Repeat([]string{strings.Repeat("y", 60_000)}, 50))...)
	var items []item
	for _, e := range entries {
		items = append(items, recordItem(e))
	}
	put(t, s, items)
	if queries := proxy.RecordOperations("dynamodb", func() { assertRecords(t, s, entries...) }); len(queries) <= parallelRanges {
		t.Fatalf("%d requests do not fill the window of parallel ranges", len(queries))
	}

	proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if bytes.Contains(call.Body, []byte(`"000000000400"`)) {
			return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
		}
		return send()
	})
	var last error
	for _, last = range s.Read(t.Context(), agent, 0, 0) {
	}
	if last == nil {
		t.Fatal("a read whose last range failed ended as if it were whole")
	}
}

func testManyPagesOfAgents(t *testing.T, s *Store, proxy *awstest.Proxy) {
	var expected []string
	var items []item
	for i := range 5500 {
		expected = append(expected, fmt.Sprintf("acme:matter:%0188d", i))
		items = append(items, item{"pk": stringValue(directoryPartition), "sk": stringValue(expected[i])})
	}
	put(t, s, items)
	queries := proxy.RecordOperations("dynamodb", func() {
		actual, err := s.List(t.Context(), "acme:", "", 6000)
		if err != nil || !slices.Equal(actual, expected) {
			t.Fatalf("got %d names, %v; expected %d", len(actual), err, len(expected))
		}
	})
	if len(queries) < 2 {
		t.Fatal("the directory fitted one page")
	}
}

func testRestoredFlagAndClock(t *testing.T, s *Store, _ *awstest.Proxy) {
	entries := storetest.Memories(agent, ledger.Position{}, "restored")
	entries[len(entries)-1].Restored = true
	must(t, s.Append(t.Context(), slices.Values(entries)))
	if head, err := s.Head(t.Context(), agent); err != nil || !head.Restored {
		t.Errorf("got %+v, %v; expected an entry that is marked as restored", head, err)
	}
	earliest, err := s.EarliestReceipt(t.Context())
	if lagging := time.Since(earliest); err != nil || lagging < maxClockLag || lagging > 2*maxClockLag {
		t.Errorf("the earliest receipt is %v back, %v; expected about %v", lagging, err, maxClockLag)
	}
}

func testLostMetadataResponse(t *testing.T, s *Store, proxy *awstest.Proxy) {
	proxy.InjectFault(once(loseReply))
	must(t, s.SwapMetadata(t.Context(), "cursor", "", "7"))
	if actual, err := s.GetMetadata(t.Context(), "cursor"); actual != "7" || err != nil {
		t.Fatalf("got %q, %v", actual, err)
	}
}

func testEraseMissingRecord(t *testing.T, s *Store, _ *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, "secret")
	must(t, err)
	must(t, s.Erase(t.Context(), agent, []uint64{9}, []ledger.Erasure{{Seq: 1, Fields: ledger.AllFields}, {Seq: 5, Fields: ledger.AllFields}}))
	assertRecords(t, s, entries...)
	if head, err := s.Head(t.Context(), agent); err != nil || head.Present() != 0 {
		t.Fatalf("got %+v, %v; expected no text", head, err)
	}
}

func testLargeErasureProgresses(t *testing.T, s *Store, proxy *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, slices.Repeat([]string{"secret"}, 3*maxEntriesPerUpdate)...)
	must(t, err)
	var targets []ledger.Erasure
	for _, e := range entries {
		targets = append(targets, ledger.Erasure{Seq: e.Seq, Fields: ledger.AllFields})
	}
	// Each attempt gets one transaction through: three for the text, and one to confirm.
	for range 4 {
		var transactions atomic.Int32
		proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
			if call.Operation == "TransactWriteItems" && transactions.Add(1) > 1 {
				return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
			}
			return send()
		})
		err = s.Erase(t.Context(), agent, []uint64{1}, targets)
	}
	must(t, err)
	for e, err := range s.Read(t.Context(), agent, 0, 0) {
		if err != nil || e.Present() != 0 {
			t.Fatalf("got %+v, %v; expected no text", e, err)
		}
	}
}

func testFailureDoesNotSplitMemory(t *testing.T, s *Store, proxy *awstest.Proxy) {
	entries := storetest.Memories(agent, ledger.Position{}, slices.Repeat([]string{"text"}, 2*batchEntries)...)
	entries[batchEntries].MemoryID = entries[batchEntries-1].MemoryID
	for i := batchEntries; i < len(entries); i++ {
		entries[i].Seal(entries[i-1].Position())
	}
	var transactions atomic.Int32
	proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if call.Operation == "TransactWriteItems" && transactions.Add(1) > 1 {
			return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
		}
		return send()
	})
	if err := s.Append(t.Context(), slices.Values(entries)); err == nil {
		t.Fatal("Append returned nil although its second transaction failed")
	}
	assertBothTables(t, s, entries[:batchEntries-1]...)
	proxy.InjectFault(nil)
	must(t, s.Append(t.Context(), slices.Values(entries[batchEntries-1:])))
	assertBothTables(t, s, entries...)
}

func testUnmarkedTombstone(t *testing.T, s *Store, _ *awstest.Proxy) {
	entries, err := appendMemories(t, s, ledger.Position{}, "secret")
	must(t, err)
	tombstone := &ledger.Entry{Header: ledger.Header{Agent: agent, At: entries[0].At, Action: ledger.DeleteAgent}}
	tombstone.Seal(entries[0].Position())
	put(t, s, []item{recordItem(tombstone)})
	lagging, err := s.ListLagging(t.Context(), ledger.Erasures, "")
	if expected := []ledger.Ref{{Agent: agent, Seq: 2}}; err != nil || !slices.Equal(lagging, expected) {
		t.Errorf("got %v, %v; expected %v", lagging, err, expected)
	}
}

// testLegacyBlobParts stores text in the layout of release 0.2.0, and in a large blob.
func testLegacyBlobParts(t *testing.T, s *Store, _ *awstest.Proxy) {
	old := recordKey(blobPrefix+"f", 1)
	old["data"] = binaryValue([]byte("diagnosis"))
	put(t, s, []item{old})
	token, err := s.AcquireFencingToken(t.Context(), "f")
	must(t, err)
	must(t, s.PutBlob(t.Context(), "f", token, append([][]byte{{0}}, slices.Repeat([][]byte{[]byte("diagnosis")}, smallFileParts)...)))
	must(t, s.PutBlob(t.Context(), "f", token, nil))
	all, err := s.client.Scan(t.Context(), &dynamodb.ScanInput{TableName: s.records})
	must(t, err)
	for _, it := range all.Items {
		if len(bytesOf(it, "large")) > 0 || bytes.Contains(append(bytesOf(it, "data"), bytesOf(it, "encrypted")...), []byte("diagnosis")) {
			t.Errorf("%v has a word or the key", addressOf(it))
		}
	}
}
