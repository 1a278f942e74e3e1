package stacktest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// MaxHeaderBytes is API Gateway's limit on the combined size of the request line and the headers.
const MaxHeaderBytes = 10_240

// newGatewayHandler emulates the HTTP API, with the template's routes and authorizers.
func (s *Stack) newGatewayHandler() http.Handler {
	mux := http.NewServeMux()
	for _, id := range s.template.findLogicalIDs("AWS::ApiGatewayV2::Route", "") {
		var route struct{ RouteKey, AuthorizationType string }
		s.resolveInto(s.template.Resources[id].Properties, &route)
		pattern := strings.NewReplacer("ANY ", "", "+}", "...}").Replace(route.RouteKey)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			if head, _ := httputil.DumpRequest(req, false); len(head) > MaxHeaderBytes {
				http.Error(w, `{"message":"Request Header Fields Too Large"}`, http.StatusRequestHeaderFieldsTooLarge)
				return
			}
			body, _ := io.ReadAll(req.Body)
			event := NewGatewayEvent(req, body)
			event.RouteKey = route.RouteKey
			if route.AuthorizationType == "AWS_IAM" {
				role := verifySignature(req, body)
				if role == "" {
					http.Error(w, `{"message":"Forbidden"}`, http.StatusForbidden)
					return
				}
				event.RequestContext.Authorizer = &events.APIGatewayV2HTTPRequestContextAuthorizerDescription{
					IAM: &events.APIGatewayV2HTTPRequestContextAuthorizerIAMDescription{UserARN: SessionARN(role)},
				}
			}
			s.forwardEvent(w, event)
		})
	}
	return mux
}

// NewGatewayEvent converts req and its body to an API Gateway event.
func NewGatewayEvent(req *http.Request, body []byte) events.APIGatewayV2HTTPRequest {
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RawPath: req.URL.Path, RawQueryString: req.URL.RawQuery, Headers: map[string]string{"host": req.Host}, Body: string(body),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			Stage: "$default", RequestID: rand.Text(), DomainName: req.Host,
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: req.Method, Path: req.URL.Path, SourceIP: "127.0.0.1"},
		},
	}
	for name, values := range req.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	// API Gateway passes cookies separately from the headers, in requests and in responses.
	delete(event.Headers, "cookie")
	for _, cookie := range req.Cookies() {
		event.Cookies = append(event.Cookies, cookie.String())
	}
	if len(body) > 0 && !strings.Contains(req.Header.Get("Content-Type"), "json") {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return event
}

// forwardEvent sends event to the next server in round-robin order and writes the response to w.
func (s *Stack) forwardEvent(w http.ResponseWriter, event events.APIGatewayV2HTTPRequest) {
	var reply events.APIGatewayV2HTTPResponse
	if err := s.Servers[int(s.requestCount.Add(1))%len(s.Servers)].Invoke(event, &reply); err != nil {
		s.t.Log(err)
		http.Error(w, `{"message":"Internal Server Error"}`, http.StatusInternalServerError)
		return
	}
	for name, value := range reply.Headers {
		// API Gateway is reported to rename this header, so sign-in must work without it.
		if strings.EqualFold(name, "WWW-Authenticate") {
			name = "X-Amzn-Remapped-" + name
		}
		w.Header().Set(name, value)
	}
	w.Header()["Set-Cookie"] = reply.Cookies
	body := []byte(reply.Body)
	if reply.IsBase64Encoded {
		body, _ = base64.StdEncoding.DecodeString(reply.Body)
	}
	w.WriteHeader(cmp.Or(reply.StatusCode, http.StatusInternalServerError))
	_, _ = w.Write(body)
}

// SessionARN returns the ARN that the emulated gateway reports for a SigV4 caller whose access key id is role.
func SessionARN(role string) string {
	return "arn:aws:sts::" + awstest.Account + ":assumed-role/" + role + "/session"
}

var authorizationPattern = regexp.MustCompile(`Credential=([^/]+)/.*SignedHeaders=([^,]+)`)

// verifySignature returns the access key id of req if it was signed with the tests' secret key, and "" otherwise.
func verifySignature(req *http.Request, body []byte) string {
	parts := authorizationPattern.FindStringSubmatch(req.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", req.Header.Get("X-Amz-Date"))
	if parts == nil || err != nil {
		return ""
	}
	signedRequest := req.Clone(req.Context())
	signedRequest.Header = http.Header{}
	for name := range strings.SplitSeq(parts[2], ";") {
		if name != "host" && name != "content-length" {
			signedRequest.Header.Set(name, req.Header.Get(name))
		}
	}
	digest := sha256.Sum256(body)
	credentials := aws.Credentials{AccessKeyID: parts[1], SecretAccessKey: "testing"}
	err = v4.NewSigner().SignHTTP(req.Context(), credentials, signedRequest, hex.EncodeToString(digest[:]), "execute-api", awstest.Region, at)
	if err != nil || signedRequest.Header.Get("Authorization") != req.Header.Get("Authorization") {
		return ""
	}
	return parts[1]
}
