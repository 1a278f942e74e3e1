package bedrock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

func startFakeBedrock(t *testing.T) aws.Config {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("POST /model/"+DefaultEmbedder+"/invoke", func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			InputText  string
			Dimensions int
		}
		_ = json.NewDecoder(r.Body).Decode(&in)
		fmt.Fprintf(w, `{"embedding":[%d,%d]}`, len(in.InputText), in.Dimensions)
	})
	routes.HandleFunc("POST /model/"+DefaultGenerator+"/converse", func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			System   []struct{ Text string }
			Messages []struct{ Content []struct{ Text string } }
		}
		_ = json.NewDecoder(r.Body).Decode(&in)
		fmt.Fprintf(w, `{"output":{"message":{"role":"assistant","content":[{"text":%q},{"text":%q}]}}}`, in.System[0].Text, in.Messages[0].Content[0].Text)
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusForbidden, "AccessDeniedException", "not for secret")
	})
	return startServer(t, routes.ServeHTTP)
}

func startServer(t *testing.T, handler http.HandlerFunc) aws.Config {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("X-Amzn-Errortype", code)
	http.Error(w, fmt.Sprintf(`{"message":%q}`, message), status)
}

func TestEmbed_PreservesOrder(t *testing.T) {
	actual, err := New(startFakeBedrock(t), DefaultEmbedder).Embed(t.Context(), []string{"a", "bbb", "cc"})
	if err != nil || !reflect.DeepEqual(actual, [][]float32{{1, 512}, {3, 512}, {2, 512}}) {
		t.Fatalf("got %v, %v", actual, err)
	}
}

func TestGenerate_SendsInstructionsAsSystemPrompt(t *testing.T) {
	if actual, err := New(startFakeBedrock(t), DefaultGenerator).Generate(t.Context(), "rules ", "data"); err != nil || actual != "rules data" {
		t.Fatalf("got %q, %v", actual, err)
	}
}

func TestGenerate_ErrorOmitsProviderMessage(t *testing.T) {
	_, err := New(startFakeBedrock(t), "other").Generate(t.Context(), "rules", "secret")
	if remote.CauseOf(err) != remote.KeyRejected || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v", err)
	}
}

func TestEmbed_RetriesOnlyThrottledText(t *testing.T) {
	var requests, served atomic.Int64
	config := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%4 == 0 {
			writeError(w, http.StatusTooManyRequests, "ThrottlingException", "Too many requests, please wait before trying again.")
			return
		}
		served.Add(1)
		fmt.Fprint(w, `{"embedding":[1]}`)
	})
	actual, err := New(config, DefaultEmbedder).Embed(t.Context(), make([]string, 20))
	if err != nil || len(actual) != 20 || served.Load() != 20 {
		t.Fatalf("got %d vectors from %d replies, %v", len(actual), served.Load(), err)
	}
}

func TestGenerate_OmitsTemperatureAfterRejection(t *testing.T) {
	rejections := 0
	model := New(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "temperature") {
			rejections++
			writeError(w, http.StatusBadRequest, "ValidationException", "`temperature` is deprecated for this model.")
			return
		}
		fmt.Fprint(w, `{"output":{"message":{"content":[{"text":"said"}]}},"stopReason":"end_turn"}`)
	}), "claude")
	for range 2 {
		actual, err := model.Generate(t.Context(), "rules", "data")
		if err != nil || actual != "said" || rejections != 1 {
			t.Fatalf("got %q after %d refusals, %v", actual, rejections, err)
		}
	}
}

func TestGenerate_FailsOnTruncatedResponse(t *testing.T) {
	for _, stop := range []string{"max_tokens", "content_filtered", "guardrail_intervened", "model_context_window_exceeded"} {
		t.Run(stop, func(t *testing.T) {
			config := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"output":{"message":{"content":[{"text":"You may terminate"}]}},"stopReason":%q}`, stop)
			})
			actual, err := New(config, DefaultGenerator).Generate(t.Context(), "rules", "data")
			if actual != "" || remote.CauseOf(err) != remote.Truncated {
				t.Errorf("%s: got %q, %v", stop, actual, err)
			}
		})
	}
}

func TestGenerate_ErrorExplainsFix(t *testing.T) {
	for _, c := range []struct {
		status                  int
		code, message, expected string
	}{
		{400, "ValidationException", "Invocation of model ID x with on-demand throughput isn’t supported.", "such as us." + DefaultGenerator},
		{403, "AccessDeniedException", "arn:aws:iam::1:role/x is not authorized to perform: aws-marketplace:Subscribe", "Marketplace subscription"},
		{403, "AccessDeniedException", "arn:aws:iam::1:role/x is not authorized to perform: bedrock:InvokeModel", "IAM does not allow"},
		{404, "ResourceNotFoundException", "Model use case details have not been submitted for this account.", "use case form"},
	} {
		t.Run(c.expected, func(t *testing.T) {
			config := startServer(t, func(w http.ResponseWriter, _ *http.Request) { writeError(w, c.status, c.code, c.message) })
			_, err := New(config, DefaultGenerator).Generate(t.Context(), "rules", "data")
			output := fmt.Sprint(err)
			if !strings.Contains(output, c.code) || !strings.Contains(output, c.expected) || strings.Contains(output, "arn:") {
				t.Errorf("%s: got %s", c.message, output)
			}
		})
	}
}
