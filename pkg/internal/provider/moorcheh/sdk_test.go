//go:build withtools

package moorcheh

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

func TestClient_RequestsMatchVendorSDK(t *testing.T) {
	client, server := newFakeClient(t)
	sdk := testenv.Command(t, "python", "testdata/sdk_session.py", server.URL, moorchehtest.Key, "wire")
	if out, err := sdk.CombinedOutput(); err != nil {
		t.Fatalf("the SDK failed against the fake server: %v\n%s", err, out)
	}
	sdkRequests := server.Requests()
	exerciseAPI(t, client, "wire")
	clientRequests := server.Requests()[len(sdkRequests):]

	if len(clientRequests) != len(sdkRequests) {
		t.Fatalf("we made %d requests and the SDK %d", len(clientRequests), len(sdkRequests))
	}
	for i, expected := range sdkRequests {
		actual := clientRequests[i]
		// The SDK raises on the 207 that a fetch of a deleted id gets, so its last fetch leaves that id out.
		actual.Body = strings.Replace(actual.Body, `["a-1","b-1"]`, `["b-1"]`, 1)
		var actualBody, expectedBody any
		_, _ = json.Unmarshal([]byte(actual.Body), &actualBody), json.Unmarshal([]byte(expected.Body), &expectedBody)
		actual.Body, expected.Body = "", ""
		if actual != expected || !reflect.DeepEqual(actualBody, expectedBody) {
			t.Errorf("request %d:\n ours %+v\n SDK  %+v", i, clientRequests[i], sdkRequests[i])
		}
	}
}
