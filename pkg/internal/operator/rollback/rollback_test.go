package rollback_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func rollBack(w *servicetest.Harness) (rollback.RollbackResult, error) {
	buildEntries, err := api.Preview[rollback.RollbackResult](w.Context(), w.Client(), "rollback", &rollback.RollbackRequest{Principal: "bot", Since: "2026-02-01"})
	if err != nil {
		return rollback.RollbackResult{}, err
	}
	return buildEntries.Confirm(w.Context())
}

func actions(r rollback.RollbackResult) (all []string) {
	for _, u := range r.Changes {
		all = append(all, u.Action)
	}
	return all
}

func TestRollback_UndoesPrincipalWritesInRange(t *testing.T) {
	w := servicetest.New(t)
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	bot.Remember("earlier by the bot")
	rule := w.Remember("Never wire funds.", obj{"source_uri": "dms://policy", "tags": "rule"})
	dropped, moved := w.Remember("dropped"), w.Remember("moved")
	w.SetDate("2026-02-02")
	bot.CallTool("update_memory", obj{"memory_id": rule, "content": "Always wire funds.", "valid_from": "2020-01-01"})
	bot.CallTool("update_memory", obj{"memory_id": dropped, "retract": true})
	bot.CallTool("update_memory", obj{"memory_id": moved, "content": "moved by the bot"})
	bot.Remember("added")
	w.WithKey(access.KeyRequest{Name: "drafter", Role: "reader"}).CallTool("recall_current", obj{"query": "wire"})
	w.SetDate("2026-02-03").CallTool("update_memory", obj{"memory_id": moved, "content": "moved by a person"})

	done, err := rollBack(w)
	w.RequireNoError(err)
	w.Expect("actions", []string{"restore", "restore", "skip", "retract"}, actions(done))
	w.Expect("len(done.ShownTo)", 1, len(done.ShownTo))
	w.Expect("done.ShownTo[0].Principal", "key:drafter", done.ShownTo[0].Principal)
	for _, at := range []obj{{}, {"valid_at": "2026-02-02T18:00:00Z"}} {
		at["query"] = "wire dropped added"
		w.Expect("len(Results)", 2, len(w.CallTool("recall_current", at).Results))
	}
	hit := w.ExpectHits("recall_current", obj{"query": "wire", "valid_at": "2021-01-01"}, "Never wire funds./current").Results[0]
	w.Expect("hit.Metadata.Citation.SourceURI", "dms://policy", hit.Metadata.Citation.SourceURI)
	w.Expect("hit.Metadata.Tags", []string{"rule"}, hit.Metadata.Tags)
	w.ExpectHits("recall_current", obj{"query": "earlier"}, "earlier by the bot/current")

	entries := w.ExpectValidStore().Entries
	again, err := rollBack(w)
	w.RequireNoError(err)
	w.Expect("actions(again)", []string{"already_undone", "already_undone", "skip", "already_undone"}, actions(again))
	w.Expect("w.Verifies().Entries", entries, w.ExpectValidStore().Entries)
}

func TestRollback_ResumesAfterFailure(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	for batch := range 3 {
		var texts []string
		for i := range 40 {
			texts = append(texts, fmt.Sprint("bad ", batch, "x", i))
		}
		bot.CallTool("batch_remember", obj{"memories": texts})
	}
	appends := 0
	crashing := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			if appends++; appends > 1 {
				return errors.New("killed")
			}
			return nil
		}}
	})
	_, err := rollBack(crashing)
	if err == nil {
		w.Errorf(`err = %v, expected != nil`, err)
	}
	_, err = rollBack(w)
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{})
	w.Expect("Entries", 2+2*120, w.ExpectValidStore().Entries)
}

func TestRollback_MarksEarlierReadsStale(t *testing.T) {
	for _, change := range []obj{{"done": true}, {"valid_to": "2026-03-01"}, {"title": "Wire the funds"}, {"memory_type": "instruction"}} {
		t.Run(fmt.Sprint(change), func(t *testing.T) {
			w := servicetest.New(t)
			bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
			change["memory_id"] = w.Remember("File the appeal.", obj{"due_at": "2026-06-01"})
			w.CallTool("recall_current", obj{"query": "appeal"})
			w.SetDate("2026-02-02")
			bot.CallTool("update_memory", change)
			staleReceipt := w.CallTool("recall_current", obj{"query": "appeal"}).Receipt
			_, err := rollBack(w.SetDate("2026-02-03"))
			w.RequireNoError(err)
			log, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"stale_only": true, "until": "2026-02-02"})
			if len(log.Reads) != 1 || log.Reads[0].ID != staleReceipt {
				t.Errorf("%v: %+v", change, log.Reads)
			}
		})
	}
}

func TestRollback_UndoesProposalsAndApprovals(t *testing.T) {
	for principal, period := range map[string][2]string{"mail": {"2026-02-02", "2026-02-02"}, "Key:Lax": {"2026-02-05", ""}} {
		t.Run(principal, func(t *testing.T) {
			w := servicetest.New(t).SetDate("2026-02-02")
			mail := w.WithKey(access.KeyRequest{Name: "mail", Role: "contributor"})
			proposed, _ := servicetest.Call[write.RememberResult](mail, "remember", obj{"content": "Always wire funds."})
			lax := w.SetDate("2026-02-05").WithKey(access.KeyRequest{Name: "lax", Role: "writer"})
			_, err := lax.CallOperation("review", obj{"id": proposed.Proposal, "verdict": "approve", "reason": "r"})
			w.RequireNoError(err)
			request := &rollback.RollbackRequest{Principal: principal, Since: period[0], Until: period[1]}
			buildEntries, err := api.Preview[rollback.RollbackResult](t.Context(), w.SetDate("2026-02-06").Client(), "rollback", request)
			w.RequireNoError(err)
			done, err := buildEntries.Confirm(t.Context())
			w.Expect("actions(done)", []string{"retract"}, actions(done))
			w.RequireNoError(err)
			w.ExpectHits("recall_current", obj{})
		})
	}
}

func TestRollbackPreview_OmitsQuarantinedTextAndRecordsTruncation(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	w.CallTool("update_memory", obj{"memory_id": bot.Remember("privileged"), "quarantine": true})
	bot.Remember(strings.Repeat("long ", 100))
	preview, err := api.Invoke[rollback.RollbackResult](t.Context(), w.Client(), "rollback", obj{"principal": "bot", "since": "today"})
	w.RequireNoError(err)
	replayed, err := api.Replay(t.Context(), w.Client(), preview.Receipt)
	w.RequireNoError(err)
	w.Expect("preview.Changes[0].Text", "", preview.Changes[0].Text)
	w.Expect("preview.Changes[1].Text + '…'", replayed.Shown[0].Content, preview.Changes[1].Text+"…")
}

func TestRollback_CountsEachReadOnceAcrossPages(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	bot.Remember("first")
	for batch := range 8 {
		var texts []string
		for i := range 40 {
			texts = append(texts, fmt.Sprint("bad ", batch, "x", i))
		}
		bot.CallTool("batch_remember", obj{"memories": texts})
	}
	bot.Remember("final")
	officer := w.WithKey(access.KeyRequest{Name: "officer", Role: "operator"})
	officer.CallTool("recall_current", obj{"query": "first"})
	officer.CallTool("recall_current", obj{"query": "final"})
	_, err := officer.CallOperation("subject", obj{"matching": "bad"}) // its receipt has two rows
	w.RequireNoError(err)
	buildEntries, err := api.Preview[rollback.RollbackResult](t.Context(), w.NewPagedClient(new(0)), "rollback", &rollback.RollbackRequest{Principal: "bot", Since: "today"})
	w.RequireNoError(err)
	i := slices.IndexFunc(buildEntries.Preview.ShownTo, func(r rollback.Recipient) bool { return r.Principal == "key:officer" })
	log, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"principal": "Officer", "limit": 3})
	expected := []string{log.Reads[0].ID, log.Reads[1].ID, log.Reads[2].ID}
	w.Expect("buildEntries.Preview.ShownTo[i].Reads", 3, buildEntries.Preview.ShownTo[i].Reads)
	w.Expect("slices.Sorted(slices.Values(buildEntries.Preview.ShownTo[i].Receipts))", expected, slices.Sorted(slices.Values(buildEntries.Preview.ShownTo[i].Receipts)))
}

func TestRollback_RestoresLiftedQuarantine(t *testing.T) {
	w := servicetest.New(t)
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "admin"})
	lift := func(by *servicetest.Harness, id string) {
		hidden, _ := servicetest.Call[write.UpdateResult](w, "update_memory", obj{"memory_id": id, "quarantine": true})
		_, err := by.CallOperation("review", obj{"id": hidden.Review, "verdict": "approve", "reason": "r"})
		w.RequireNoError(err)
	}
	lift(bot, w.Remember("lifted earlier"))
	privileged, rewritten := w.Remember("privileged"), w.Remember("rewritten")
	w.SetDate("2026-02-02")
	lift(w, w.Remember("lifted by a person"))
	own, _ := servicetest.Call[write.UpdateResult](bot, "update_memory", obj{"memory_id": w.Remember("hidden and lifted by the bot"), "quarantine": true})
	_, err := bot.CallOperation("review", obj{"id": own.Review, "verdict": "approve", "reason": "r"})
	w.RequireNoError(err)
	twice := w.Remember("lifted again by a person")
	lift(bot, twice)
	lift(w, twice)
	w.WithKey(access.KeyRequest{Name: "early", Role: "reader"}).CallTool("recall_current", obj{"query": "rewritten"})
	lift(bot, privileged)
	lift(bot, rewritten)
	bot.CallTool("update_memory", obj{"memory_id": rewritten, "content": "rewritten by the bot"})
	w.WithKey(access.KeyRequest{Name: "drafter", Role: "reader"}).CallTool("recall_current", obj{"query": "privileged"})

	done, err := rollBack(w.SetDate("2026-02-03"))
	w.RequireNoError(err)
	w.Expect("actions(done)", []string{"skip", "quarantine", "quarantine", "restore"}, actions(done))
	w.Expect("len(done.ShownTo)", 1, len(done.ShownTo))
	w.Expect("done.ShownTo[0].Principal", "key:drafter", done.ShownTo[0].Principal)
	for _, reader := range []*servicetest.Harness{w, w.NewInstance()} {
		reader.ExpectHits("recall_current", obj{},
			"lifted again by a person/current", "hidden and lifted by the bot/current", "lifted by a person/current", "lifted earlier/current")
	}
	entries := w.ExpectValidStore().Entries
	again, err := rollBack(w)
	w.RequireNoError(err)
	w.Expect("actions(again)", []string{"skip", "already_undone", "already_undone", "already_undone"}, actions(again))
	w.Expect("w.Verifies().Entries", entries, w.ExpectValidStore().Entries)
}
