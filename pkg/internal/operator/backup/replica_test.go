package backup_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
)

var followSeeds = flag.Uint64("follow-seeds", 25, "how many random histories a copy follows")

// The source sets holds, releases them and erases at random. The target restores its exports late, partially, repeatedly
// and with failures, and must never diverge, lose a hold or keep erased text.
func TestRestore_TracksRandomSourceHistory(t *testing.T) {
	const local, third = "acme:matter-4711:user-local", "acme:matter-4711:user-abe"
	release := backup.RestoreOptions{ReleaseHolds: true}
	for seed := range *followSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source, random := servicetest.New(t), rand.New(rand.NewPCG(seed, 3))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			target := source.NewEmpty()
			target.CallTool("create_agent", obj{"agent_id": local})
			evidenceID := target.Remember("Local evidence.", obj{"agent_id": local})
			agents, exports := []string{jdoe}, []evidence.Export{source.Export("")}
			sourceHolds := func(scope string) bool {
				return slices.ContainsFunc(source.ListHolds(), func(h legalhold.Hold) bool { return string(h.Scope) == scope })
			}
			catchUp := func() {
				source.CopyReleasingHolds(target)
				target.Expect("idsOf", idsOf(source.ListHolds()), idsOf(target.ListHolds()))
				if sourceHolds(matter) {
					target.ExpectError("redact_memory", obj{"agent_id": local, "memory_id": evidenceID, "reason": "request 14"}, apierror.LegalHold)
				}
			}
			for step := range 40 {
				source.SetDate(time.Date(2026, 2, 1+step, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
				switch agent := pick(agents...); random.IntN(9) {
				case 8: // the target sets and releases its own hold
					target.ReleaseHold(target.SetHold(matter))
				case 0:
					if added := pick(sibling, third); !slices.Contains(agents, added) {
						source.CallTool("create_agent", obj{"agent_id": added})
						agents = append(agents, added)
					}
				case 1, 2:
					if scope := pick(matter, matter, agent); sourceHolds(scope) {
						source.ReleaseHold(scope)
					} else {
						source.SetHold(scope)
					}
				case 3:
					source.Remember(fmt.Sprint("Jane Roe ", step), obj{"agent_id": agent})
				case 4:
					source.EraseMatching("Jane Roe")
				case 5, 6:
					exports = append(exports, source.Export(pick("", matter, agent)))
					into := target.WithFailingLedger(pick("", "", agent, ledger.Admin))
					_, err := backup.Restore(t.Context(), into.Service, target.Caller, exports[max(random.IntN(len(exports)), random.IntN(len(exports)))], release)
					if err != nil && apierror.From(err).Code == apierror.VersionConflict {
						t.Fatalf("step %d: %v", step, err)
					}
				case 7:
					catchUp()
				}
			}
			catchUp()
			_, expected := source.FindText("Jane Roe")
			_, actual := target.FindText("Jane Roe")
			target.Expect("len(actual)", len(expected), len(actual))
		})
	}
}

func idsOf(holds []legalhold.Hold) (ids []string) {
	for _, h := range holds {
		ids = append(ids, h.ID)
	}
	return ids
}
