//go:build withtools

package cluster

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
)

// roundTripCounter is a TCP proxy between a server and the database. It counts each write by the server that follows a read.
type roundTripCounter struct{ trips atomic.Int64 }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (c *roundTripCounter) before(b *testing.B, database *pgtest.Server, url string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for downstream, err := listener.Accept(); err == nil; downstream, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", database.Addr); err == nil {
				go c.relay(downstream, upstream)
			}
		}
	}()
	return strings.Replace(url, database.Addr, listener.Addr().String(), 1)
}

func (c *roundTripCounter) relay(downstream, upstream net.Conn) {
	defer downstream.Close()
	defer upstream.Close()
	var isWriting atomic.Bool
	go func() {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			isWriting.Store(false)
			return downstream.Write(data)
		}), upstream)
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		if !isWriting.Swap(true) {
			c.trips.Add(1)
		}
		return upstream.Write(data)
	}), downstream)
}

// measure returns the median number of round trips of a call.
func (c *roundTripCounter) measure(call func(n int)) float64 {
	var counts []int64
	for n := range 21 {
		before := c.trips.Load()
		call(1_000_000 + n)
		counts = append(counts, c.trips.Load()-before)
	}
	return float64(median(counts))
}

func median[T int64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// measureInterleaved returns each call's median latency in milliseconds. The calls alternate, so that background load affects
// all equally.
func measureInterleaved(calls ...func(n int)) (ms []float64) {
	times := make([][]time.Duration, len(calls))
	for n := range 300 {
		for i, call := range calls {
			start := time.Now()
			call(n)
			times[i] = append(times[i], time.Since(start))
		}
	}
	for _, own := range times {
		ms = append(ms, median(own).Seconds()*1000)
	}
	return ms
}

const agent = "t0:m:ann"

func sentence(n int) string {
	return fmt.Sprintf("Supplier S%d agreed to a notice period of %d days for the lease of site W%d.", n, n%90, n%977)
}

func newRecallCall(b *testing.B, s *server, key string) func(int) {
	return func(n int) {
		if s.call(b, key, "recall", obj{"agent_id": agent, "query": fmt.Sprint("lease of site W", n%977)}).Receipt == "" {
			b.Fatal("a recall found nothing")
		}
	}
}

func newWriteCall(b *testing.B, s *server, key string) func(int) {
	return func(n int) {
		s.call(b, key, "remember", obj{"agent_id": agent, "content": fmt.Sprint("Invoice R", n, " is paid.")})
	}
}

// BenchmarkBesideSQLite calls a server on each store over HTTP, with a key.
func BenchmarkBesideSQLite(b *testing.B) {
	database := pgtest.Start(b)
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var rows []byte
			for n := range size {
				rows = fmt.Appendf(rows, `{"content":%q}`+"\n", sentence(n))
			}
			file := filepath.Join(b.TempDir(), "rows.jsonl")
			requireNoError(b, os.WriteFile(file, rows, 0o600))
			url := database.NewURL()
			var recalls, writes []func(int)
			var key string
			for _, db := range []string{filepath.Join(b.TempDir(), "m.db"), url} {
				s := newDeployment(b, db)
				key = s.createKey("t0")
				s.run("import", "--agent", agent, file)
				running := s.startServer()
				recalls, writes = append(recalls, newRecallCall(b, running, key)), append(writes, newWriteCall(b, running, key))
				writes[len(writes)-1](-1) // which replays the ledger
			}
			time.Sleep(5 * time.Second) // for each server's first sweep
			var trips roundTripCounter
			counted := newDeployment(b, trips.before(b, database, url)).startServer()
			for i, ms := range [][]float64{measureInterleaved(recalls...), measureInterleaved(writes...)} {
				name := []string{"recall", "write"}[i]
				b.ReportMetric(ms[0], name+"-sqlite-ms")
				b.ReportMetric(ms[1], name+"-postgres-ms")
			}
			b.ReportMetric(trips.measure(newWriteCall(b, counted, key)), "write-trips")
			b.ReportMetric(trips.measure(newRecallCall(b, counted, key)), "recall-trips")
		})
	}
}

// BenchmarkTenants compares a server of 4 tenants with one of 400.
func BenchmarkTenants(b *testing.B) {
	database := pgtest.Start(b)
	sizes := []int{4, 400}
	counters := make([]roundTripCounter, len(sizes))
	var recalls, writes []func(int)
	for i, tenants := range sizes {
		s := newDeployment(b, counters[i].before(b, database, database.NewURL()))
		vendor := s.run("keys", "create", "--name", "vendor", "--role", "operator")
		filling, key := s.startServer(), ""
		for n := tenants - 1; n >= 0; n-- {
			own := fmt.Sprintf("t%d:m:ann", n)
			key = filling.call(b, vendor, "create_key", obj{"name": "app", "role": "writer", "scope": []string{fmt.Sprintf("t%d:*", n)}}).Key
			filling.call(b, key, "create_agent", obj{"agent_id": own})
			filling.call(b, key, "remember", obj{"agent_id": own, "content": sentence(n)})
		}
		filling.kill()
		running := s.startServer()
		recalls, writes = append(recalls, newRecallCall(b, running, key)), append(writes, newWriteCall(b, running, key))
	}
	time.Sleep(50 * time.Second) // the first rounds, and any lease of the server that was killed
	idle := []int64{counters[0].trips.Load(), counters[1].trips.Load()}
	time.Sleep(time.Minute)
	idle = []int64{counters[0].trips.Load() - idle[0], counters[1].trips.Load() - idle[1]}
	recallMs, writeMs := measureInterleaved(recalls...), measureInterleaved(writes...)
	for i, tenants := range sizes {
		b.ReportMetric(float64(idle[i]), fmt.Sprint("idle-trips/min@", tenants))
		b.ReportMetric(recallMs[i], fmt.Sprint("recall-ms@", tenants))
		b.ReportMetric(writeMs[i], fmt.Sprint("write-ms@", tenants))
		b.ReportMetric(counters[i].measure(recalls[i]), fmt.Sprint("recall-trips@", tenants))
		b.ReportMetric(counters[i].measure(writes[i]), fmt.Sprint("write-trips@", tenants))
	}
}
