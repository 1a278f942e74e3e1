// Package awstest emulates AWS on loopback for tests and benchmarks. It runs moto
// behind a proxy that records each request and can inject faults.
package awstest

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// The account and region that moto emulates.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

//go:embed moto_server.py
var serverScript string

// motoServer is a moto process. It exits when stdin is closed, at the latest with the test process.
type motoServer struct {
	url   string
	stdin io.Closer
}

// idleServers lets tests reuse moto processes, which take seconds to start.
var idleServers = make(chan motoServer, 16)

// Start returns a proxy to an empty moto server, of which t has exclusive use until it ends.
func Start(t testing.TB) *Proxy {
	t.Helper()
	var server motoServer
	select {
	case server = <-idleServers:
	default:
		server = startServer(t)
	}
	t.Cleanup(func() { releaseServer(t, server) })
	return newProxy(t, server.url)
}

func startServer(t testing.TB) motoServer {
	t.Helper()
	cmd := exec.Command(testenv.FindTool(t, "python"), "-c", serverScript)
	cmd.Env = testenv.Environ()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var port int
	if _, err := fmt.Fscanln(stdout, &port); err != nil {
		t.Fatalf("reading the port of moto: %v", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, stdout)
		_ = cmd.Wait()
	}()
	return motoServer{url: fmt.Sprint("http://127.0.0.1:", port), stdin: stdin}
}

// releaseServer deletes all resources in server and returns it to idleServers.
func releaseServer(t testing.TB, server motoServer) {
	response, err := http.Post(server.url+"/moto-api/reset", "", nil)
	if err != nil {
		t.Fatalf("resetting moto: %v", err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("resetting moto: status %s", response.Status)
	}
	select {
	case idleServers <- server:
	default:
		_ = server.stdin.Close()
	}
}

// Config returns SDK settings that send requests through the proxy. They are recorded under caller, which is also the access
// key id.
func (w *Proxy) Config(caller string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(w.URL),
		Credentials:  credentials.NewStaticCredentialsProvider(caller, "testing", ""),
	}
}

// Environ is Config for a child process.
func (w *Proxy) Environ(caller string) []string {
	return []string{"AWS_ENDPOINT_URL=" + w.URL, "AWS_ACCESS_KEY_ID=" + caller}
}

// CreateTables creates an empty records table and audit table, for tests that need no stack.
func (w *Proxy) CreateTables(t testing.TB) (records, audit string) {
	t.Helper()
	client := dynamodb.NewFromConfig(w.Config(Tester))
	create := func(kind, partition, sort string, sortType types.ScalarAttributeType) string {
		name := kind + "-" + rand.Text()
		_, err := client.CreateTable(context.Background(), &dynamodb.CreateTableInput{
			TableName:   &name,
			BillingMode: types.BillingModePayPerRequest,
			KeySchema: []types.KeySchemaElement{
				{AttributeName: &partition, KeyType: types.KeyTypeHash},
				{AttributeName: &sort, KeyType: types.KeyTypeRange},
			},
			AttributeDefinitions: []types.AttributeDefinition{
				{AttributeName: &partition, AttributeType: types.ScalarAttributeTypeS},
				{AttributeName: &sort, AttributeType: sortType},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		return name
	}
	return create("records", "pk", "sk", types.ScalarAttributeTypeS), create("audit", "agent_id", "seq", types.ScalarAttributeTypeN)
}

// DumpTables returns all items of tables as JSON.
func (w *Proxy) DumpTables(t testing.TB, tables ...string) string {
	t.Helper()
	client := dynamodb.NewFromConfig(w.Config(Tester))
	var dump strings.Builder
	for _, table := range tables {
		for pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{TableName: &table}); pages.HasMorePages(); {
			page, err := pages.NextPage(t.Context())
			if err == nil {
				err = json.NewEncoder(&dump).Encode(page.Items)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return dump.String()
}
