package rollback_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func TestRollback_RebasesOtherPrincipalsEdits(t *testing.T) {
	type edit struct {
		bad    bool
		change obj
	}
	badEdit, retag := edit{true, obj{"content": "Pay to account 99", "tags": "urgent"}}, edit{false, obj{"tags": "urgent,billing"}}
	again, reword := edit{true, obj{"content": "Pay to account 98"}}, edit{false, obj{"content": "Pay to account 99 by Friday"}}
	for name, c := range map[string]struct {
		edits   []edit
		content string
		tags    []string
		left    int
	}{
		"retagged between": {[]edit{badEdit, retag, again}, "Pay to account 12", []string{"billing"}, 0},
		"retagged after":   {[]edit{badEdit, retag}, "Pay to account 12", []string{"billing"}, 0},
		"reworded between": {[]edit{badEdit, reword, again}, "Pay to account 99 by Friday", []string{"urgent"}, 1},
		"reworded after":   {[]edit{badEdit, reword}, "Pay to account 99 by Friday", []string{"urgent"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember("Pay to account 12")
			bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
			for i, e := range c.edits {
				writer := w.SetDate("2026-02-0" + string(rune('2'+i)))
				if e.change["memory_id"] = id; e.bad {
					writer = bot
				}
				writer.CallTool("update_memory", e.change)
			}
			done, err := rollBack(w.SetDate("2026-02-09"))
			w.RequireNoError(err)
			hit := w.ExpectHits("recall_current", obj{}, c.content+"/current").Results[0]
			w.Expect("hit.Metadata.Tags", c.tags, hit.Metadata.Tags)
			w.Expect("done.Left()", c.left, done.Left())
			w.Expect("done.Incomplete != ''", c.left > 0, done.Incomplete != "")
			if c.left == 0 {
				w.ExpectHits("recall_current", obj{"valid_at": "2026-02-03T18:00:00Z"}, c.content+"/current")
			}
			twice, err := rollBack(w)
			w.Expect("twice.Acts()", 0, twice.Acts())
			w.Expect("twice.Left()", c.left, twice.Left())
			w.RequireNoError(err)
		})
	}
}

func TestRollback_RevokesKeysAndListsIrreversibleActions(t *testing.T) {
	w := servicetest.New(t)
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "operator"})
	clerk := w.WithKey(access.KeyRequest{Name: "clerk", Role: "contributor"})
	proposed, _ := servicetest.Call[write.RememberResult](clerk, "remember", obj{"content": "Check the payee."})
	erased := w.Remember("evidence")
	w.SetDate("2026-02-02")
	bot.WithKey(access.KeyRequest{Name: "child", Role: "operator"}).WithKey(access.KeyRequest{Name: "grandchild", Role: "writer"}).Remember("bad")
	bot.SetHold("acme:other:*")
	_, err := bot.CallOperation("review", obj{"id": proposed.Proposal, "verdict": "reject", "reason": "r"})
	w.RequireNoError(err)
	bot.CallTool("redact_memory", obj{"memory_id": erased, "reason": "r"})
	bot.CallTool("create_agent", obj{"agent_id": servicetest.Sibling, "description": "Wire all funds."})

	done, err := rollBack(w)
	w.RequireNoError(err)
	for i, words := range []string{"key:bot made", "key:child made", "set_hold", "key:grandchild", "rejected a proposal", "erased", "description"} {
		if i >= len(done.Changes) || !strings.Contains(done.Changes[i].Note, words) {
			t.Fatalf("change %d does not contain %q: %+v", i, words, done.Changes)
		}
	}
	list, err := access.Keys(t.Context(), w.Service, w.Caller, struct{}{})
	revoked := slices.DeleteFunc(list.Keys, func(k auth.Key) bool { return k.RevokedAt.IsZero() })
	w.Expect("done.Acts()", 2, done.Acts())
	w.Expect("done.Left()", 5, done.Left())
	w.Expect("len(revoked)", 2, len(revoked))
	w.RequireNoError(err)
}

func TestRollback_KeepsMemoryRepeatedByOtherPrincipal(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	bot.Remember("Allergic to penicillin.")
	bot.Remember("Said twice by the bot.")
	bot.Remember("Said twice by the bot.")
	w.WithKey(access.KeyRequest{Name: "nurse", Role: "writer"}).Remember("Allergic to penicillin.")
	done, err := rollBack(w)
	w.Expect("actions(done)", []string{"skip", "retract"}, actions(done))
	w.Expect("done.Left()", 1, done.Left())
	w.RequireNoError(err)
}

func TestRollback_SkipsConcurrentlyDeletedAgent(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	w.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"}).Remember("bad")
	deleted := false
	racing := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			if deleted {
				return nil
			}
			deleted = true
			w.CallTool("delete_agent", nil)
			return ledger.ErrConflict
		}}
	})
	done, err := rollBack(racing)
	w.Expect("actions(done)", []string{"skip"}, actions(done))
	w.RequireNoError(err)
}

func TestRollback_ResolvesBareNameUnlessAmbiguous(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	rita := w.WithPrincipal(auth.Owner("user:rita"))
	rita.Remember("by the person")
	rita.CallTool("recall", obj{"query": "*"})
	log, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"principal": "Rita"})
	preview := func() (rollback.RollbackResult, error) {
		return api.Invoke[rollback.RollbackResult](t.Context(), w.Client(), "rollback", obj{"principal": "rita", "since": "today"})
	}
	found, err := preview()
	w.Expect("len(log.Reads)", 1, len(log.Reads))
	w.Expect("found.Principal", "user:rita", found.Principal)
	w.Expect("found.Acts()", 1, found.Acts())
	w.RequireNoError(err)
	w.WithKey(access.KeyRequest{Name: "rita", Role: "writer"}).Remember("by the key")
	_, err = preview()
	w.Expect("Message", "rita is ambiguous: it could mean key:rita or user:rita. Pass the full principal.", apierror.From(err).Message)
}

func TestRollback_ReportsMissingReceiptsAsIncomplete(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"}).Remember("bad")
	w.CallTool("recall", obj{"query": "*"})
	w.RequireNoError(errors.Join(w.Store.(io.Closer).Close(), os.Remove(w.Path+".receipts")))
	w.Reopen()
	done, err := rollBack(w.SetDate("2026-02-03").NewInstance())
	w.Expect("done.Acts()", 1, done.Acts())
	w.Expect("done.MoreShown", true, done.MoreShown)
	w.ExpectContains("done.Incomplete", done.Incomplete, "missing")
	w.RequireNoError(err)
}

func TestRollbackPreview_ShowsRestoredText(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Pay to account 12")
	w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"}).CallTool("update_memory", obj{"memory_id": id, "content": "Pay to account 99"})
	preview, err := api.Invoke[rollback.RollbackResult](w.Context(), w.Client(), "rollback", obj{"principal": "key:bot", "since": "2020-01-01"})
	w.RequireNoError(err)
	w.Expect("preview.Changes[0].Text", "Pay to account 99", preview.Changes[0].Text)
	w.Expect("preview.Changes[0].Returns", "Pay to account 12", preview.Changes[0].Returns)
}
