// Package stacktest runs a tenant's AWS stack on loopback, for tests only. The binaries that the CDK app bundles run under the
// Lambda Runtime Interface Emulator and call moto. An HTTP server converts requests to API Gateway events. Tables, routes,
// environment variables and IAM policies are read from the synthesized template.
package stacktest

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// Options configure a Stack.
type Options struct {
	// Settings are the CDK app's context values, as given with -c.
	Settings map[string]string
	// Env ("NAME=value") is added to every function's environment.
	Env []string
	// Servers is the number of instances of the MCP function. The default is 1.
	Servers int
	// Issuer starts a fake of the Cognito user pool and returns its URL. It receives the client id and the client's redirect
	// URLs.
	Issuer func(client string, callbacks []string) string
}

// Stack is a running emulation of a tenant's stack. When its test ends, it fails the test if any AWS request was not allowed by
// the caller's IAM policy.
type Stack struct {
	// URL is the MCP endpoint. Token is the admin's bearer token.
	URL, Token string
	Proxy      *awstest.Proxy
	// Servers receive requests in round-robin order. Each instance starts at its first event.
	Servers         []*Instance
	Indexer, Notary *Instance
	// Retention is nil unless Options.Settings has retention rules.
	Retention *Instance

	t             testing.TB
	template      *template
	values        map[string]string // "LogicalId" or "LogicalId.Attribute"
	env           []string
	log           *os.File
	requestCount  atomic.Int64
	shardIterator *string
	backlog       []events.DynamoDBEventRecord
}

// Start runs a stack until the test ends. The package's TestMain must call Main.
func Start(t testing.TB, options Options) *Stack {
	t.Helper()
	s := &Stack{t: t, template: synthesize(t, options.Settings), Proxy: awstest.Start(t), env: options.Env}
	var err error
	s.log, err = os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	s.requireNoError(err)
	t.Cleanup(s.checkPoliciesAndClose)

	gateway := httptest.NewUnstartedServer(nil)
	origin := "http://" + gateway.Listener.Addr().String()
	s.values = map[string]string{
		"AWS::Partition": "aws", "AWS::Region": awstest.Region, "AWS::AccountId": awstest.Account, "AWS::StackId": "stack/" + StackName,
		s.findLogicalID("AWS::ApiGatewayV2::Api", "") + ".ApiEndpoint": origin,
	}
	if options.Issuer != nil {
		id := s.findLogicalID("AWS::Cognito::UserPoolClient", "")
		var client struct{ CallbackURLs []string }
		s.resolveInto(s.template.Resources[id].Properties, &client)
		s.values[s.findLogicalID("AWS::Cognito::UserPool", "")+".ProviderURL"] = options.Issuer(id, client.CallbackURLs)
	}
	s.provisionResources()
	s.URL = s.Output("Endpoint")
	s.Indexer, s.Notary = s.newInstance("Indexer"), s.newInstance("Notary")
	if options.Settings["retention"] != "" {
		s.Retention = s.newInstance("Retention")
	}
	for range max(options.Servers, 1) {
		s.Servers = append(s.Servers, s.newInstance("Mcp"))
	}
	gateway.Config.Handler = s.newGatewayHandler()
	gateway.Start()
	t.Cleanup(gateway.Close)
	return s
}

func (s *Stack) checkPoliciesAndClose() {
	for _, call := range s.ListDeniedCalls() {
		s.t.Errorf("IAM would deny %s", call)
	}
	if logs := s.ReadLogs(); s.t.Failed() {
		s.t.Logf("tail of the functions' logs:\n%s", logs[max(0, len(logs)-3000):])
	}
	_ = s.log.Close()
}

// ReadLogs returns the combined stdout and stderr of all functions.
func (s *Stack) ReadLogs() string {
	content, err := os.ReadFile(s.log.Name())
	s.requireNoError(err)
	return string(content)
}

// TableNames returns the names of the records table and the audit table.
func (s *Stack) TableNames() (records, audit string) {
	return s.findLogicalID("AWS::DynamoDB::Table", "Records"), s.findLogicalID("AWS::DynamoDB::Table", "Audit")
}

func (s *Stack) findLogicalID(kind, prefix string) string {
	ids := s.template.findLogicalIDs(kind, prefix)
	if len(ids) != 1 {
		s.t.Fatalf("expected one %s named %s..., got %v", kind, prefix, ids)
	}
	return ids[0]
}

func (s *Stack) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
