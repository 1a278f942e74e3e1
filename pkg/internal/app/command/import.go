package command

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
)

type importFlags struct {
	agent, source, namespace, encoding, dateOrder string
	columns, ignore                               []string
	dryRun, allowErased, releaseHolds, abandon    bool
	replace, add                                  bool
}

func (in *invocation) importCommand() *cobra.Command {
	var f importFlags
	cmd := in.withJSON(&cobra.Command{
		Use: "import [--agent ID] [--dry-run] FILE|DIRECTORY", Short: "Bring in memories from a file, or restore a backup",
		Long: `Bring in memories from a file, or restore a backup or an export.

The format is detected: JSON Lines, JSON, CSV, .xlsx, Markdown or a directory of them;
the files of Claude Code, Basic Memory, ChatGPT, Mem0, OpenMemory and the official
memory server; or the output of memanto-mcp export or recall --json.

The whole file is checked first, and a second run adds nothing. A row with an id
is that memory for good. Rows without ids belong to their file: importing it again
retracts what was edited or removed. Erased text never returns unasked.`,
		Example: `  memanto-mcp import --agent acme:matter-4711:user-jdoe notes.csv
  memanto-mcp import --agent acme:firm:partners --column content=Decision decisions.xlsx
  memanto-mcp import --agent 'acme:*:mem0' mem0.json
  memanto-mcp import --agent acme:support:bot --from-moorcheh memanto_agent_support`,
		Args:   f.checkArgs,
		PreRun: in.allowCreate,
		RunE: in.withStore(func(ctx context.Context, app *instance, files []string) error {
			if f.abandon {
				return backup.AbandonRestore(ctx, app.Service, app.owner, f.agent)
			}
			if f.namespace != "" {
				return in.importMoorcheh(ctx, app, f)
			}
			return in.importFile(ctx, app, f, files[0])
		}),
	})
	cmd.Flags().StringVar(&f.agent, "agent", "", "the agent for memories that name none")
	cmd.Flags().StringVar(&f.source, "source", "", "a `NAME` for the list, which keeps its ids apart and stands in place of its path")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "take the file for a later version of what it overlaps, however much has changed")
	cmd.Flags().BoolVar(&f.add, "add", false, "keep the memories that the file no longer has")
	cmd.MarkFlagsMutuallyExclusive("replace", "add")
	cmd.Flags().BoolVar(&f.allowErased, "allow-erased", false, "also store the rows that may be memories that were erased here")
	f.addRestoreFlags(cmd)
	cmd.Flags().StringVar(&f.namespace, "from-moorcheh", "", "read a Memanto agent from this Moorcheh `namespace`, with MOORCHEH_API_KEY")
	cmd.Flags().StringVar(&f.encoding, "encoding", "", "the file's encoding, such as windows-1252, if it is not Unicode")
	cmd.Flags().StringVar(&f.dateOrder, "date-order", "", "dmy or mdy: how to read a date such as 03/04/2026")
	cmd.Flags().StringArrayVar(&f.columns, "column", nil, "`FIELD=COLUMN`: the column that holds a field, as in content=Decision; may be repeated")
	cmd.Flags().StringArrayVar(&f.ignore, "ignore", nil, "a `COLUMN` to leave out, whatever it seems to mean; may be repeated")
	return cmd
}

// newParser returns a parser for the file name, configured by the flags.
func (f importFlags) newParser(name string) (*parse.File, error) {
	options := parse.Options{Name: name, Agent: f.agent, Source: f.source, DateOrder: strings.ToLower(f.dateOrder), Ignore: f.ignore}
	if !slices.Contains([]string{"", "dmy", "mdy"}, options.DateOrder) {
		return nil, errors.New("--date-order accepts dmy or mdy")
	}
	var err error
	if f.encoding != "" {
		if options.Encoding, err = htmlindex.Get(f.encoding); err != nil {
			return nil, fmt.Errorf("--encoding %q is unknown. Try windows-1252, iso-8859-2, macintosh or shift_jis", f.encoding)
		}
	}
	options.Columns, err = parse.ParseColumns(f.columns)
	return &parse.File{Options: options}, err
}

func (in *invocation) importFile(ctx context.Context, app *instance, f importFlags, name string) error {
	file, err := f.newParser(name)
	if err != nil {
		return err
	}
	file.Path = resolvePath(name)
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return in.importRows(ctx, app, f, file, file.DirectoryRows(os.DirFS(name)))
	}
	export, raw, err := in.openExport(name)
	if err != nil {
		return err
	} else if export != nil {
		return in.restore(ctx, app, f, *export)
	}
	return in.importRows(ctx, app, f, file, file.Rows(raw))
}

// resolvePath returns the absolute path of name with symlinks resolved, or "" if it is not a regular file or a directory.
func resolvePath(name string) string {
	if info, err := os.Stat(name); err != nil || name == "-" || !info.IsDir() && !info.Mode().IsRegular() {
		return ""
	}
	absolute, _ := filepath.Abs(name)
	absolute, _ = filepath.EvalSymlinks(absolute)
	return absolute
}

func (in *invocation) importMoorcheh(ctx context.Context, app *instance, f importFlags) error {
	key, url := in.env.MoorchehKey, in.env.MoorchehURL
	if f.agent == "" || key == "" && url == "" {
		return errors.New("--from-moorcheh requires --agent, and the key in MOORCHEH_API_KEY")
	}
	client, err := moorcheh.New(url, moorcheh.StaticKey(key))
	if err != nil {
		return err
	}
	file, err := f.newParser("")
	if err != nil {
		return err
	}
	return in.importRows(ctx, app, f, file, file.MemantoRows(client.Documents(ctx, f.namespace)))
}

func (in *invocation) importRows(ctx context.Context, app *instance, f importFlags, file *parse.File, rows iter.Seq2[importer.Row, error]) error {
	result, err := importer.Import(ctx, app.Service, app.owner, importer.ImportRequest{
		Rows: rows, AgentID: f.agent, DryRun: f.dryRun, AllowErased: f.allowErased,
		Replace: f.replace, Add: f.add, Progress: in.newProgressBar("Importing"),
	})
	if ignored := file.Ignored(); len(ignored) > 0 {
		in.notef("Ignored: %s", output.Escape(strings.Join(ignored, ", ")))
	}
	if err != nil {
		if errors.Is(err, dateparse.ErrAmbiguous) {
			err = fmt.Errorf("%w\nTo read all such dates one way, add --date-order dmy or --date-order mdy", err)
		}
		if result.Imported > 0 {
			in.notef("At least %s stored before the failure. Run the same command again for the rest.",
				output.FormatCount(result.Imported, "memory was", "memories were"))
		}
		return err
	}
	if result.Imported+result.Updated+result.Retracted > 0 && !f.dryRun {
		defer in.indexImported(ctx, app)
	}
	return in.printResult(struct {
		importer.ImportResult
		Format   string   `json:"format"`
		Ignored  []string `json:"ignored"`
		Warnings []string `json:"warnings"`
		DryRun   bool     `json:"dry_run"`
	}{result, file.Format, file.Ignored(), file.Warnings(), f.dryRun}, func() { in.summarizeImport(result, file, f.dryRun) })
}

func (in *invocation) summarizeImport(result importer.ImportResult, file *parse.File, dryRun bool) {
	target := output.FormatCount(len(result.Agents), "agent", "agents")
	if len(result.Agents) == 1 {
		target = result.Agents[0]
	}
	memories := func(n int) string { return output.FormatCount(n, "memory", "memories") }
	in.printf("%s %s (%s) into %s; %d already there.",
		output.FormatAction(dryRun, "import", "Imported"), memories(result.Imported), file.Format, target, result.AlreadyStored)
	skippedLabel := output.FormatAction(dryRun, "leave out", "Left out")
	for _, line := range []struct {
		count int
		text  string
	}{
		{result.NotCurrent, fmt.Sprintf("Not current, because replaced or archived at the source: %d of those.", result.NotCurrent)},
		{result.Updated, fmt.Sprintf("%s %s that changed at the source.", output.FormatAction(dryRun, "update", "Updated"), memories(result.Updated))},
		{result.Retracted, fmt.Sprintf("%s %s that the source has since changed or dropped: %s. The text stays in the history until it is erased.",
			output.FormatAction(dryRun, "retract", "Retracted"), memories(result.Retracted), importer.ListRows(result.RetractedIDs))},
		{len(result.Kept), fmt.Sprintf("Kept %s that the source no longer has, and that someone has updated here: %s.",
			memories(len(result.Kept)), importer.ListRows(result.Kept))},
		{result.Deleted, fmt.Sprintf("%s %s deleted at the source.", skippedLabel, output.FormatCount(result.Deleted, "row that was", "rows that were"))},
		{result.Repeated, fmt.Sprintf("%s %s repeated in the file.", skippedLabel, output.FormatCount(result.Repeated, "row that is", "rows that are"))},
		{len(result.Outdated), fmt.Sprintf("%s %s a later version here: %s.",
			skippedLabel, output.FormatCount(len(result.Outdated), "row that has", "rows that have"), output.Escape(importer.ListRows(result.Outdated)))},
		{len(result.Unlinked), fmt.Sprintf("Warning: based_on of %s names a memory that is neither in the file nor in the workspace, and lost that link: %s.",
			output.FormatCount(len(result.Unlinked), "hit", "hits"), output.Escape(importer.ListRows(result.Unlinked)))},
		{len(result.Secrets), fmt.Sprintf("Warning: %s to hold a credential or a card number: %s.",
			output.FormatCount(len(result.Secrets), "row seems", "rows seem"), output.Escape(importer.ListRows(result.Secrets)))},
		{len(result.Erased), fmt.Sprintf("%s %s imported and erased before: %s.",
			skippedLabel, output.FormatCount(len(result.Erased), "memory that was", "memories that were"), output.Escape(importer.ListRows(result.Erased)))},
	} {
		if line.count > 0 {
			in.printf("%s", line.text)
		}
	}
	for _, warning := range file.Warnings() {
		in.notef("Warning: %s", warning)
	}
}
