package command

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func (in *invocation) peopleCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "people", Short: "List the principals that the store has seen", Args: cobra.NoArgs,
		Example: "  memanto-mcp people",
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			list, err := api.Invoke[access.PersonList](ctx, call, "list_people", struct{}{})
			if err != nil {
				return err
			}
			return in.printPartialResult(list, list.Incomplete, func() {
				if len(list.People) == 0 {
					in.notef("Nobody has a key, or has written or read anything.")
				}
				output.Table(in.stdout, "PERSON,LAST SEEN,KEYS", list.People, func(p access.Person) []any {
					return []any{p.Name, p.LastSeen.Format(time.RFC3339), strings.Join(p.Keys, " ")}
				})
			})
		}),
	})
}
