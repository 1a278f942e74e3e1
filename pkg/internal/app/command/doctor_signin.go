package command

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
)

func (in *invocation) checkSignIn(ctx context.Context, tenant string) []checkResult {
	if in.env.OIDCIssuer == "" {
		return nil
	}
	const advice = "docs/sign-in.md has a recipe for each issuer."
	cfg, err := app.NewEndpoint(in.env, tenant)
	if err != nil {
		return []checkResult{failCheck("issuer", err, advice)}
	}
	found, err := cfg.Resource.CheckConfig(ctx)
	if err != nil {
		return []checkResult{failCheck("issuer", err, advice)}
	}
	results := []checkResult{passCheck("issuer", "%s", found)}
	if cfg.Browser == nil {
		return results
	}
	if err := cfg.Browser.CheckConfig(ctx); err != nil {
		return append(results, failCheck("console", err, "Check MEMANTO_CONSOLE_CLIENT_ID and MEMANTO_CONSOLE_CLIENT_SECRET. "+advice))
	}
	return append(results, passCheck("console", "the issuer did not refuse its client"))
}
