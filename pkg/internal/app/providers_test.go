package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

const (
	testAgent  = "acme:matter-1:jdoe"
	otherAgent = "acme:matter-2:jdoe"
)

type (
	arguments = map[string]any
	variables = map[string]string
	behaviour = moorchehtest.Behaviour
)

// testApp calls the tools of one App.
type testApp struct {
	*testing.T
	*App
	store ledger.Store
}

func newStore(t *testing.T) ledger.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newTestApp(t *testing.T, store ledger.Store, env variables) *testApp {
	t.Helper()
	app, err := New(t.Context(), Options{Env: config.Read(func(name string) string { return env[name] }), Store: store, ModelDir: env["MEMANTO_MODELS"]})
	if err != nil {
		t.Fatal(err)
	}
	h := &testApp{t, app, store}
	for _, agent := range []string{testAgent, otherAgent} {
		callTool[struct{}](h, "create_agent", arguments{"agent_id": agent})
	}
	return h
}

func newMoorchehApp(t *testing.T, store ledger.Store) (*testApp, *moorchehtest.Server) {
	server := moorchehtest.New(t)
	return newTestApp(t, store, variables{"MOORCHEH_API_KEY": moorchehtest.Key, "MOORCHEH_BASE_URL": server.URL}), server
}

func callTool[Out any](h *testApp, tool string, args arguments) Out {
	h.Helper()
	if args["agent_id"] == nil {
		args["agent_id"] = testAgent
	}
	out, err := api.Invoke[Out](h.Context(), h.Dispatcher.ClientFor(auth.Owner("test")), tool, args)
	if err != nil {
		h.Fatal(err)
	}
	return out
}

func (h *testApp) remember(agent, content string) string {
	return callTool[service.Hit](h, "remember", arguments{"agent_id": agent, "content": content}).ID
}

func (h *testApp) redact(id string) []string {
	return callTool[write.RedactResult](h, "redact_memory", arguments{"memory_id": id, "reason": "asked to"}).Pending
}

func (h *testApp) syncAll() error {
	names, err := h.Service.Repository.Names(h.Context(), "")
	for _, name := range names {
		err = errors.Join(err, h.SyncAgent(h.Context(), name))
	}
	return err
}

func (h *testApp) sync() {
	h.Helper()
	if err := h.syncAll(); err != nil {
		h.Fatal(err)
	}
}

func (h *testApp) recall(query string) recall.RecallResult {
	return callTool[recall.RecallResult](h, "recall_current", arguments{"query": query})
}

func (h *testApp) expectHits(result recall.RecallResult, contents ...string) {
	h.Helper()
	if !slices.EqualFunc(result.Results, contents, func(hit service.Hit, expected string) bool { return hit.Content == expected }) {
		h.Fatalf("got %+v, expected %q", result, contents)
	}
}

func (h *testApp) waitUntil(description string, condition func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("timed out waiting until " + description)
		}
	}
}

func TestIndex_BackfillsAllVersionsWhenKeyIsAdded(t *testing.T) {
	store := newStore(t)
	h := newTestApp(t, store, nil)
	id := h.remember(testAgent, moorchehtest.Statement)
	before := h.recall("notice").Results[0].Metadata.CreatedAt
	callTool[struct{}](h, "update_memory", arguments{"memory_id": id, "content": "It runs for ever."})
	h.remember(testAgent, "VIP")

	h, server := newMoorchehApp(t, store)
	h.sync()
	h.expectHits(callTool[recall.RecallResult](h, "recall_as_of", arguments{"query": moorchehtest.Paraphrase, "as_of_date": before}), moorchehtest.Statement)
	h.expectHits(h.recall(moorchehtest.Paraphrase))
	if !server.ContainsText("VIP") {
		t.Error("a three-character memory was not indexed")
	}
}

func TestIndex_SkipsOtherTenants(t *testing.T) {
	store, server := newStore(t), moorchehtest.New(t)
	h := newTestApp(t, store, nil)
	callTool[struct{}](h, "create_agent", arguments{"agent_id": "abacus:m:u"})
	h.remember("abacus:m:u", "Another tenant's secret.")
	h.remember(testAgent, "Our own words.")

	h = newTestApp(t, store, variables{"MEMANTO_TENANT": "Acme", "MOORCHEH_API_KEY": moorchehtest.Key, "MOORCHEH_BASE_URL": server.URL})
	stop := h.Runner.Start(slog.New(slog.DiscardHandler))
	h.waitUntil("the sweep ran", func() bool { return server.ContainsText("Our own") })
	stop()
	if h.sync(); h.SyncAgent(t.Context(), "abacus:m:u") != nil || server.ContainsText("secret") {
		t.Fatalf("Moorcheh holds %+v", server.Indexed())
	}
}

func TestRecall_RanksUnindexedMemoryAboveWeakerMatches(t *testing.T) {
	h, _ := newMoorchehApp(t, newStore(t))
	h.remember(testAgent, "The invoice is late.")
	h.sync()
	h.remember(testAgent, "The invoice is late and disputed.")
	h.expectHits(h.recall("late disputed invoice"), "The invoice is late and disputed.", "The invoice is late.")
}

func TestRecall_DegradesOnProviderFaultAndRecovers(t *testing.T) {
	for fault, cause := range map[moorchehtest.Fault]string{
		moorchehtest.Hanging: "in time", moorchehtest.Down: "is failing", moorchehtest.RateLimiting: "rate-limiting",
		moorchehtest.RejectingKey: "credentials", moorchehtest.OutOfQuota: "quota",
	} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			h, server := newMoorchehApp(t, newStore(t))
			server.Set(func(b *behaviour) { b.Fault = fault })
			h.remember(testAgent, "Paid on time.")
			if len(server.Requests()) > 0 {
				t.Fatal("a write called Moorcheh")
			}
			defer h.Runner.Start(slog.New(slog.DiscardHandler))()
			h.remember(testAgent, moorchehtest.Statement)
			h.waitUntil("an upload was tried", func() bool { return len(server.Requests()) > 0 })

			found := h.recall("notice")
			if h.expectHits(found, moorchehtest.Statement); !strings.HasPrefix(found.Degraded, "Moorcheh") || !strings.Contains(found.Degraded, cause) {
				t.Fatalf("degraded: %q", found.Degraded)
			}
			server.Set(func(b *behaviour) { b.Fault = moorchehtest.Healthy })
			h.waitUntil("the paraphrase was found", func() bool {
				found := h.recall(moorchehtest.Paraphrase)
				return len(found.Results) == 1 && found.Degraded == ""
			})
		})
	}
}

func TestRecall_ValidatesMoorchehResultsAgainstLedger(t *testing.T) {
	h, server := newMoorchehApp(t, newStore(t))
	h.remember(otherAgent, "Another matter's secret.")
	erased := h.remember(testAgent, "An erased secret.")
	callTool[struct{}](h, "remember", arguments{"content": "A doubtful secret.", "confidence": 0.1})
	h.remember(testAgent, "The true text.")
	h.sync()
	forged := []moorchehtest.Result{{Document: moorchehtest.Document{ID: "unknown"}, Score: 1}}
	for _, d := range server.Indexed() {
		d.Text = "Altered text."
		scope, _, _ := strings.Cut(d.ID, "-")
		forged = append(forged, moorchehtest.Result{Document: d, Score: 7}, moorchehtest.Result{Document: moorchehtest.Document{ID: scope + "-999"}, Score: 1})
	}
	server.Set(func(b *behaviour) { b.Rewrite = func([]moorchehtest.Result) []moorchehtest.Result { return forged } })
	h.redact(erased)
	h.expectHits(callTool[recall.RecallResult](h, "recall", arguments{"query": "anything", "min_confidence": 0.5}), "The true text.")
}

func TestRecall_EscapesHashInMoorchehQuery(t *testing.T) {
	h, server := newMoorchehApp(t, newStore(t))
	h.remember(testAgent, "The bill was sent.")
	h.sync()
	h.expectHits(h.recall("invoice #4471"), "The bill was sent.")
	h.expectHits(h.recall("invoice #scope:x"), "The bill was sent.")
	if last := server.Requests()[len(server.Requests())-1].Body; !strings.Contains(last, `"invoice scope:x #scope:`) {
		t.Fatalf("the search was %s", last)
	}
}

func TestRedact_StaysPendingInMoorchehWithoutKey(t *testing.T) {
	h, server := newMoorchehApp(t, newStore(t))
	id := h.remember(testAgent, moorchehtest.Statement)
	h.sync()
	if pending := newTestApp(t, h.store, nil).redact(id); !slices.Equal(pending, []string{"moorcheh"}) {
		t.Fatalf("pending: %q", pending)
	}
	h.sync()
	if pending := h.redact(id); pending != nil || server.ContainsText("terminate") {
		t.Fatalf("pending: %q", pending)
	}
}

func TestAnswer_RemovesUnsupportedQuotesAndCitations(t *testing.T) {
	h, server := newMoorchehApp(t, newStore(t))
	id, other := h.remember(testAgent, moorchehtest.Statement), h.remember(otherAgent, "Their notice is a secret.")
	var prompts []string
	server.Set(func(b *behaviour) {
		b.Answer = func(prompt string) string {
			prompts = append(prompts, prompt)
			return fmt.Sprintf(`It takes "sixty days notice" [%s], "in writing" [%s].`, id, other)
		}
	})
	ask := func(query string) recall.AnswerResult {
		return callTool[recall.AnswerResult](h, "answer", arguments{"query": query})
	}
	actual := ask("notice?")
	if expected := `It takes "sixty days notice" [` + id + `], (quotation removed) (citation removed).`; actual.Answer != expected || !actual.Synthesized || len(actual.Warnings) != 2 {
		t.Errorf("got %+v", actual)
	}
	if actual := ask("penguins"); actual.Synthesized || len(prompts) != 1 || strings.Contains(prompts[0], "secret") {
		t.Errorf("got %+v after the prompts %q", actual, prompts)
	}
	server.Set(func(b *behaviour) { b.Fault = moorchehtest.OutOfQuota })
	if actual := ask("notice?"); actual.Synthesized || !strings.HasPrefix(actual.Answer, moorchehtest.Statement) || !strings.Contains(actual.Degraded, "verbatim") {
		t.Errorf("got %+v", actual)
	}
}

// startEmbeddingServer serves vectors in which each concept's index depends on the model. memories counts the embedded test
// statements.
func startEmbeddingServer(t *testing.T) (url string, memories *atomic.Int32) {
	memories = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Model string
			Input []string
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &in)
		var data []arguments
		for i, text := range in.Input {
			vector := make([]float32, 1000)
			for _, concept := range moorchehtest.Concepts(text) {
				vector[crc32.ChecksumIEEE([]byte(in.Model+concept))%1000]++
			}
			data = append(data, arguments{"index": i, "embedding": vector})
		}
		memories.Add(int32(strings.Count(string(body), moorchehtest.Statement)))
		_ = json.NewEncoder(w).Encode(arguments{"data": data})
	}))
	t.Cleanup(server.Close)
	return server.URL, memories
}

func TestVectors_AreReloadedRebuiltForNewModelAndErased(t *testing.T) {
	store := newStore(t)
	url, embedded := startEmbeddingServer(t)
	newAppWithModel := func(model string) *testApp {
		return newTestApp(t, store, variables{"MEMANTO_INDEX": "openai", "OPENAI_BASE_URL": url, "MEMANTO_EMBED_MODEL": model})
	}
	h := newAppWithModel("first")
	id := h.remember(testAgent, moorchehtest.Statement)
	for n := range 70 {
		h.remember(testAgent, fmt.Sprint("Filler ", n))
	}
	h.sync()
	h = newAppWithModel("first")
	h.sync()
	if h.expectHits(h.recall(moorchehtest.Paraphrase), moorchehtest.Statement); embedded.Load() != 1 {
		t.Fatalf("the memory was embedded %d times", embedded.Load())
	}

	h = newAppWithModel("second")
	if found := h.recall(moorchehtest.Paraphrase); len(found.Results) > 0 || !strings.Contains(found.Degraded, "behind") {
		t.Fatalf("another model's vectors were used: %+v", found)
	}
	h.sync()
	h.expectHits(h.recall(moorchehtest.Paraphrase), moorchehtest.Statement)

	h.redact(id)
	h.expectHits(h.recall(moorchehtest.Paraphrase))
	for vector, err := range store.Vectors(t.Context(), testAgent, 0) {
		if err != nil || vector.Seq == 2 || vector.Model != "openai:second" {
			t.Fatalf("left behind: entry %d of %s, %v", vector.Seq, vector.Model, err)
		}
	}
}

func TestNewProviders_NamesInvalidSetting(t *testing.T) {
	for expected, env := range map[string]variables{
		"must be one of":     {"MEMANTO_INDEX": "faiss"},
		"model pull":         {"MEMANTO_INDEX": "local"},
		"MOORCHEH_API_KEY":   {"MEMANTO_ANSWER": "moorcheh"},
		"MOORCHEH_BASE_URL ": {"MOORCHEH_API_KEY": "k", "MOORCHEH_BASE_URL": "localhost:1"},
		"OPENAI_BASE_URL":    {"MEMANTO_INDEX": "openai", "MEMANTO_EMBED_MODEL": "m", "OPENAI_API_KEY": "k"},
	} {
		t.Run(expected, func(t *testing.T) {
			if _, err := NewProviders(t.Context(), Options{Env: config.Read(func(name string) string { return env[name] })}); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%v: got %v", env, err)
			}
		})
	}
}
