package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	loadClientCount  = 64
	loadAgentCount   = 10_000
	memoriesPerAgent = 100
	loadDuration     = 15 * time.Second
)

func formatAgentID(n int) string { return fmt.Sprintf("bench:matter-%d:user", n) }

// measureConcurrency calls serve from concurrent clients, with uniformly distributed agent IDs. The agents' views exceed the
// cache capacity in total, which forces eviction.
func (b *bench) measureConcurrency() error {
	log.Printf("importing %s agents", formatThousands(loadAgentCount))
	c, err := b.newCorpus(loadAgentCount * memoriesPerAgent)
	if err != nil {
		return err
	}
	if err := writeJSONLines(c.importFile(), len(c.texts), func(n int) jsonObject {
		return jsonObject{"agent_id": formatAgentID(n / memoriesPerAgent), "content": c.texts[n]}
	}); err != nil {
		return err
	}
	dir := b.newTempDir()
	if err := runCommand(b.newMemantoCommand(dir, "none", "import", c.importFile())); err != nil {
		return err
	}
	c.texts = nil
	server := b.newMemantoCommand(dir, "none", "serve", "--addr", "127.0.0.1:0")
	l, stop, err := startLoadGenerator(server, c, loadClientCount)
	if err != nil {
		return err
	}
	defer stop()

	rows := table{{"agents in use", "writes", "calls a second", "median", "p99", "resident"}}
	for _, phase := range []struct{ agentCount, writePercent int }{{1000, 0}, {1000, 10}, {loadAgentCount, 10}} {
		latencies, err := l.run(b.newLexicalSystem(), phase.agentCount, phase.writePercent, loadDuration)
		if err != nil {
			return err
		}
		rssMB, err := readRSSMB(server)
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			formatThousands(phase.agentCount), fmt.Sprint(phase.writePercent, "%"), formatThousands(len(latencies) / int(loadDuration.Seconds())),
			formatDuration(latencies.percentile(50)), formatDuration(latencies.percentile(99)), fmt.Sprintf("%.0f MB", rssMB),
		})
	}
	return b.publishTables("concurrency", rows)
}

type loadGenerator struct {
	*corpus
	url         string
	client      *http.Client
	clientCount int
}

const loadToken = "bench"

// startLoadGenerator starts server, reads its URL from stdout, and returns a load generator for that URL.
func startLoadGenerator(server *exec.Cmd, c *corpus, clientCount int) (l loadGenerator, stop func(), err error) {
	server.Env = append(server.Env, "MEMANTO_AUTH_TOKEN="+loadToken)
	stdout, err := server.StdoutPipe()
	if err != nil {
		return l, nil, err
	}
	if err := server.Start(); err != nil {
		return l, nil, err
	}
	stop = func() { _, _ = server.Process.Kill(), server.Wait() }
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: clientCount}}
	l = loadGenerator{corpus: c, clientCount: clientCount, client: client}
	if _, err := fmt.Fscanf(stdout, "Serving %s", &l.url); err != nil {
		stop()
		return l, nil, fmt.Errorf("serve did not print its address: %w", err)
	}
	return l, stop, nil
}

func (l loadGenerator) run(s system, agentCount, writePercent int, runDuration time.Duration) (durations, error) {
	var group errgroup.Group
	latencies, deadline := make([]durations, l.clientCount), time.Now().Add(runDuration)
	for n := range latencies {
		group.Go(func() error {
			for r := rand.New(rand.NewPCG(uint64(n), uint64(agentCount+writePercent))); time.Now().Before(deadline); {
				call := s.newRecallCall(l.queries[r.IntN(len(l.queries))], 10)
				if r.IntN(100) < writePercent {
					call = s.newRememberCall(0, fmt.Sprint(l.extraTexts[r.IntN(len(l.extraTexts))], " ", r.Uint32()))
				}
				start := time.Now()
				if err := l.postCall(call, r.IntN(agentCount)); err != nil {
					return err
				}
				latencies[n] = append(latencies[n], time.Since(start))
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(latencies...), err
}

// postCall sends call for the agent at agentIndex. It does not decode a successful response, because the clients share CPU
// cores with the server.
func (l loadGenerator) postCall(call toolCall, agentIndex int) error {
	call.arguments["agent_id"] = formatAgentID(agentIndex)
	body, err := json.Marshal(jsonObject{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call.params()})
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, l.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + loadToken}}
	resp, err := l.client.Do(request)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err == nil && !bytes.Contains(body, []byte(`"ledger"`)) {
		err = fmt.Errorf("unexpected response from serve (HTTP %s): %.300s", resp.Status, body)
	}
	return err
}
