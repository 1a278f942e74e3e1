package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/infra/tenant"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The CDK's own context keys all contain punctuation, so a key without any is a setting of this app.
var settingNamePattern = regexp.MustCompile(`^\w+$`)

// readSettings converts CDK context to props. It rejects an unknown setting, because a misspelled one would silently deploy the
// default.
func readSettings(context map[string]any) (tenant.Props, error) {
	var p tenant.Props
	setters := map[string]func(string) error{
		"tenant":            newStringSetter(&p.Tenant),
		"architecture":      newStringSetter(&p.Architecture),
		"memoryMb":          newIntSetter(&p.MemoryMB),
		"rateLimit":         newIntSetter(&p.RateLimit),
		"kmsKeyArn":         newStringSetter(&p.KMSKeyARN),
		"logRetentionDays":  newIntSetter(&p.LogRetentionDays),
		"alarmEmail":        newStringSetter(&p.AlarmEmail),
		"otlpEndpoint":      newStringSetter(&p.OTLPEndpoint),
		"domainName":        newStringSetter(&p.DomainName),
		"certificateArn":    newStringSetter(&p.CertificateARN),
		"index":             newStringSetter(&p.Index),
		"embedModel":        newStringSetter(&p.EmbedModel),
		"answer":            newStringSetter(&p.Answer),
		"answerModel":       newStringSetter(&p.AnswerModel),
		"moorchehSecretArn": newStringSetter(&p.MoorchehSecretARN),
		"moorchehBaseUrl":   newStringSetter(&p.MoorchehBaseURL),
		"tagSchema":         newDocumentSetter(&p.TagSchema),
		"timezone":          newStringSetter(&p.Timezone),
		"receipts":          newStringSetter(&p.Receipts),
		"secrets":           newStringSetter(&p.Secrets),
		"retention":         newStringSetter(&p.Retention),
		"auth":              newStringSetter(&p.Auth),
		"oidcIssuer":        newStringSetter(&p.OIDCIssuer),
		"oidcAudience":      newStringSetter(&p.OIDCAudience),
		"oidcScopes":        newListSetter(&p.OIDCScopes),
		"redirectUris":      newListSetter(&p.RedirectURIs),
		"grants":            newDocumentSetter(&p.Grants),
		"console":           newStringSetter(&p.Console),
		"consoleClientId":   newStringSetter(&p.ConsoleClientID),
		"consoleSecretArn":  newStringSetter(&p.ConsoleSecretARN),
		"consoleScopes":     newListSetter(&p.ConsoleScopes),
		"consoleAudience":   newStringSetter(&p.ConsoleAudience),
		"lockMode":          newStringSetter(&p.LockMode),
		"lockDays":          newIntSetter(&p.LockDays),
	}
	for _, name := range slices.Sorted(maps.Keys(context)) {
		if !settingNamePattern.MatchString(name) {
			continue
		}
		set, known := setters[name]
		if !known {
			return p, fmt.Errorf("unknown setting %q; the settings are %s", name, strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
		}
		// -c gives strings; cdk.context.json can give any JSON value.
		value, isString := context[name].(string)
		if !isString {
			encoded, _ := json.Marshal(context[name])
			value = string(encoded)
		}
		if err := set(strings.TrimSpace(value)); err != nil {
			return p, fmt.Errorf("%s: %w", name, err)
		}
	}
	return p, nil
}

func newStringSetter(target *string) func(string) error {
	return func(value string) error {
		*target = value
		return nil
	}
}

func newIntSetter(target *int) func(string) error {
	return func(value string) (err error) {
		if *target, err = strconv.Atoi(value); err != nil || *target < 1 {
			return fmt.Errorf("%q is not a whole number above 0", value)
		}
		return nil
	}
}

// newListSetter returns a setter that accepts a JSON array or comma-separated items.
func newListSetter(target *[]string) func(string) error {
	return func(value string) error {
		if strings.HasPrefix(value, "[") {
			return json.Unmarshal([]byte(value), target)
		}
		*target = strings.Fields(strings.ReplaceAll(value, ",", " "))
		return nil
	}
}

// newDocumentSetter returns a setter that accepts a JSON object or the path of a file that contains one.
func newDocumentSetter(target *string) func(string) error {
	return func(value string) error {
		if *target = value; strings.HasPrefix(value, "{") {
			return nil
		}
		content, err := os.ReadFile(value)
		if err == nil { // Windows editors add a byte order mark, and PowerShell writes UTF-16
			*target, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(content))
		}
		return err
	}
}
