package memory

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/secrets"
)

// SecretPolicy determines how a write that contains a credential or a card number is handled. The zero value rejects it.
type SecretPolicy string

// The values of SecretPolicy.
const (
	WarnOnSecrets SecretPolicy = "warn"
	RejectSecrets SecretPolicy = "refuse"
	IgnoreSecrets SecretPolicy = "off"
)

// Check returns a warning or an error, depending on p, if texts contain a secret. The message names the kind of secret, never its value.
func (p SecretPolicy) Check(texts ...string) (warnings []string, err error) {
	if p == IgnoreSecrets {
		return nil, nil
	}
	kinds := strings.Join(secrets.DetectKinds(texts...), " and ")
	if kinds == "" {
		return nil, nil
	}
	if p != WarnOnSecrets {
		return nil, apierror.Invalid("the text appears to contain %s, which may not be stored. Store a reference to its location instead.", kinds)
	}
	return []string{"this seems to hold " + kinds + ". If so, tell the user: it should be erased, and replaced."}, nil
}

// Texts returns all the free text in d.
func (d *Draft) Texts() []string {
	return slices.Concat([]string{d.Content, d.Title, d.Source, d.SourceURI, d.SourceSpan, d.Quote}, d.Tags, d.Party.Texts())
}
