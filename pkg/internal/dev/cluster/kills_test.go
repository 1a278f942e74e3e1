//go:build withtools

package cluster

import (
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
)

var (
	kills   = flag.Int("kills", 12, "how often a server is killed")
	stops   = flag.Int("stops", 2, "how often the database is stopped at once")
	clients = flag.Int("clients", 8, "how many call at once")
)

// caller is one client and the responses that it received. It shares its agent with another client.
type caller struct {
	key, agent string
	// acknowledged maps an id to its word, for each acknowledged write whose erasure was never requested.
	acknowledged     map[string]string
	erased, receipts []string
}

// runStep makes one call and reports an incorrect response. The code unavailable is not incorrect.
func (c *caller) runStep(s *server, word string) error {
	stored, err := s.tryCall(c.key, "remember", obj{"agent_id": c.agent, "content": word})
	if err != nil {
		return ignoreUnavailable(err)
	}
	c.acknowledged[stored.ID] = word
	expected := 1
	if rand.N(4) == 0 {
		delete(c.acknowledged, stored.ID)
		if _, err := s.tryCall(c.key, "redact_memory", obj{"agent_id": c.agent, "memory_id": stored.ID, "reason": "asked"}); err != nil {
			return ignoreUnavailable(err)
		}
		c.erased, expected = append(c.erased, word), 0
	}
	return c.expect(s, word, expected)
}

func (c *caller) expect(s *server, word string, expected int) error {
	found, err := s.tryCall(c.key, "recall", obj{"agent_id": c.agent, "query": word})
	if err != nil {
		return ignoreUnavailable(err)
	}
	hits := 0
	for _, hit := range found.Results {
		if hit.Content == word {
			hits++
		}
	}
	if len(found.Results) > 0 {
		c.receipts = append(c.receipts, found.Receipt)
	}
	if hits != expected {
		return fmt.Errorf("%s was found %d times, expected %d", word, hits, expected)
	}
	return nil
}

func ignoreUnavailable(err error) error {
	if refused, ok := errors.AsType[statusError](err); ok && refused.status != http.StatusServiceUnavailable {
		return err
	}
	time.Sleep(20 * time.Millisecond)
	return nil
}

func TestKills_LoseNoWriteAndRestoreNoErasedText(t *testing.T) {
	database := pgtest.Start(t)
	name := database.NewDatabase()
	s := newDeployment(t, database.URL(name, name))
	keys := map[string]string{"acme": s.createKey("acme"), "globex": s.createKey("globex")}
	var servers [3]atomic.Pointer[server]
	for i := range servers {
		servers[i].Store(s.startServer())
	}
	anyServer := func() *server { return servers[rand.N(len(servers))].Load() }

	var stopped atomic.Bool
	var calling sync.WaitGroup
	callers := make([]*caller, *clients)
	for i := range callers {
		tenant := []string{"acme", "globex"}[i/2%2]
		c := &caller{key: keys[tenant], agent: fmt.Sprintf("%s:m:a%d", tenant, i/2), acknowledged: map[string]string{}}
		callers[i] = c
		anyServer().call(t, c.key, "create_agent", obj{"agent_id": c.agent})
		calling.Go(func() {
			for n := 0; !stopped.Load(); n++ {
				err := c.runStep(anyServer(), fmt.Sprintf("K%03d%06d", i, n))
				if last := len(c.erased) - 1; err == nil && last >= 0 {
					err = c.expect(anyServer(), c.erased[last], 0)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for n := range *kills {
		time.Sleep(100*time.Millisecond + rand.N(200*time.Millisecond))
		victim := &servers[rand.N(len(servers))]
		victim.Load().kill()
		victim.Store(s.startServer())
		if every := *kills / max(*stops, 1); n%every == every/2 && *stops > 0 {
			database.Crash()
			database.Restart()
		}
	}
	stopped.Store(true)
	calling.Wait()

	// The servers would also complete the interrupted purges, after the lease of a killed server expires.
	s.run("erase", "--finish")
	s.run("verify")
	query := func(sql string) string { return database.Run("psql", database.URL("postgres", name), "-Atc", sql) }
	inStore := map[string]bool{}
	for line := range strings.Lines(query("SELECT encode(body, 'hex') FROM memanto.entries")) {
		body, _ := hex.DecodeString(strings.TrimSpace(line))
		inStore[string(wordPattern.Find(body))] = true
	}
	for id := range strings.FieldsSeq(query("SELECT id FROM memanto.receipts")) {
		inStore[id] = true
	}
	var writes, erasures, reads int
	for _, c := range callers {
		for _, expectedValues := range slices.AppendSeq(slices.Clone(c.receipts), maps.Values(c.acknowledged)) {
			if expectedValues == "" || !inStore[expectedValues] {
				t.Errorf("the write or the receipt %q is lost", expectedValues)
			}
		}
		for _, word := range c.erased {
			if inStore[word] {
				t.Errorf("%s was erased, and is in the store", word)
			}
		}
		writes, erasures, reads = writes+len(c.acknowledged), erasures+len(c.erased), reads+len(c.receipts)
	}
	t.Logf("%d kills and %d stops: %d writes, %d erasures and %d receipts", *kills, *stops, writes, erasures, reads)
	if min(writes, erasures, reads) == 0 {
		t.Error("nothing was tested")
	}
	if log := s.log(); strings.Contains(log, pgtest.Password) || wordPattern.MatchString(log) {
		t.Error("the log has the password, or a memory's text")
	}
}

var wordPattern = regexp.MustCompile(`K\d{9}`)
