package outbox

import (
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

func TestSync_ErasesOnOnPremisesServer(t *testing.T) {
	r := newFixture(t)
	r.Set(func(b *behaviour) { b.OnPremises = true })
	r.write(ledger.Remember, "secret", "kept")
	r.expectPending(0)

	r.write(ledger.Redact, "secret")
	r.expectPending(0)
	if r.ContainsText("secret") || !r.ContainsText("kept") {
		t.Fatalf("Moorcheh holds %+v", r.Indexed())
	}

	r.write(ledger.Redact, "kept")
	r.expectPending(0)
	if len(r.Indexed()) != 0 {
		t.Fatalf("Moorcheh holds %+v", r.Indexed())
	}
}

func TestPrune_DeletesOnOnPremisesServer(t *testing.T) {
	r := newFixture(t)
	r.Set(func(b *behaviour) { b.OnPremises = true })
	r.write(ledger.Remember, "secret", "kept")
	r.expectPending(0)
	r.write(ledger.Redact, "secret")

	removed, err := r.newMirror().Prune(t.Context(), "acme:")
	if err != nil || removed != 1 || r.ContainsText("secret") || !r.ContainsText("kept") {
		t.Fatalf("removed %d, %v, and Moorcheh holds %+v", removed, err, r.Indexed())
	}
}

func TestSync_DoesNotConfirmErasureOnUninformativeResponse(t *testing.T) {
	for _, fault := range []moorchehtest.Fault{moorchehtest.ProxyNotFound, moorchehtest.EmptyResponse} {
		t.Run(string(fault), func(t *testing.T) {
			r := newFixture(t)
			r.write(ledger.Remember, "secret", "kept")
			r.expectPending(0)
			r.write(ledger.Redact, "secret")

			r.Set(func(b *behaviour) { b.Fault = fault })
			_, syncErr := r.syncAfter(time.Hour)
			_, pruneErr := r.newMirror().Prune(t.Context(), "acme:")
			pending, err := PendingErasures(t.Context(), r.store, agent)
			r.must(err)
			if syncErr == nil || pruneErr == nil || !slices.Equal(pending, []string{"secret"}) {
				t.Errorf("%s: sync gave %v and prune %v, with %q pending", fault, syncErr, pruneErr, pending)
			}

			r.Set(func(b *behaviour) { b.Fault = moorchehtest.Healthy })
			r.expectPending(time.Minute)
			if r.ContainsText("secret") {
				t.Errorf("%s: the text stayed", fault)
			}
		})
	}
}

func TestSync_ConfirmsErasureWhenNamespaceIsDeleted(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, "secret")
	r.expectPending(0)
	r.must(r.newMirror().client.DeleteNamespace(t.Context(), r.Indexed()[0].Namespace))
	r.write(ledger.Redact, "secret")
	r.expectPending(time.Hour)
}
