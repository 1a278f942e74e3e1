// Package config reads the environment; no other package does. [FromEnvironment] returns the raw [Variables], and [Variables.Settings]
// parses those that every program needs.
package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"
)

// Variables holds every variable that a program reads, trimmed. An unset one is empty.
type Variables struct {
	DB         string `env:"MEMANTO_DB"`
	Table      string `env:"MEMANTO_TABLE"`
	AuditTable string `env:"MEMANTO_AUDIT_TABLE"`
	URL        string `env:"MEMANTO_URL"`
	AuthToken  string `env:"MEMANTO_AUTH_TOKEN"`

	Agent     string `env:"MEMANTO_AGENT"`
	Scope     string `env:"MEMANTO_SCOPE"`
	Tenant    string `env:"MEMANTO_TENANT"`
	Timezone  string `env:"MEMANTO_TIMEZONE"`
	TagSchema string `env:"MEMANTO_TAG_SCHEMA"`
	RateLimit string `env:"MEMANTO_RATE_LIMIT"`
	Receipts  string `env:"MEMANTO_RECEIPTS"`
	Secrets   string `env:"MEMANTO_SECRETS"`
	Retention string `env:"MEMANTO_RETENTION"`

	SigningKeyFile string `env:"MEMANTO_SIGNING_KEY_FILE"`
	CheckpointDir  string `env:"MEMANTO_CHECKPOINT_DIR"`

	Grants           string `env:"MEMANTO_GRANTS"`
	OIDCIssuer       string `env:"MEMANTO_OIDC_ISSUER"`
	OIDCAudience     string `env:"MEMANTO_OIDC_AUDIENCE"`
	OIDCScopes       string `env:"MEMANTO_OIDC_SCOPES"`
	PublicURL        string `env:"MEMANTO_PUBLIC_URL"`
	RedirectURIs     string `env:"MEMANTO_REDIRECT_URIS"`
	CognitoClientID  string `env:"MEMANTO_COGNITO_CLIENT_ID"`
	Console          string `env:"MEMANTO_CONSOLE"`
	ConsoleClientID  string `env:"MEMANTO_CONSOLE_CLIENT_ID"`
	ConsoleSecret    string `env:"MEMANTO_CONSOLE_CLIENT_SECRET"`
	ConsoleSecretARN string `env:"MEMANTO_CONSOLE_SECRET_ARN"`
	ConsoleScopes    string `env:"MEMANTO_CONSOLE_SCOPES"`
	ConsoleAudience  string `env:"MEMANTO_CONSOLE_AUDIENCE"`

	Index          string `env:"MEMANTO_INDEX"`
	Answer         string `env:"MEMANTO_ANSWER"`
	EmbedModel     string `env:"MEMANTO_EMBED_MODEL"`
	AnswerModel    string `env:"MEMANTO_ANSWER_MODEL"`
	Models         string `env:"MEMANTO_MODELS"`
	Hub            string `env:"HF_ENDPOINT"`
	MoorchehKey    string `env:"MOORCHEH_API_KEY"`
	MoorchehSecret string `env:"MOORCHEH_SECRET_ARN"`
	MoorchehURL    string `env:"MOORCHEH_BASE_URL"`
	OpenAIURL      string `env:"OPENAI_BASE_URL"`
	OpenAIKey      string `env:"OPENAI_API_KEY"`

	AuthSecret       string `env:"MEMANTO_AUTH_SECRET_ARN"`
	SigningKey       string `env:"MEMANTO_SIGNING_KEY_ARN"`
	CheckpointBucket string `env:"MEMANTO_CHECKPOINT_BUCKET"`
	LambdaMegabytes  string `env:"AWS_LAMBDA_FUNCTION_MEMORY_SIZE"`

	OTLPEndpoint       string `env:"OTEL_EXPORTER_OTLP_ENDPOINT"`
	OTLPTracesEndpoint string `env:"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"`
	OTelDisabled       string `env:"OTEL_SDK_DISABLED"`
	TracesExporter     string `env:"OTEL_TRACES_EXPORTER"`

	DataHome        string `env:"XDG_DATA_HOME"`
	LocalAppData    string `env:"LOCALAPPDATA"`
	ClaudeConfigDir string `env:"CLAUDE_CONFIG_DIR"`
	GOGC            string `env:"GOGC"`
}

// FromEnvironment reads this process's variables.
func FromEnvironment() Variables { return Read(os.Getenv) }

// Read returns the variables that getenv provides. A ${...} placeholder that a host left unexpanded counts as unset.
func Read(getenv func(name string) string) (v Variables) {
	for field, value := range reflect.ValueOf(&v).Elem().Fields() {
		text := strings.TrimSpace(getenv(field.Tag.Get("env")))
		if !strings.HasPrefix(text, "${") {
			value.SetString(text)
		}
	}
	return v
}

// Get returns the value of the variable name, or "" if Variables has no such field.
func (v Variables) Get(name string) string {
	for field, value := range reflect.ValueOf(v).Fields() {
		if field.Tag.Get("env") == name {
			return value.String()
		}
	}
	return ""
}

// Require returns an error for the first of names that is not set.
func (v Variables) Require(names ...string) error {
	for _, name := range names {
		if v.Get(name) == "" {
			return fmt.Errorf("%s is not set", name)
		}
	}
	return nil
}
