package tenant

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/memanto-mcp/memanto-mcp/pkg/function"
)

// Props are a tenant's settings. Only Tenant is required. docs/deploy.md describes each.
type Props struct {
	// Tenant is the first segment of every agent id that the endpoint serves.
	Tenant string

	// Architecture is "arm64" (the default) or "x86_64".
	Architecture string
	// MemoryMB is each function's memory. The default is 1024.
	MemoryMB int
	// RateLimit is the gateway's limit in requests a second. The default is 200.
	RateLimit int
	// KMSKeyARN names a key to use for data and secrets. By default one is created.
	KMSKeyARN string
	// LogRetentionDays is a period that CloudWatch Logs offers. The default is 365.
	LogRetentionDays int
	// AlarmEmail is subscribed to the alarm topic.
	AlarmEmail string
	// OTLPEndpoint receives OpenTelemetry traces over HTTP.
	OTLPEndpoint string
	// DomainName and CertificateARN together put the endpoint on a custom domain.
	DomainName, CertificateARN string

	// Index and Answer are "auto" (Moorcheh once its secret is set), "none", "moorcheh" or "bedrock".
	// Index may also be "local": a model inside the functions.
	Index, Answer string
	// EmbedModel is the model for Index "local", by its name for `model pull`. The default is all-MiniLM-L6-v2.
	EmbedModel string
	// AnswerModel is the Bedrock model or inference profile that writes answers.
	AnswerModel string
	// MoorchehSecretARN names a secret that holds the API key. By default an empty one is created.
	MoorchehSecretARN string
	// MoorchehBaseURL replaces Moorcheh's public API.
	MoorchehBaseURL string
	// TagSchema is the JSON that governs tags.
	TagSchema string
	// Timezone is the IANA zone of times given without an offset. The default is UTC.
	Timezone string
	// Receipts is "on" (the default) or "off".
	Receipts string
	// Secrets is the action for a write that contains a credential or card number: "refuse" (the default), "warn" or "off".
	Secrets string
	// Retention has the rules that run daily, such as "type:observation=90d, receipts=7y". By default nothing expires.
	Retention string

	// Auth adds a sign-in for people: "keys" (none, the default), "cognito" or "oidc".
	Auth string
	// OIDCIssuer is the issuer for Auth "oidc". OIDCAudience is the audience
	// of its tokens, by default the endpoint's URL.
	OIDCIssuer, OIDCAudience string
	// OIDCScopes are the scopes that hosts ask that issuer for.
	OIDCScopes []string
	// RedirectURIs are the allowed redirect URIs of a Cognito sign-in. The default is any loopback address.
	RedirectURIs []string
	// Grants is the JSON that maps groups and IAM roles to roles and scopes.
	Grants string
	// Console is "off" (the default) or "on", which serves the console to those who sign in.
	Console string
	// ConsoleClientID is the console's client at the issuer, for Auth "oidc". ConsoleSecretARN names its secret, if it has one.
	ConsoleClientID, ConsoleSecretARN string
	// ConsoleScopes and ConsoleAudience are what the console asks the issuer for, where that differs from what hosts do.
	ConsoleScopes   []string
	ConsoleAudience string

	// LockMode is the checkpoints' Object Lock mode: "governance" (the default) or "compliance".
	LockMode string
	// LockDays is how long each checkpoint is locked. The default is 365.
	LockDays int
}

const (
	auto     = "auto"
	moorcheh = "moorcheh"
	bedrock  = "bedrock"
	cognito  = "cognito"
	oidc     = "oidc"
	on       = "on"

	// maxTagSchemaBytes leaves space for the other variables within Lambda's limit of 4 KB.
	maxTagSchemaBytes = 2500
)

var cognitoGroupName = regexp.MustCompile(`^[\p{L}\p{M}\p{S}\p{N}\p{P}]{1,128}$`)

var retentionDays = []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}

// applyDefaultsAndValidate sets the defaults, and reports every malformed setting by its name on the command line.
func (p *Props) applyDefaultsAndValidate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	choose := func(name string, value *string, choices ...string) {
		*value = cmp.Or(*value, choices[0])
		at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, *value) })
		if at >= 0 {
			*value = choices[at]
		}
		require(at >= 0, "%s: %q is not one of %s", name, *value, strings.Join(choices, ", "))
	}
	within := func(name string, value *int, fallback, low, high int) {
		*value = cmp.Or(*value, fallback)
		require(low <= *value && *value <= high, "%s: %d is not between %d and %d", name, *value, low, high)
	}
	match := func(name, value, pattern, expected string) {
		// Another construct's attribute has no value until deployment.
		ok := value == "" || *awscdk.Token_IsUnresolved(value) || regexp.MustCompile("^"+pattern+"$").MatchString(value)
		require(ok, "%s must be %s", name, expected) // the value is omitted, because it may be a secret that was given in place of its ARN
	}
	const arn = `arn:aws[a-z-]*:%s:[a-z0-9-]+:\d{12}:%s`

	require(p.Tenant != "", "tenant is required, as in: npx cdk deploy -c tenant=acme")
	match("tenant", p.Tenant, `[a-z0-9][a-z0-9-]{0,39}`, "up to 40 lower-case letters, digits and hyphens")
	choose("architecture", &p.Architecture, "arm64", "x86_64")
	choose("index", &p.Index, auto, "none", moorcheh, bedrock, localIndex)
	choose("answer", &p.Answer, auto, "none", moorcheh, bedrock)
	choose("auth", &p.Auth, "keys", cognito, oidc)
	choose("receipts", &p.Receipts, on, "off")
	choose("secrets", &p.Secrets, "refuse", "warn", "off")
	p.Console = cmp.Or(map[string]string{"true": on, "false": "off"}[strings.ToLower(p.Console)], p.Console)
	choose("console", &p.Console, "off", on)
	choose("lockMode", &p.LockMode, "governance", "compliance")
	within("memoryMb", &p.MemoryMB, 1024, 512, 10240)
	within("rateLimit", &p.RateLimit, 200, 1, 10000)
	within("lockDays", &p.LockDays, 365, 1, 36500)
	p.LogRetentionDays = cmp.Or(p.LogRetentionDays, 365)
	require(slices.Contains(retentionDays, p.LogRetentionDays), "logRetentionDays: %d is not one of %v", p.LogRetentionDays, retentionDays)
	match("kmsKeyArn", p.KMSKeyARN, fmt.Sprintf(arn, "kms", `key/[\w-]+`), "the ARN of a KMS key (an alias will not do)")
	match("consoleSecretArn", p.ConsoleSecretARN, fmt.Sprintf(arn, "secretsmanager", `secret:[\w/+=.@-]+-\w{6}`), "the complete ARN of a secret")
	match("moorchehSecretArn", p.MoorchehSecretARN, fmt.Sprintf(arn, "secretsmanager", `secret:[\w/+=.@-]+-\w{6}`), "the complete ARN of a secret")
	match("certificateArn", p.CertificateARN, fmt.Sprintf(arn, "acm", `certificate/[\w-]+`), "the ARN of an ACM certificate")
	match("domainName", p.DomainName, `([a-z0-9-]+\.)+[a-z0-9-]+`, "a lower-case host name such as memory.example.com")
	match("alarmEmail", p.AlarmEmail, `[^@\s]+@[^@\s]+`, "an email address")
	match("otlpEndpoint", p.OTLPEndpoint, `https?://\S+`, "an http or https URL")
	match("answerModel", p.AnswerModel, `[a-z0-9-]+\.[a-z0-9.:-]+`, "the id of a Bedrock model or inference profile")
	require((p.DomainName == "") == (p.CertificateARN == ""), "domainName and certificateArn go together")
	require(p.EmbedModel == "" || p.Index == localIndex, "embedModel needs index=local")
	if p.Index == localIndex {
		choose("embedModel", &p.EmbedModel, function.EmbedModels()...)
	}
	require(p.AnswerModel == "" || p.Answer == bedrock, "answerModel needs answer=bedrock")
	require((p.Auth == oidc) == (p.OIDCIssuer != ""), "auth=oidc and oidcIssuer go together")
	require(p.Auth == oidc || p.OIDCAudience == "" && len(p.OIDCScopes) == 0, "oidcAudience and oidcScopes need auth=oidc")
	require(p.Auth != oidc || p.Grants != "", "auth=oidc needs grants, or nobody who signs in may do anything")
	require(p.Auth == cognito || len(p.RedirectURIs) == 0, "redirectUris needs auth=cognito")
	require(p.Console != on || p.Auth != "keys", "console needs auth=cognito or auth=oidc")
	require((p.Console == on && p.Auth == oidc) == (p.ConsoleClientID != ""), "consoleClientId goes with console=on and auth=oidc")
	require(p.ConsoleClientID != "" || p.ConsoleSecretARN+p.ConsoleAudience == "" && len(p.ConsoleScopes) == 0,
		"consoleSecretArn, consoleScopes and consoleAudience need consoleClientId")
	require(p.usesMoorcheh() || p.MoorchehSecretARN+p.MoorchehBaseURL == "", "moorchehSecretArn and moorchehBaseUrl need index=auto, index=moorcheh or answer=moorcheh")
	if p.TagSchema != "" {
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(p.TagSchema))
		require(err == nil, "tagSchema is not JSON: %v", err)
		require(compact.Len() <= maxTagSchemaBytes, "tagSchema is %d bytes, and a function's environment has room for %d", compact.Len(), maxTagSchemaBytes)
		p.TagSchema = compact.String()
	}
	if p.Auth == cognito && p.Grants == "" {
		p.Grants = `{"groups":{"reader":{"role":"reader"},"writer":{"role":"writer"},"auditor":{"role":"auditor"},"admin":{"role":"admin"}}}`
	}
	if p.Auth == cognito {
		for _, group := range p.listGroups() {
			require(cognitoGroupName.MatchString(group), "grants: Cognito cannot have the group %q: use up to 128 characters, with no space", group)
		}
	}
	return errors.Join(problems...)
}

// listGroups returns the names of the groups in the grants.
func (p *Props) listGroups() []string {
	var grants struct{ Groups map[string]json.RawMessage }
	_ = json.Unmarshal([]byte(p.Grants), &grants) // New reports grants that are malformed
	return slices.Sorted(maps.Keys(grants.Groups))
}

func (p *Props) indexesInMoorcheh() bool { return p.Index == auto || p.Index == moorcheh }

func (p *Props) usesMoorcheh() bool { return p.indexesInMoorcheh() || p.Answer == moorcheh }
