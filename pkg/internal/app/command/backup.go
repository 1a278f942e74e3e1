package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/atomicfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
)

func (in *invocation) backupCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "backup FILE", Short: "Write the whole store to one verified file", Args: requireArgs(1, 1),
		Long: `Write all that the store has to one new file, and verify it: every ledger, the
keys, walls and holds, and the receipts of reads. The store may be in use.
With MEMANTO_TENANT, it takes that tenant alone.
restore FILE restores it, into SQLite, PostgreSQL or a stack.

The file holds memory text, and later erasures do not reach it.`,
		Example: "  memanto-mcp backup 2026-03-01.jsonl\n  MEMANTO_DB=new.db memanto-mcp restore 2026-03-01.jsonl",
		PreRun:  in.requireData,
		RunE: in.withStore(func(ctx context.Context, app *instance, files []string) error {
			result, err := writeBackup(ctx, app, files[0])
			if errors.Is(err, os.ErrExist) {
				return fmt.Errorf("%s already exists, and a backup never overwrites a file. Pass a new name", files[0])
			} else if err != nil {
				return fmt.Errorf("no backup was made: %w", err)
			}
			if result.Unrecorded != "" {
				in.notef("Warning: %s", result.Unrecorded)
			}
			return in.printPartialResult(result, output.Escape(strings.Join(result.Missing, "; ")), func() {
				in.printf("Wrote %s%s: %s in %s, and %s.", files[0], output.TextIf(result.Missing == nil, " and verified it"),
					output.FormatCount(result.Entries, "entry", "entries"), output.FormatCount(result.Ledgers, "ledger", "ledgers"),
					output.FormatCount(result.Receipts, "receipt", "receipts"))
			})
		}),
	})
}

// writeBackup writes a backup to path and verifies it. A backup of a corrupt store is kept, since it may be the last one obtainable,
// and result.Lacks describes the corruption.
func writeBackup(ctx context.Context, app *instance, path string) (result backup.BackupResult, err error) {
	err = atomicfile.Create(path, 0o600, func(file *os.File) error {
		result, err = backup.Backup(ctx, app.Service, app.owner, file, filepath.Dir(path))
		if err := cmp.Or(storage.CheckUnmodified(app.Store), err); err != nil {
			return err
		}
		_, err := input{file: file, regular: true}.export(nil).Verify(nil, nil)
		if chainBreak, ok := errors.AsType[*ledger.Break](err); ok {
			result.Missing = append(result.Missing, "it does not verify: "+chainBreak.Error())
			return nil
		}
		return err
	})
	return result, err
}
