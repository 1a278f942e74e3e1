// Package command implements the memanto-mcp command line. Call [Run] with the arguments.
//
// Each subcommand is a method of invocation that returns a cobra.Command. Most call the operation registry through an api.Client, and
// so work on a local store or on the endpoint in MEMANTO_URL. The subpackages open the store (storage), format results (output) and create files (atomicfile).
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// invocation holds the state of one run of the command: its streams, global flags and open resources.
type invocation struct {
	stdin  *os.File
	stdout *output.Writer
	stderr io.Writer
	env    config.Variables
	// json is the --json flag, for the commands that have it.
	json bool
	// mayCreateStore is set by the commands that may create a store.
	mayCreateStore bool
	requiresData   bool
	// isServer is set by serve, whose local time zone is not that of its callers.
	isServer bool
	// isLongRunning is true once background jobs have been started.
	isLongRunning bool
	// skipsPurge is set by a command that reports pending erasures or purges them itself.
	skipsPurge bool
	// packCheckpoint, if set, is the checkpoint to use for an evidence pack.
	packCheckpoint *checkpoint.Checkpoint
	cleanup        []func()
}

// errReported ends a command with status 1 after it has printed the reason.
var errReported = errors.New("reported")

// Run executes the command line arguments, which exclude the program name, and returns the exit status.
func Run(arguments []string) int {
	in := &invocation{stdin: os.Stdin, stdout: &output.Writer{Writer: os.Stdout}, stderr: os.Stderr, env: config.FromEnvironment()}
	defer func() {
		for _, finish := range slices.Backward(in.cleanup) {
			finish()
		}
	}()
	root := in.rootCommand()
	root.SetArgs(arguments)
	err := root.ExecuteContext(context.Background())
	if in.stdout.Err != nil && !errors.Is(err, in.stdout.Err) {
		in.notef("memanto-mcp: the output is lost, although what was asked may have been done: %v", in.stdout.Err)
		return 1
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) { // a tab, as before cobra's suggestions, would be escaped
		in.notef("memanto-mcp: %s", strings.ReplaceAll(importer.FormatOptions(formatError(err), "--"), "\n\t", "\n  "))
	}
	return 1
}

// commandHints replaces an error's hint for models, which names tools, by one that names commands.
var commandHints = map[apierror.Code]string{
	apierror.AgentNotFound:   " Check it with `memanto-mcp agents`, or create it with `memanto-mcp remember --create`.",
	apierror.MemoryNotFound:  " Take the id from `memanto-mcp recall`.",
	apierror.Forbidden:       " An administrator can grant access.",
	apierror.VersionConflict: " Read it with `memanto-mcp history`, then try again.",
}

// formatError formats err for a terminal, including the cause that is hidden from remote callers.
func formatError(err error) string {
	apiErr, ok := errors.AsType[*apierror.Error](err)
	if !ok {
		return err.Error()
	}
	text := err.Error()
	if apiErr.ForModel != "" {
		text = string(apiErr.Code) + ": " + apiErr.Message + commandHints[apiErr.Code]
	}
	if apiErr.Cause != nil {
		text += fmt.Sprintf(" (%v)", apiErr.Cause)
	}
	return text
}

func (in *invocation) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "memanto-mcp",
		Short: "Typed, auditable memory for MCP hosts",
		Long: `Typed, auditable memory for MCP hosts.

With no command, it serves MCP on stdio. Memories are kept in the SQLite file
named by MEMANTO_DB, by default in your data directory.`,
		Example: `  memanto-mcp setup claude-code
  memanto-mcp remember --agent acme:matter-4711:user-jdoe --create "60-day notice period."
  memanto-mcp recall --agent acme:matter-4711:user-jdoe notice`,
		Version:       app.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return in.serveStdio(cmd.Context()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w. See: %s --help", err, cmd.CommandPath())
	})
	root.SetOut(in.stdout)
	in.addStackFlag(root)
	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	add("Connect",
		in.serveCommand(), in.setupCommand(), in.uiCommand(),
	)
	add("Use memory",
		in.agentsCommand(), in.workspaceCommand(), in.briefCommand(), in.rememberCommand(), in.updateCommand(),
		in.recallCommand(), in.historyCommand(), in.checkCommand(), in.conflictsCommand(), in.importCommand(),
	)
	add("Give evidence",
		in.auditCommand(), in.readsCommand(), in.evidenceCommand(), in.exportCommand(), in.verifyCommand(), in.checkpointCommand(),
		in.holdCommand(), in.subjectCommand(), in.eraseCommand(), in.retentionCommand(),
	)
	add("Operate",
		in.keysCommand(), in.wallCommand(), in.peopleCommand(), in.reviewCommand(), in.rollbackCommand(),
		in.tenantCommand(), in.backupCommand(), in.restoreCommand(), in.doctorCommand(), in.modelCommand(), in.reindexCommand(),
		in.versionCommand(),
	)
	return root
}

// withJSON adds the --json flag to cmd.
func (in *invocation) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&in.json, "json", false, "print JSON for scripts")
	return cmd
}

// newCommandGroup returns a command that only contains commands, and fails on an unknown subcommand.
func newCommandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// requireArgs returns a validator that accepts minCount to maxCount arguments, and otherwise returns the usage line.
func requireArgs(minCount, maxCount int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < minCount || len(args) > maxCount {
			return fmt.Errorf("usage: %s\nSee: %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

func (in *invocation) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		_, err := fmt.Fprintf(in.stdout, "memanto-mcp %s (ledger format %d, %s/%s)\n", app.Version, ledger.Format, runtime.GOOS, runtime.GOARCH)
		return err
	}}
}
