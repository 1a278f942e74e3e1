package tenant

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

// variables is a function's environment. It contains the ARNs of secrets, never their values.
type variables map[string]string

// merge returns the union of the variables and more, without empty values.
func (v variables) merge(more variables) variables {
	all := variables{}
	maps.Copy(all, v)
	maps.Copy(all, more)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

const (
	// maxEnvironmentBytes is Lambda's limit, which it measures on the variables as JSON.
	maxEnvironmentBytes = 4096
	// unresolvedValueBytes is the size assumed for a value that is resolved at deployment, such as a secret's ARN or a table's
	// name.
	unresolvedValueBytes = 100
)

func (v variables) checkSize() error {
	size, largest := len("{}"), ""
	for name, value := range v {
		if *awscdk.Token_IsUnresolved(value) {
			value = strings.Repeat("x", unresolvedValueBytes)
		}
		size += len(name) + len(strconv.Quote(value)) + len(`"":,`)
		if len(v[name]) > len(v[largest]) {
			largest = name
		}
	}
	if size > maxEnvironmentBytes {
		return fmt.Errorf("a function's environment would be about %d bytes once escaped, and Lambda allows %d. Shorten the setting behind %s",
			size, maxEnvironmentBytes, largest)
	}
	return nil
}

// getToolSettings returns the variables that affect the behavior of the tools.
func (p *Props) getToolSettings() variables {
	return variables{
		"MEMANTO_TENANT":       p.Tenant,
		"MEMANTO_INDEX":        p.Index,
		"MEMANTO_ANSWER":       p.Answer,
		"MEMANTO_ANSWER_MODEL": p.AnswerModel,
		"MEMANTO_TAG_SCHEMA":   p.TagSchema,
		"MEMANTO_TIMEZONE":     p.Timezone,
		"MEMANTO_RECEIPTS":     p.Receipts,
		"MEMANTO_SECRETS":      p.Secrets,
		"MOORCHEH_BASE_URL":    p.MoorchehBaseURL,
	}
}

// getAuthSettings returns the authentication variables, which only the endpoint needs.
func (p *Props) getAuthSettings() variables {
	return variables{
		"MEMANTO_OIDC_ISSUER":   p.OIDCIssuer,
		"MEMANTO_OIDC_AUDIENCE": p.OIDCAudience,
		"MEMANTO_OIDC_SCOPES":   strings.Join(p.OIDCScopes, " "),
		"MEMANTO_REDIRECT_URIS": strings.Join(p.RedirectURIs, " "),
	}
}

// getResolvedSettings returns the settings whose values are known at synthesis.
func (p *Props) getResolvedSettings() variables {
	known := p.getToolSettings().merge(p.getAuthSettings()).merge(variables{"MEMANTO_GRANTS": p.Grants, "MEMANTO_RETENTION": p.Retention})
	maps.DeleteFunc(known, func(_, value string) bool { return *awscdk.Token_IsUnresolved(value) })
	return known
}

func (b *builder) tables() variables {
	return variables{"MEMANTO_TENANT": b.Tenant, "MEMANTO_TABLE": *b.records.TableName(), "MEMANTO_AUDIT_TABLE": *b.audit.TableName()}
}

// getSharedSettings returns the variables that the endpoint, the indexer and `memanto-mcp --stack` share. Empty values are
// included, so that --stack does not fall back to the local environment.
func (b *builder) getSharedSettings() variables {
	// Empty values stay, so that --stack does not fall back to a laptop's own.
	shared := b.getToolSettings()
	maps.Copy(shared, b.tables())
	if b.Index == localIndex {
		shared["MEMANTO_EMBED_MODEL"] = b.EmbedModel
	}
	if b.moorchehSecret != nil {
		shared["MOORCHEH_SECRET_ARN"] = *b.moorchehSecret
	}
	return shared
}
