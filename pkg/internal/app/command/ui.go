package command

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console"
)

func (in *invocation) uiCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use: "ui", Short: "Open the review console in a browser", Args: cobra.NoArgs,
		Long: `Serve the review console on loopback, and print a link that lets one browser in.

It shows the local store, or with MEMANTO_URL a remote endpoint, with the
rights of the key in MEMANTO_AUTH_TOKEN.`,
		Example: "  memanto-mcp ui\n  MEMANTO_URL=https://memory.acme.example/mcp MEMANTO_AUTH_TOKEN=$KEY memanto-mcp ui",
		PreRun:  in.allowCreate,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !httpapi.IsLoopback(addr) {
				return fmt.Errorf("the console requires a loopback address (got %s)", addr)
			}
			call, location, err := in.openConsoleClient(cmd.Context())
			if err != nil {
				return err
			}
			pages := console.NewLocal(call, location)
			return in.listenAndServe(cmd.Context(), addr, pages, func(url string) {
				in.printf("Open this link, which works once:\n\n  %s%s\n\nPress Ctrl+C to close the console.", url, pages.Link())
			})
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:0", "the loopback address to listen on; port 0 picks a free one")
	return cmd
}

func (in *invocation) openConsoleClient(ctx context.Context) (call api.Client, location string, err error) {
	if in.env.URL != "" {
		call, err = in.openClient(ctx)
		return call, in.env.URL, err
	}
	app, err := in.openApp(ctx, nil)
	if err != nil {
		return nil, "", err
	}
	in.startBackgroundJobs(app)
	return in.newOwnerClient(app), filepath.Base(app.Location), nil
}
