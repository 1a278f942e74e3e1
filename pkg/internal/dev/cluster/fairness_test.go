//go:build withtools

package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
)

// BenchmarkNoisyNeighbour reports the p99 of one tenant's recalls while another tenant loads the server, as a ratio to its
// p99 on the idle server. Idle and loaded phases alternate, so that the machine's other load falls on both.
func BenchmarkNoisyNeighbour(b *testing.B) {
	const noisyAgent, memoryCount = "noisy:m:ann", 50_000
	url := pgtest.Start(b).NewURL()
	s := newDeployment(b, url)
	quietKey, noisyKey := s.createKey("t0"), s.createKey("noisy")
	for id, count := range map[string]int{agent: 1000, noisyAgent: memoryCount} {
		var rows []byte
		for n := range count {
			rows = fmt.Appendf(rows, `{"content":%q}`+"\n", sentence(n))
		}
		file := filepath.Join(b.TempDir(), "rows.jsonl")
		requireNoError(b, os.WriteFile(file, rows, 0o600))
		s.run("import", "--agent", id, file)
	}
	running := s.startServer()
	var names []string
	for n := range 20 {
		names = append(names, fmt.Sprintf("Notice Supplier %c%c Holdings", 'A'+n, 'Z'-n))
	}
	for n := range 12 {
		running.call(b, noisyKey, "create_agent", obj{"agent_id": fmt.Sprint("noisy:locked:", n)})
	}
	running.call(b, noisyKey, "remember", obj{"agent_id": noisyAgent, "content": "This write loads the agent."})
	holder, err := pgx.Connect(b.Context(), url)
	requireNoError(b, err)
	defer holder.Close(b.Context())

	for _, load := range []struct {
		name, operation string
		clientCount     int
		arguments       func(client int) obj
		// lockedLedger, if set, is locked by another session during each loaded phase.
		lockedLedger string
	}{
		{"check_names", "check_names", 16, func(int) obj { return obj{"agent_id": noisyAgent, "names": names} }, ""},
		{"recall", "recall", 16, func(int) obj { return obj{"agent_id": noisyAgent, "query": "notice period of the lease"} }, ""},
		{"blocked_writers", "remember", 12, func(client int) obj {
			return obj{"agent_id": fmt.Sprint("noisy:locked:", client), "content": fmt.Sprint("Written at ", time.Now().UnixNano())}
		}, "noisy:locked:*"},
	} {
		b.Run(load.name, func(b *testing.B) {
			var idle, loaded []time.Duration
			var completedCount atomic.Int64
			for range 3 {
				idle = append(idle, sampleLatencies(newRecallCall(b, running, quietKey))...)
				_, err := holder.Exec(b.Context(), `SELECT pg_advisory_lock(hashtextextended('memanto ledger ' || $1, 0))`, load.lockedLedger)
				requireNoError(b, err)
				ctx, stop := context.WithCancel(b.Context())
				var clients sync.WaitGroup
				for client := range load.clientCount {
					clients.Go(func() {
						for ctx.Err() == nil {
							if _, err := running.tryCall(noisyKey, load.operation, load.arguments(client)); err == nil {
								completedCount.Add(1)
							}
						}
					})
				}
				loaded = append(loaded, sampleLatencies(newRecallCall(b, running, quietKey))...)
				stop()
				_, err = holder.Exec(b.Context(), `SELECT pg_advisory_unlock_all()`)
				requireNoError(b, err)
				clients.Wait()
			}
			if completedCount.Load() == 0 {
				b.Fatal("no call of the noisy tenant succeeded")
			}
			b.ReportMetric(percentileMs(idle, 99), "idle-p99-ms")
			b.ReportMetric(percentileMs(loaded, 99), "loaded-p99-ms")
			b.ReportMetric(percentileMs(loaded, 99)/percentileMs(idle, 99), "p99-ratio")
			b.ReportMetric(percentileMs(loaded, 50)/percentileMs(idle, 50), "p50-ratio")
			b.ReportMetric(float64(completedCount.Load()), "noisy-calls")
		})
	}
}

// sampleLatencies times call for 2 seconds, with a pause of 5 ms before each.
func sampleLatencies(call func(n int)) (latencies []time.Duration) {
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
		start := time.Now()
		call(len(latencies))
		latencies = append(latencies, time.Since(start))
	}
	return latencies
}

func percentileMs(latencies []time.Duration, percent int) float64 {
	return slices.Sorted(slices.Values(latencies))[len(latencies)*percent/100].Seconds() * 1000
}
