package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func exportOf(text string) evidence.Export {
	return evidence.Export{Open: func() (io.Reader, error) { return strings.NewReader(text), nil }}
}

func textOf(w *servicetest.Harness, export evidence.Export) string {
	file, err := export.Open()
	w.RequireNoError(err)
	text, err := io.ReadAll(file)
	w.RequireNoError(err)
	return string(text)
}

func backUp(w *servicetest.Harness) evidence.Export {
	w.Helper()
	var file bytes.Buffer
	_, err := backup.Backup(w.Context(), w.Service, w.Caller, &file, w.TempDir())
	w.RequireNoError(err)
	return exportOf(file.String())
}

func listRecalls(w *servicetest.Harness) []audit.Read {
	log, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"agent_id": nil})
	var reads []audit.Read
	for _, read := range log.Reads {
		if strings.HasSuffix(read.Tool, "recall") {
			reads = append(reads, read)
		}
	}
	return reads
}

func verifyCheckpoint(w *servicetest.Harness, c *checkpoint.Checkpoint) (imported int) {
	w.Helper()
	_, err := evidence.StoreVerifier{Store: w.Store, Scope: memory.Everything}.Verify(w.Context(), c.Heads)
	w.RequireNoError(err)
	imported, err = c.VerifyReceipts(w.Context(), w.Store)
	w.RequireNoError(err)
	return imported
}

func TestRestore_RecoversKeysHoldsAndReceipts(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("60 days")
	w.CallTool("recall", obj{"query": "*"})
	w.SetDate("2026-03-01").ApplyRetention("receipts=30d")
	key, err := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "jdoe", Role: "reader", Deny: []string{"acme:falcon:*"}})
	w.RequireNoError(err)
	w.SetHold(matter)
	w.CallTool("recall", obj{"query": "*"})
	signed, err := w.SetDate("2026-03-02").Checkpoint(nil)
	w.RequireNoError(err)

	target := w.SetDate("2026-03-03").NewEmpty()
	for range 2 {
		w.RequireNoError(target.Restore(backUp(w)))
		w.Expect("Heads", w.ExpectValidStore().Heads, target.ExpectValidStore().Heads)
	}
	holder, err := target.Service.Identify(t.Context(), key.Secret)
	w.RequireNoError(err)
	w.Expect("holder.Deny", []memory.Scope{"acme:falcon:*"}, holder.Deny)
	w.Expect("listRecalls(target)", listRecalls(w), listRecalls(target))
	w.Expect("len(target.Holds())", 1, len(target.ListHolds()))
	w.Expect("verifyCheckpoint", 0, verifyCheckpoint(target, signed))
	next, err := target.Checkpoint(signed)
	w.RequireNoError(err)
	w.Expect("verifyCheckpoint", 0, verifyCheckpoint(target, next))

	w.ReleaseHold(matter)
	w.Expect("Code", apierror.LegalHold, apierror.From(target.Restore(backUp(w))).Code)
	_, err = backup.Restore(t.Context(), target.Service, w.Caller, backUp(w), backup.RestoreOptions{ReleaseHolds: true})
	w.RequireNoError(err)
	target.ExpectNoHolds()
}

func TestRestore_MergesIntoStoreWithOwnKeysAndCheckpoints(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("60 days")
	w.CallTool("recall", obj{"query": "*"})
	key, err := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "jdoe", Role: "reader"})
	w.RequireNoError(err)
	target := w.SetDate("2026-02-01").NewEmpty()
	target.WithKey(access.KeyRequest{Name: "ops", Role: "operator"})
	target.CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
	target.Remember("its own", obj{"agent_id": servicetest.Sibling})
	target.CallTool("recall", obj{"query": "*", "agent_id": servicetest.Sibling})
	own, err := target.SetDate("2026-02-02").Checkpoint(nil)
	w.RequireNoError(err)

	file := backUp(w)
	w.RequireNoError(target.Restore(file))
	heads := target.ExpectValidStore().Heads
	w.RequireNoError(target.Restore(file))
	_, err = target.Service.Identify(t.Context(), key.Secret)
	w.RequireNoError(err)
	w.Expect("target.Verifies().Heads", heads, target.ExpectValidStore().Heads)
	w.Expect("verifyCheckpoint(target, own)", 1, verifyCheckpoint(target, own))
	w.Expect("len(listRecalls(target))", 2, len(listRecalls(target)))
	next, err := target.Checkpoint(own)
	w.RequireNoError(err)
	w.Expect("verifyCheckpoint(target, next)", 0, verifyCheckpoint(target, next))
	w.Expect("next.Seal.Leaves()", uint64(2), next.Seal.Leaves())

	conflicting := w.NewEmpty()
	conflicting.WithKey(access.KeyRequest{Name: "jdoe", Role: "admin"})
	w.Expect("apierror.From(conflicting.Load(file)).Code", apierror.VersionConflict, apierror.From(conflicting.Restore(file)).Code)
	w.Expect("conflicting.Verifies().Entries", 1, conflicting.ExpectValidStore().Entries)
}

func TestExport_IncludesOnlyWorkspacePartOfReceipt(t *testing.T) {
	const falcon = "acme:falcon:jdoe"
	w := servicetest.New(t)
	w.Remember("60 days")
	w.CallTool("create_agent", obj{"agent_id": falcon})
	w.Remember("bids on Monday", obj{"agent_id": falcon})
	id := w.CallTool("recall", obj{"query": "*", "agent_id": "acme:*"}).Receipt
	part := w.Export(matter)
	w.ExpectOmits("textOf(w, part)", textOf(w, part), "falcon")
	target := w.NewEmpty()
	for _, into := range []*servicetest.Harness{w, target, target} {
		w.RequireNoError(errors.Join(into.Restore(part), w.CopyTo(into, falcon)))
		shown, err := api.Replay(t.Context(), into.Client(), id)
		w.Expect("len(shown.Shown)", 2, len(shown.Shown))
		w.RequireNoError(err)
	}
}

func TestRestore_PropagatesMetadataErasure(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("60 days")
	w.Caller.Conversation = "Jane Roe"
	w.CallTool("recall", obj{"query": "*"})
	w.Caller.Conversation = ""
	before, target := w.Export(matter), w.NewEmpty()
	w.RequireNoError(target.Restore(before))
	for field, err := range receipt.FindMetadata(t.Context(), w.Store, "", func(string) bool { return true }) {
		w.RequireNoError(errors.Join(err, receipt.EraseMetadata(t.Context(), w.Store, []receipt.MetadataField{field})))
	}
	w.RequireNoError(errors.Join(w.CopyTo(target, matter), target.Restore(before)))
	_, err := target.Checkpoint(nil)
	w.Expect("listRecalls(target)[0].Conversation", "", listRecalls(target)[0].Conversation)
	w.Expect("listRecalls(target)[0].Erased", []string{"conversation"}, listRecalls(target)[0].Erased)
	w.RequireNoError(err)
}

func TestRestore_StopsLedgerAtGap(t *testing.T) {
	for _, erases := range []bool{false, true} {
		t.Run(fmt.Sprint("erases=", erases), func(t *testing.T) {
			w := servicetest.New(t)
			first := w.Remember("first")
			w.Remember("lost")
			w.Remember("beyond")
			expected, beyond := []string{"another's/current", "first/current"}, 1
			if erases {
				w.CallTool("redact_memory", obj{"memory_id": first, "reason": "r"})
				expected, beyond = expected[:1], 2
			}
			w.SetDate("2026-01-11").CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
			w.Remember("another's", obj{"agent_id": servicetest.Sibling})
			file := regexp.MustCompile(`(?m)^.*"lost".*\n`).ReplaceAllString(textOf(w, w.Export("")), "")
			entries := w.ExpectValidStore().Entries
			file = strings.Replace(file, fmt.Sprint(`"entries":`, entries), fmt.Sprint(`"entries":`, entries-1), 1)
			target := w.NewEmpty()
			result, err := backup.Restore(t.Context(), target.Service, w.Caller, exportOf(file), backup.RestoreOptions{})
			w.Expect("result.Gaps", []evidence.Gap{{Agent: servicetest.Jdoe, Missing: 3, Beyond: beyond, Unsafe: erases}}, result.Gaps)
			w.RequireNoError(err)
			target.ExpectHits("recall_current", obj{"agent_id": matter}, expected...)
			target.ExpectValidStore()
		})
	}
}

func TestRestore_ResumesOrAbandonsAfterInterruption(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("one")
	w.Remember("two")
	w.CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
	stopped := func() *servicetest.Harness {
		target := w.NewEmpty()
		if value := w.CopyTo(target.WithTruncatedAppend(2, func() error { return errors.New("killed") }), ""); value == nil {
			w.Errorf(`w.CopyTo(target.CutAfter(2, func() error { return errors.New(killed) }), '') = %v, expected != nil`, value)
		}
		return target
	}
	target := stopped()
	target.ExpectError("remember", obj{"content": "a fork"}, apierror.Unavailable, "2 of its 3 entries")
	target.ExpectError("create_agent", obj{"agent_id": servicetest.Sibling}, apierror.Unavailable, "0 of its 1")
	w.RequireNoError(w.CopyTo(target, ""))
	w.Expect("Heads", w.ExpectValidStore().Heads, target.ExpectValidStore().Heads)
	target.Remember("three")

	target = stopped()
	w.RequireNoError(backup.AbandonRestore(t.Context(), target.Service, w.Caller, servicetest.Jdoe))
	target.Remember("another way")
}

func TestReplay_ReportsDivergedHistoryAsLost(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Dose: 5 mg")
	older := w.NewEmpty()
	w.RequireNoError(w.CopyTo(older, ""))
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Dose: 10 mg"})
	read := w.CallTool("recall_current", obj{"query": "dose"}).Receipt
	rows, err := receipt.Find(t.Context(), w.Store, read)
	w.RequireNoError(errors.Join(err, receipt.Put(t.Context(), older.Store, rows[0])))
	older.CallTool("update_memory", obj{"memory_id": id, "content": "Dose: 50 mg"})

	shown, err := api.Replay(t.Context(), older.Client(), read)
	w.Expect("shown.Shown[0].Content", "", shown.Shown[0].Content)
	w.Expect("shown.Shown[0].Since", "lost", shown.Shown[0].Since)
	if shown.Incomplete == "" {
		w.Errorf(`shown.Incomplete = %v, expected != ""`, shown.Incomplete)
	}
	w.RequireNoError(err)
	stale, _ := servicetest.Call[audit.AccessResult](older, "access_log", obj{"stale_only": true})
	w.Expect("stale.Reads[0].Lost", []string{servicetest.Jdoe}, stale.Reads[0].Lost)
	_, report, err := api.Evidence(t.Context(), older.WithSigning().Client(), matter)
	w.Expect("report.LostReads", 1, report.LostReads)
	w.RequireNoError(err)
	verifier := evidence.StoreVerifier{Store: older.Store, Scope: memory.Everything}
	_, err = verifier.VerifyReads(t.Context())
	if broken, _ := errors.AsType[*ledger.Break](err); broken == nil || broken.Seq != 3 {
		t.Errorf("VerifyReads error = %v, expected a break at entry 3", err)
	}
	result, err := backup.Verify(t.Context(), older.Service, w.Caller, backup.VerifyRequest{})
	w.Expect("result.OK", false, result.OK)
	if result.Break == nil {
		w.Errorf(`result.Break = %v, expected != nil`, result.Break)
	}
	w.RequireNoError(err)
	w.RequireNoError(receipt.AcceptLoss(t.Context(), older.Store, *w.Now))
	accepted, err := verifier.VerifyReads(t.Context())
	w.Expect("accepted", 1, accepted)
	w.RequireNoError(err)
}

func TestEvidence_CountsMultiAgentReadOnce(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("one")
	w.CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
	w.Remember("two", obj{"agent_id": servicetest.Sibling})
	w.SetDate("2025-01-10").CallTool("recall", obj{"query": "*", "agent_id": matter})
	_, report, err := api.Evidence(t.Context(), w.SetDate("2026-01-11").WithSigning().Client(), matter)
	w.Expect("report.Reads", 1, report.Reads)
	w.RequireNoError(err)
}

func TestRestore_IncludesWallsOfExportedScope(t *testing.T) {
	w := servicetest.New(t)
	wall := access.WallRequest{Scope: matter, Person: "user:rita", Reason: "acted for the other side"}
	for _, request := range []access.WallRequest{wall, {Scope: "acme:falcon:*", Person: "user:zed", Reason: "r"}} {
		request.NewPerson = true
		_, err := access.SetWall(t.Context(), w.Service, w.Caller, request)
		w.RequireNoError(err)
	}
	walled := func(in *servicetest.Harness) (people []string) {
		list, err := access.Walls(t.Context(), in.Service, in.Caller, struct{}{})
		w.RequireNoError(err)
		for _, wall := range list.Walls {
			people = append(people, wall.Person)
		}
		return people
	}
	both := []string{"user:rita", "user:zed"}
	for i, file := range []evidence.Export{w.Export(servicetest.Jdoe), w.Export(""), backUp(w)} {
		target := w.SetDate("2026-01-11").NewEmpty()
		target.WithKey(access.KeyRequest{Name: "ops", Role: "operator"})
		w.RequireNoError(target.Restore(file))
		expected := both[:min(i+1, 2)]
		w.Expect("walled", expected, walled(target))
		_, err := access.LiftWall(t.Context(), target.Service, w.Caller, wall)
		w.RequireNoError(errors.Join(err, target.Restore(file)))
		w.Expect("len(walled)", len(expected)-1, len(walled(target)))
		target.ExpectValidStore()
	}
}
