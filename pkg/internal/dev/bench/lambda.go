package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// lambdaFunction is a running Lambda function. The benchmark implements the Lambda runtime API itself, because an emulator
// would add its own startup time.
type lambdaFunction struct {
	cmd        *exec.Cmd
	runtimeAPI *httptest.Server
	events     chan any
	responses  chan lambdaResponse
}

type lambdaResponse struct {
	body   []byte
	failed bool
}

func startLambdaFunction(cmd *exec.Cmd) (*lambdaFunction, error) {
	f := &lambdaFunction{cmd: cmd, events: make(chan any, 1), responses: make(chan lambdaResponse, 1)}
	f.runtimeAPI = httptest.NewServer(http.HandlerFunc(f.serveRuntimeAPI))
	cmd.Env = append(cmd.Env, "AWS_LAMBDA_RUNTIME_API="+f.runtimeAPI.Listener.Addr().String(), "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=1024")
	if err := cmd.Start(); err != nil {
		f.runtimeAPI.Close()
		return nil, err
	}
	return f, nil
}

func (f *lambdaFunction) serveRuntimeAPI(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body)
		f.responses <- lambdaResponse{body, strings.HasSuffix(r.URL.Path, "/error")}
		w.WriteHeader(http.StatusAccepted)
		return
	}
	select {
	case event := <-f.events:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(callTimeout).UnixMilli()))
		_ = json.NewEncoder(w).Encode(event)
	case <-r.Context().Done():
	}
}

func (f *lambdaFunction) invoke(event any) ([]byte, error) {
	f.events <- event
	select {
	case response := <-f.responses:
		if response.failed {
			return nil, fmt.Errorf("%s failed: %.400s", f.cmd.Path, response.body)
		}
		return response.body, nil
	case <-time.After(callTimeout):
		return nil, fmt.Errorf("%s timed out after %s", f.cmd.Path, callTimeout)
	}
}

// callTool invokes the mcp function with an API Gateway event for c, and returns the text of the tool result.
func (f *lambdaFunction) callTool(c toolCall) (string, error) {
	body, err := json.Marshal(jsonObject{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": c.params()})
	if err != nil {
		return "", err
	}
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RawPath: "/mcp", Body: string(body),
		Headers: map[string]string{"authorization": "Bearer " + awstest.MeterToken, "content-type": "application/json"},
	}
	event.RequestContext.DomainName = "memory.example.com"
	event.RequestContext.HTTP.Method = http.MethodPost
	raw, err := f.invoke(event)
	if err != nil {
		return "", err
	}
	var gateway events.APIGatewayV2HTTPResponse
	var response struct{ Result json.RawMessage }
	if json.Unmarshal(raw, &gateway) != nil || json.Unmarshal([]byte(gateway.Body), &response) != nil || response.Result == nil {
		return "", fmt.Errorf("the Lambda response has no JSON-RPC result: %.400s", raw)
	}
	return parseResultText(response.Result)
}

func (f *lambdaFunction) stop() {
	_ = f.cmd.Process.Kill()
	_ = f.cmd.Wait()
	f.runtimeAPI.Close()
}
