package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func (in *invocation) tenantCommand() *cobra.Command {
	return newCommandGroup("tenant", "List and remove the tenants of a store", in.tenantListCommand(), in.tenantRemoveCommand())
}

func (in *invocation) tenantListCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "list", Short: "Count each tenant's agents, memories, keys and holds", Args: cobra.NoArgs,
		RunE: in.withStore(func(ctx context.Context, app *instance, _ []string) error {
			tenants, err := erasure.Tenants(ctx, app.Service, app.owner)
			if err != nil {
				return err
			}
			return in.printResult(struct {
				Tenants []erasure.Tenant `json:"tenants"`
			}{tenants}, func() {
				if tenants == nil {
					in.notef("No tenants. One arrives with its first key: memanto-mcp keys create --name NAME --role operator --scope 'acme:*'")
				}
				output.Table(in.stdout, "TENANT,AGENTS,MEMORIES,KEYS,HOLDS,NOTE", tenants, func(t erasure.Tenant) []any {
					return []any{t.Name, t.Agents, t.Memories, t.Keys, t.Holds, t.Incomplete}
				})
			})
		}),
	})
}

func (in *invocation) tenantRemoveCommand() *cobra.Command {
	var confirm confirmFlags
	var reason string
	cmd := in.withJSON(&cobra.Command{
		Use: "remove NAME", Short: "End a tenant's keys, and erase all that it has", Args: requireArgs(1, 1),
		Long: `Revoke a tenant's keys, erase all its text and empty the receipts of its reads,
once you confirm. Its ids and hashes stay, as after any erasure. It refuses while
the tenant has a legal hold. Keys that reach other tenants too, and grants to
people who sign in, are left as they are.`,
		Example: "  MEMANTO_TENANT=acme memanto-mcp backup acme.jsonl\n  memanto-mcp tenant remove acme",
		PreRun:  in.markErasing,
		RunE: in.withStore(func(ctx context.Context, app *instance, name []string) error {
			t, err := erasure.DescribeTenant(ctx, app.Service, app.owner, name[0])
			known, namesErr := erasure.TenantNames(ctx, app.Service)
			if err := cmp.Or(err, namesErr, t.CheckRemovable()); err != nil {
				return err
			}
			if !slices.Contains(known, t.Name) {
				return fmt.Errorf("this store has no tenant %s. See: memanto-mcp tenant list", t.Name)
			}
			contents := fmt.Sprintf("%s: %s in %s, and %s.", t.Name,
				output.FormatCount(t.Memories, "memory", "memories"), output.FormatCount(t.Agents, "agent", "agents"), output.FormatCount(t.Keys, "key", "keys"))
			if confirm.dryRun {
				return in.printResult(t, func() { in.printf("Would remove %s", contents) })
			}
			if !confirm.yes && !in.askConfirmation(contents+" Remove all of it, for good?") {
				return errors.New("nothing was removed. Answer yes, or add --yes")
			}
			if t, err = erasure.RemoveTenant(ctx, app.Service, app.owner, t.Name, reason); err != nil {
				return fmt.Errorf("%w. To resume, run it again", err)
			}
			return in.printResult(t, func() {
				in.printf("%s", strings.TrimSpace("Removed "+contents+" "+app.Service.Repository.ResidualCopies()))
			})
		}),
	})
	cmd.Flags().StringVar(&reason, "reason", "the tenant has left", "why, for the record")
	confirm.register(cmd, "remove")
	return cmd
}
