//go:build withtools || live

package stacktest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// BenchmarkColdStart measures the deployed binary from process start to its response to a first recall, and reports the
// process's CPU time. AWS responses are recorded once and replayed, which excludes moto's latency.
func BenchmarkColdStart(b *testing.B) {
	const lexicalQuery, semanticQuery = "invoice 7", "when must we settle the vendor's bills"
	for _, c := range []struct {
		name, query string
		memories    int
		settings    map[string]string
	}{
		{"10memories", lexicalQuery, 10, nil},
		{"10000memories", lexicalQuery, 10_000, nil},
		{"10memories-MiniLM", semanticQuery, 10, map[string]string{"index": "local"}},
		{"100memories-MiniLM", semanticQuery, 100, map[string]string{"index": "local"}},
		{"10memories-multilingual", semanticQuery, 10, map[string]string{"index": "local", "embedModel": "paraphrase-multilingual-MiniLM-L12-v2"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			stack := stacktest.Start(b, stacktest.Options{Settings: c.settings})
			loadMemories(b, stack, c.memories)
			if c.query == semanticQuery {
				requireNoError(b, stack.Indexer.Invoke(stacktest.ScheduledEvent, nil))
			}
			var recorded sync.Map
			stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
				var request any // decoded, because the order of JSON members varies
				_ = json.Unmarshal(call.Body, &request)
				reply, _ := recorded.LoadOrStore(fmt.Sprint(request), sync.OnceValue(send))
				return reply.(func() awstest.Reply)()
			})
			for attempt := 0; !measureColdRecall(b, stack, c.query).found; attempt++ { // the first attempts may time out in moto
				if attempt == 20 {
					b.Fatal("the recall found nothing")
				}
			}
			var latencies, cpus []time.Duration
			for b.Loop() {
				run := measureColdRecall(b, stack, c.query)
				if latencies, cpus = append(latencies, run.wait), append(cpus, run.cpu); !run.found {
					b.Fatal("the recall found nothing")
				}
			}
			median := func(all []time.Duration) float64 {
				return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
			}
			dir, _ := stack.GetFunctionBundle("Mcp")
			binary, err := os.Stat(filepath.Join(dir, "bootstrap"))
			requireNoError(b, err)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(latencies), "ms-to-reply")
			b.ReportMetric(median(cpus), "cpu-ms")
			b.ReportMetric(float64(binary.Size())/1e6, "binary-MB")
		})
	}
}

type coldRun struct {
	wait, cpu time.Duration
	found     bool
}

// measureColdRecall implements Lambda's runtime API itself, because the emulator would add its own startup time.
func measureColdRecall(b *testing.B, stack *stacktest.Stack, query string) coldRun {
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memanto_recall","arguments":{"agent_id":"` + agent + `","query":"` + query + `"}}}`
	req := httptest.NewRequest(http.MethodPost, stack.URL, nil)
	req.Header = http.Header{"Authorization": {"Bearer " + stack.Token}, "Content-Type": {"application/json"}}
	events, replies := make(chan any, 1), make(chan []byte, 1)
	events <- stacktest.NewGatewayEvent(req, []byte(body))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			reply, _ := io.ReadAll(req.Body)
			replies <- reply
			w.WriteHeader(http.StatusAccepted)
			return
		}
		select {
		case event := <-events:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			_ = json.NewEncoder(w).Encode(event)
		case <-req.Context().Done():
		}
	}))
	defer api.Close()
	cmd := exec.Command("./bootstrap")
	cmd.Dir, cmd.Env = stack.GetFunctionBundle("Mcp")
	cmd.Env = append(cmd.Env, "AWS_LAMBDA_RUNTIME_API="+api.Listener.Addr().String())
	started := time.Now()
	requireNoError(b, cmd.Start())
	var run coldRun
	select {
	case reply := <-replies:
		run = coldRun{wait: time.Since(started), found: bytes.Contains(reply, []byte("Invoice ")) && !bytes.Contains(reply, []byte("degraded"))}
	case <-time.After(time.Minute):
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	run.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return run
}

// loadMemories stores the same records as an import. Moto's transactions slow down as its tables grow, so the records are
// intercepted and written with BatchWriteItem.
func loadMemories(b *testing.B, stack *stacktest.Stack, memories int) {
	var puts []types.WriteRequest
	records, audit := stack.TableNames()
	local, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "db"))
	requireNoError(b, err)
	defer local.Close()
	_, err = importer.Import(b.Context(), service.New(service.Config{Config: repository.Config{Store: local}}), auth.Caller{Principal: auth.Owner("test")}, importer.ImportRequest{AgentID: agent, Rows: func(yield func(importer.Row, error) bool) {
		for n := range memories {
			content := fmt.Sprintf("Invoice %d from supplier %d was approved on the %dth, and is payable within %d days of delivery to the warehouse.", n, n%97, n%28, n%90)
			if !yield(importer.Row{Draft: memory.Draft{Content: content, Tags: []string{"finance"}}}, nil) {
				return
			}
		}
	}})
	requireNoError(b, err)
	stack.Proxy.InjectFault(func(call awstest.Call, _ func() awstest.Reply) awstest.Reply {
		var transaction struct {
			TransactItems []struct {
				Put struct {
					TableName string
					Item      map[string]struct{ S string }
				}
			}
		}
		_ = json.Unmarshal(call.Body, &transaction)
		for _, part := range transaction.TransactItems {
			if part.Put.TableName == records {
				record := item{}
				for name, value := range part.Put.Item {
					record[name] = newStringAttribute(value.S)
				}
				puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: record}})
			}
		}
		return awstest.Reply{Status: http.StatusOK, Body: []byte("{}")}
	})
	requireNoError(b, dynamo.New(stack.Proxy.Config(stacktest.Operator), records, audit).Append(b.Context(), func(yield func(*ledger.Entry) bool) {
		for e, err := range local.Read(b.Context(), agent, 0, 0) {
			if requireNoError(b, err); !yield(e) {
				return
			}
		}
	}))
	stack.Proxy.InjectFault(nil)
	for chunk := range slices.Chunk(puts, 25) {
		_, err := dynamodb.NewFromConfig(stack.AWSConfig()).BatchWriteItem(b.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{records: chunk}})
		requireNoError(b, err)
	}
}
