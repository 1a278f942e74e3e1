package checkpoint_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func TestNotary_ContinuesFromStoredCheckpoint(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Ours")
	w.RememberIn("globex:m:bob", "Theirs")
	server := func() *checkpoint.Notary {
		return &checkpoint.Notary{Store: w.Store, Key: servicetest.SigningKey, Check: func() error { return nil }}
	}
	first, err := server().ForPack(t.Context(), "acme", "")
	w.RequireNoError(err)
	w.Expect("ledgers in the checkpoint", []string{servicetest.Jdoe}, slices.Collect(maps.Keys(first.Heads)))

	w.Remember("Later")
	_, _, err = server().Sign(t.Context(), "acme")
	w.RequireNoError(err)
	again, err := server().ForPack(t.Context(), "acme", first.ID())
	w.RequireNoError(err)
	w.Expect("checkpoint id", first.ID(), again.ID())
	w.Expect("heads", first.Heads, again.Heads)

	w.Tamper(`DELETE FROM entries WHERE agent = ? AND seq = 3`, servicetest.Jdoe)
	_, _, err = server().Sign(t.Context(), "acme")
	broken, _ := errors.AsType[*ledger.Break](err)
	if broken == nil || broken.Seq != 3 {
		t.Errorf("a ledger that lost its last entry gave %v", err)
	}
	_, _, err = server().Sign(t.Context(), "globex")
	w.RequireNoError(err)
}
