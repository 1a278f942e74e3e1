package repository_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
)

var seeds = flag.Int("seeds", 1, "number of runs of the randomized histories")

// noBlobStore is a store without persisted indexes.
type noBlobStore struct{ ledger.Store }

func (noBlobStore) GetBlobParts(_ context.Context, parts []ledger.BlobPart) ([][]byte, error) {
	return make([][]byte, len(parts)), nil
}

// flakyStore fails at random: before a blob is stored, partway through one, or before offsets are committed.
type flakyStore struct {
	ledger.Store
	random *rand.Rand
}

var errKilled = errors.New("killed")

func (d flakyStore) PutBlob(ctx context.Context, file, claim string, parts [][]byte) error {
	switch d.random.IntN(40) {
	case 0:
		return errKilled
	case 1:
		return errors.Join(errKilled, d.Store.PutBlob(ctx, file, claim, parts[:len(parts)/2]))
	}
	return d.Store.PutBlob(ctx, file, claim, parts)
}

func (d flakyStore) CommitOffsets(ctx context.Context, follower string, minSeq []ledger.Ref) error {
	if d.random.IntN(20) == 0 {
		return errKilled
	}
	return d.Store.CommitOffsets(ctx, follower, minSeq)
}

// history is a randomized tenant that one instance writes and another indexes.
type history struct {
	*servicetest.Harness
	random   *rand.Rand
	names    []string
	memories []storedMemory
	indexer  *repository.Repository
	// restoreSource is the store from which one agent is restored.
	restoreSource *servicetest.Harness
	// successCounts counts the successful calls of each tool.
	successCounts map[string]int
}

type storedMemory struct{ agent, id, secret string }

const (
	minIndexedEntries = 12
	restored          = "acme:w:restored"
)

func withLowIndexThreshold(c *service.Config) { c.MinIndexedEntries = minIndexedEntries }

func newHistory(t *testing.T, seed uint64, size int) *history {
	w := servicetest.New(t, withLowIndexThreshold)
	w = w.NewEmpty().NewInstance(withLowIndexThreshold)
	h := &history{Harness: w, random: rand.New(rand.NewPCG(seed, 15)), restoreSource: w.NewEmpty(), successCounts: map[string]int{}}
	h.indexer = w.NewInstance(withLowIndexThreshold, func(c *service.Config) { c.Store = flakyStore{w.Store, rand.New(rand.NewPCG(seed, 16))} }).Service.Repository
	for n := range size {
		h.names = append(h.names, fmt.Sprintf("acme:w:a%d", n))
		h.CallTool("create_agent", obj{"agent_id": h.names[n], "description": fmt.Sprint("matter ", n)})
	}
	h.restoreSource.CallTool("create_agent", obj{"agent_id": restored})
	return h
}

func randomChoice[T any](h *history, from ...T) T { return from[h.random.IntN(len(from))] }

var vocabulary = strings.Fields(`the of and is was with Globex Initech hearing hearings invoice invoices settlement setlemnt
	Vertrag Verträge Kaufvertrag filed filing court client deadline R17 2026 €500 契約 who?`)

func (h *history) randomWords(n int) string {
	var words []string
	for range n {
		words = append(words, randomChoice(h, vocabulary...))
	}
	return strings.Join(words, " ")
}

func (h *history) randomDate() string {
	return h.Now.AddDate(0, 0, h.random.IntN(21)-10).Format(time.DateOnly)
}

// addOptional adds each of optional to target with probability 1/oneIn.
func (h *history) addOptional(oneIn int, target, optional obj) obj {
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if h.random.IntN(oneIn) == 0 {
			target[name] = optional[name]
		}
	}
	return target
}

func (h *history) addRandomFields(to obj) obj {
	return h.addOptional(5, to, obj{
		"memory_type": randomChoice(h, "decision", "commitment", "instruction"), "tags": []string{randomChoice(h, "red", "blue", "hooli")},
		"due_at": h.randomDate(), "valid_from": h.randomDate(), "valid_to": h.randomDate(), "confidence": randomChoice(h, 0.3, 0.9),
		"source_uri": randomChoice(h, "doc://a/1", "doc://a/2", "doc://b"), "title": h.randomWords(1),
	})
}

// randomAgent returns a random agent, biased to the first three so that they grow large.
func (h *history) randomAgent() string {
	return randomChoice(h, randomChoice(h, h.names...), randomChoice(h, h.names[:3]...))
}

// try calls tool, and reports whether it succeeded. A rejected call is a valid part of the history.
func (h *history) try(w *servicetest.Harness, tool string, arguments obj) bool {
	_, err := w.TryTool(tool, arguments)
	if err == nil {
		h.successCounts[tool]++
	}
	return err == nil
}

func (h *history) step() {
	*h.Now = h.Now.Add(randomChoice(h, 0, time.Second, time.Second, 9*time.Hour))
	var m storedMemory
	if len(h.memories) > 0 {
		m = randomChoice(h, h.memories...)
	}
	on := obj{"agent_id": m.agent, "memory_id": m.id, "reason": "because"}
	switch roll := h.random.IntN(100); {
	case roll < 50 || m.id == "":
		h.remember()
	case roll < 55:
		h.propose(m, on)
	case roll < 75:
		h.try(h.Harness, "update_memory", h.addRandomFields(h.addOptional(2, on, obj{"content": h.randomWords(4), "done": h.random.IntN(3) > 0})))
	case roll < 77:
		on["retract"] = true
		h.try(h.Harness, "update_memory", on)
	case roll < 82:
		h.redact(m, on)
	case roll < 83:
		h.quarantine(m)
	case roll < 84:
		h.try(h.Harness, "delete_agent", obj{"agent_id": m.agent})
		h.try(h.Harness, "create_agent", obj{"agent_id": randomChoice(h, m.agent, h.randomAgent())})
	case roll < 86:
		// The suffix prevents a conflict, whose entry would make the two ledgers diverge.
		h.restoreSource.Remember(h.randomWords(5)+" kiwi mango papaya guava lychee quince damson medlar", obj{"agent_id": restored})
		h.RequireNoError(h.restoreSource.CopyTo(h.Harness, restored))
	case roll < 87:
		h.corruptBlobs()
	case roll < 90:
		_ = h.indexer.Sweep(h.Context(), "", indexer.Repair)
	default:
		head, err := h.Store.Head(h.Context(), m.agent)
		h.RequireNoError(err)
		_ = h.indexer.UpdateIndexes(h.Context(), []ledger.Ref{{Agent: m.agent, Seq: head.Seq}})
	}
}

func (h *history) remember() {
	m := storedMemory{agent: h.randomAgent(), secret: fmt.Sprintf("z%016x9", h.random.Uint64())}
	writer := h.WithPrincipal(randomChoice(h, h.Caller.Principal, auth.Administrator("Ann")))
	raw, err := writer.TryTool("remember", h.addRandomFields(obj{"agent_id": m.agent, "content": m.secret + " " + h.randomWords(1+h.random.IntN(6))}))
	if err == nil {
		m.id = string(regexp.MustCompile(`"id":"(\w+)"`).FindSubmatch(raw)[1])
		h.memories = append(h.memories, m)
	}
}

// propose has a contributor propose a memory or a version, which is then approved, rejected or left pending.
func (h *history) propose(m storedMemory, update obj) {
	contributor := auth.Administrator("Bot")
	contributor.Grants[0].Role = auth.Contributor
	tool, arguments := "remember", obj{"agent_id": m.agent}
	if h.random.IntN(2) == 0 {
		tool, arguments = "update_memory", update
	}
	arguments["content"] = h.randomWords(4)
	raw, err := h.WithPrincipal(contributor).TryTool(tool, arguments)
	var proposed struct{ Proposal string }
	if err != nil || json.Unmarshal(raw, &proposed) != nil || proposed.Proposal == "" || h.random.IntN(4) == 0 {
		return
	}
	verdict := review.ReviewRequest{ID: proposed.Proposal, Verdict: randomChoice(h, "approve", "approve", "reject"), Reason: "checked"}
	_, err = review.Decide(h.Context(), h.Service, h.Caller, verdict)
	h.RequireNoError(err)
}

// redact redacts m, and sometimes fails the purge. After a successful purge, the database files must not contain the text.
func (h *history) redact(m storedMemory, arguments obj) {
	if h.random.IntN(3) == 0 {
		arguments["fields"] = []string{randomChoice(h, "tags", "title", "content")}
		broken := servicetest.HookedStore{Store: h.Store, BeforeErase: func() error { return errKilled }}
		h.try(h.NewInstance(func(c *service.Config) { c.Store = broken }), "redact_memory", arguments)
		return
	}
	if !h.try(h.Harness, "redact_memory", arguments) {
		return
	}
	h.Expect("pending locations", []string(nil), h.Service.Repository.PurgeErased(h.Context(), m.agent).Locations(""))
	for _, path := range []string{h.Path, h.Path + "-wal"} {
		file, err := os.ReadFile(path)
		h.RequireNoError(err)
		if bytes.Contains(file, []byte(m.secret[6:])) { // a dictionary may keep only the end of a term
			h.Fatalf("%s still has an erased word", path)
		}
	}
}

// quarantine quarantines m, or lifts a pending quarantine.
func (h *history) quarantine(m storedMemory) {
	h.RequireNoError(h.Service.Repository.Append(h.Context(), h.Caller, m.agent, repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
			e := &ledger.Entry{Header: ledger.Header{Action: ledger.Quarantine, MemoryID: m.id, ReviewID: memory.NewID(now)}}
			for open := range a.PendingReviews() {
				if !open.ProposesVersion() {
					e.Header = ledger.Header{Action: ledger.Review, MemoryID: open.Written.ID, ReviewID: open.ID, Verdict: ledger.Approved}
				}
			}
			if _, known := a.Last(e.MemoryID); !known {
				return nil, nil
			}
			return repository.Entries(e), nil
		},
	}))
}

func (h *history) corruptBlobs() {
	chunk := fmt.Sprintf(` WHERE part >= 0 AND rowid %% 23 = %d`, h.random.IntN(23))
	h.Tamper(`PRAGMA secure_delete = ON; ` + randomChoice(h, `DELETE FROM kept`, `UPDATE kept SET data = zeroblob(length(data))`) + chunk)
}

// randomQuery returns a random read, without its scope.
func (h *history) randomQuery() (tool string, arguments obj) {
	arguments = h.addOptional(7, obj{"query": randomChoice(h, "*", h.randomWords(1), h.randomWords(3), "hooli", "yesterday"), "limit": randomChoice(h, 2, 100)}, obj{
		"memory_types": []string{"decision"}, "tags": []string{"red"}, "due_before": h.randomDate(), "since": h.randomDate(), "valid_at": h.randomDate(),
		"source_uri": randomChoice(h, "doc://a*", "doc://b"), "written_by": "ann", "min_confidence": 0.85, "offset": 1,
	})
	tool = randomChoice(h, "recall", "recall_current", "recall_as_of")
	switch tool {
	case "recall_as_of":
		arguments["as_of_date"] = h.randomDate()
	case "recall":
		delete(arguments, "valid_at")
	}
	return tool, arguments
}

var receiptPattern = regexp.MustCompile(`,?"receipt":"[^"]*"`)

func callWithoutReceipt(w *servicetest.Harness, tool string, arguments obj) string {
	raw, err := w.TryTool(tool, arguments)
	return fmt.Sprint(receiptPattern.ReplaceAllString(string(raw), ""), err)
}

// compare checks that a cold and a warm instance give the same results as one that replays the ledgers.
func (h *history) compare(warm, replaying *servicetest.Harness) {
	h.Helper()
	caller := auth.Administrator("reader")
	caller.Deny = randomChoice(h, nil, []memory.Scope{memory.Scope(h.names[1]), memory.Scope(h.randomAgent())})
	assertSameResult := func(tool string, arguments obj) {
		h.Helper()
		expected := callWithoutReceipt(replaying.WithPrincipal(caller), tool, arguments)
		for _, w := range []*servicetest.Harness{warm, h.NewInstance(withLowIndexThreshold)} {
			if actual := callWithoutReceipt(w.WithPrincipal(caller), tool, arguments); actual != expected {
				h.Fatalf("%s %v\n got %s\nwant %s", tool, arguments, actual, expected)
			}
		}
	}
	for _, scope := range []string{"acme:*", h.names[0], h.names[2], randomChoice(h, "acme:w:*", "acme:*:a1")} {
		tool, arguments := h.randomQuery()
		arguments["agent_id"] = scope
		assertSameResult(tool, arguments)
	}
	switch h.random.IntN(3) {
	case 0:
		assertSameResult("list_agents", nil)
	case 1:
		assertSameResult("brief", obj{"agent_id": "acme:*", "focus": h.randomWords(1)})
	default:
		page := obj{"agent_id": randomChoice(h, "", "acme:*"), "since": h.randomDate(), "limit": 7}
		assertSameResult("audit_log", page)
		page["cursor"] = replaying.WithPrincipal(caller).CallTool("audit_log", page).NextCursor
		assertSameResult("audit_log", page)
	}
}

// compareWithWorkspace checks that selecting ledgers by the tenant index loses no hit. A workspace of this size is read in full.
func (h *history) compareWithWorkspace() {
	h.Helper()
	tool, arguments := h.randomQuery()
	listing := arguments["query"] == "*"
	if !listing {
		arguments["limit"], arguments["offset"] = 100, 0
	}
	found := func(scope string) (hits []string, more bool) {
		arguments["agent_id"] = scope
		reply := h.CallTool(tool, arguments)
		for _, hit := range reply.Results {
			hits = append(hits, fmt.Sprint(hit.ID, hit.Version, hit.Status))
		}
		if !listing {
			slices.Sort(hits)
		}
		return append(hits, fmt.Sprint(reply.Erased, reply.Withheld, reply.HasMore, reply.Incomplete, reply.NoticeCode)), reply.HasMore
	}
	expected, more := found("acme:w:*")
	if actual, _ := found("acme:*"); (listing || !more) && !slices.Equal(actual, expected) {
		h.Fatalf("%s %v\n got %s\nwant %s", tool, arguments, actual, expected)
	}
}

func TestDerivedDataChangesNoAnswer(t *testing.T) {
	type plan struct{ size, steps, every int }
	plans := []plan{{indexer.MaxUnindexedAgents + 8, 300, 8}, {indexer.MaxProbedAgents + 20, 150, 25}}
	for seed := range len(plans) * *seeds {
		p := plans[seed%len(plans)]
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(t, uint64(seed), p.size)
			warm := h.NewInstance(withLowIndexThreshold)
			for step := 1; step <= p.steps; step++ {
				h.step()
				if step%p.every != 0 {
					continue
				}
				h.compare(warm, h.NewInstance(func(c *service.Config) { c.Store = noBlobStore{h.Store} }))
				for n := 0; n < 3 && p.size < indexer.MaxProbedAgents; n++ {
					h.compareWithWorkspace()
				}
			}
			if h.successCounts["update_memory"] < p.steps/20 || h.successCounts["redact_memory"] == 0 {
				t.Errorf("the history has only %v", h.successCounts)
			}
		})
	}
}
