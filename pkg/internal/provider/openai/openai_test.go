package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// newModelWithResponses serves the response for each exact request in responses, and rejects any other.
func newModelWithResponses(t *testing.T, responses map[string]string) *Model {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		response, known := responses[r.URL.Path+" "+string(body)]
		if !known || r.Header.Get("Authorization") != "Bearer key" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, response)
	}))
	t.Cleanup(server.Close)
	model, err := New(server.URL+"/v1/", "key", "m")
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestEmbed_OrdersByIndexAndDetectsMissingVector(t *testing.T) {
	model := newModelWithResponses(t, map[string]string{
		`/v1/embeddings {"model":"m","input":["a","b"]}`: `{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`,
		`/v1/embeddings {"model":"m","input":["a","c"]}`: `{"data":[{"index":0,"embedding":[1]},{"index":7,"embedding":[1]}]}`,
	})
	if actual, err := model.Embed(t.Context(), []string{"a", "b"}); err != nil || !reflect.DeepEqual(actual, [][]float32{{1}, {2}}) {
		t.Errorf("got %v, %v", actual, err)
	}
	if _, err := model.Embed(t.Context(), []string{"a", "c"}); remote.CauseOf(err) != remote.MalformedResponse {
		t.Errorf("got %v", err)
	}
}

func TestGenerate_OmitsRejectedParameters(t *testing.T) {
	model := newModelWithResponses(t, map[string]string{
		`/v1/chat/completions {"model":"m","messages":[{"role":"system","content":"i"},{"role":"user","content":"p"}]}`: `{"choices":[{"message":{"content":"said"}}]}`,
	})
	if actual, err := model.Generate(t.Context(), "i", "p"); err != nil || actual != "said" {
		t.Errorf("got %q, %v", actual, err)
	}
}

func newModelAt(t *testing.T, base string, handler http.HandlerFunc) *Model {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	model, err := New(server.URL+base, "key", "m")
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestGenerate_FailsOnTruncatedResponse(t *testing.T) {
	for finish, expected := range map[string]remote.Cause{"stop": "", "length": remote.Truncated, "content_filter": remote.Truncated} {
		t.Run(finish, func(t *testing.T) {
			model := newModelAt(t, "", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"choices":[{"message":{"content":"You may terminate"},"finish_reason":%q}]}`, finish)
			})
			actual, err := model.Generate(t.Context(), "i", "p")
			if remote.CauseOf(err) != expected || (actual == "") != (expected != "") {
				t.Errorf("%s: got %q, %v", finish, actual, err)
			}
		})
	}
}

func TestEmbed_SplitsOversizedBatch(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			rejections := 0
			model := newModelAt(t, "", func(w http.ResponseWriter, r *http.Request) {
				var in struct{ Input []string }
				_ = json.NewDecoder(r.Body).Decode(&in)
				if len(in.Input) > 32 {
					rejections++
					w.WriteHeader(status)
					return
				}
				var data []string
				for i, text := range in.Input {
					data = append(data, fmt.Sprintf(`{"index":%d,"embedding":[%s]}`, i, text))
				}
				fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(data, ","))
			})
			var texts []string
			var expected [][]float32
			for i := range 128 {
				texts = append(texts, fmt.Sprint(i))
				expected = append(expected, []float32{float32(i)})
			}
			for range 2 {
				actual, err := model.Embed(t.Context(), texts)
				if err != nil || !reflect.DeepEqual(actual, expected) || rejections != 1 {
					t.Errorf("%d: got %d vectors after %d refusals, %v", status, len(actual), rejections, err)
				}
			}
		})
	}
}

func TestNew_PreservesQueryOfBaseURL(t *testing.T) {
	var target string
	model := newModelAt(t, "/openai/deployments/small/?api-version=2024-10-21", func(w http.ResponseWriter, r *http.Request) {
		target = r.RequestURI
		fmt.Fprint(w, `{"data":[{"index":0,"embedding":[1]}]}`)
	})
	_, err := model.Embed(t.Context(), []string{"a"})
	if err != nil || target != "/openai/deployments/small/embeddings?api-version=2024-10-21" {
		t.Errorf("asked for %s, %v", target, err)
	}
}
