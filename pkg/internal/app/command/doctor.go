package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/answer"
)

const checkTimeout = 10 * time.Second

// checkResult is the result of one doctor check. Advice is set if and only if the check failed.
type checkResult struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

func passCheck(check, format string, values ...any) checkResult {
	return checkResult{Check: check, OK: true, Detail: fmt.Sprintf(format, values...)}
}

// failCheck returns a failed result for err. The advice depends on the cause of a provider error, and is otherwise fallback.
func failCheck(check string, err error, fallback string) checkResult {
	f := checkResult{Check: check, Detail: formatError(err), Advice: fallback}
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Verbatim != "" {
		f.Detail += ". It said: " + output.Escape(failure.Verbatim) // safe to show: no check sends memory text
	}
	switch remote.CauseOf(err) {
	case remote.KeyRejected:
		f.Advice = "Replace the key, or grant these credentials access to the model."
	case remote.OverQuota, remote.RateLimited:
		f.Advice = "Wait, or raise the plan's limits. Nothing is lost meanwhile."
	case remote.Timeout, remote.Unreachable, remote.Unavailable:
		f.Advice = "Check the provider's address, the network and the provider's status. Nothing is lost meanwhile."
	}
	return f
}

func (in *invocation) doctorCommand() *cobra.Command {
	var acceptLoss bool
	cmd := in.withJSON(&cobra.Command{
		Use:   "doctor",
		Short: "Check the store, the providers, the index and pending erasures",
		Long: `Check the store, the providers, the index and pending erasures.

It sends no memory to any provider, and exits with 1 if something is wrong.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			results := in.runChecks(cmd.Context(), acceptLoss)
			healthy := !slices.ContainsFunc(results, func(f checkResult) bool { return !f.OK })
			err := in.printResult(struct {
				OK     bool          `json:"ok"`
				Checks []checkResult `json:"checks"`
			}{healthy, results}, func() {
				for _, f := range results {
					if f.OK {
						in.printf("ok    %-10s %s", f.Check, f.Detail)
					} else {
						in.printf("FAIL  %-10s %s\n%17s%s", f.Check, f.Detail, "", f.Advice)
					}
				}
			})
			if err == nil && !healthy {
				return errReported
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&acceptLoss, "accept-loss", false, "record that the receipts or entries that are missing now cannot be had back")
	return cmd
}

func (in *invocation) runChecks(ctx context.Context, acceptLoss bool) []checkResult {
	if url := in.env.URL; url != "" && !acceptLoss {
		if _, err := invoke[struct{}](ctx, in, "list_agents", struct{}{}); err != nil {
			return []checkResult{failCheck("endpoint", err, "Check MEMANTO_URL and MEMANTO_AUTH_TOKEN.")}
		}
		return []checkResult{passCheck("endpoint", "%s accepts these credentials; its index can be checked only with --stack or MEMANTO_DB", url)}
	}
	in.skipsPurge = true
	app, err := in.openApp(ctx, nil)
	if _, isMissing := errors.AsType[storage.NotFoundError](err); isMissing {
		return []checkResult{failCheck("store", err, "If the path is right, start a store there with: memanto-mcp remember --agent ID --create TEXT")}
	}
	if errors.Is(err, ledger.ErrFull) {
		return []checkResult{failCheck("disk", err, diskFullAdvice)}
	}
	if err != nil {
		return []checkResult{failCheck("settings", err, "Correct the setting that is named, and run this again.")}
	}
	scan, err := erasure.Find(ctx, app.Service, app.owner, erasure.MatchNothing)
	if err != nil {
		return []checkResult{failCheck("store", err, "Check that "+app.Location+" can be read, then run: memanto-mcp verify")}
	}
	heads, err := app.readHeads(ctx, scan.Searched)
	if err != nil {
		return []checkResult{failCheck("store", err, "Check that "+app.Location+" can be read, then run: memanto-mcp verify")}
	}
	results := []checkResult{passCheck("store", "%s: %s, %s", app.Location, output.FormatCount(len(heads.agents), "agent", "agents"), output.FormatCount(heads.total, "entry", "entries"))}
	for _, corruption := range scan.Corruptions {
		results = append(results, failCheck("ledger", corruption, "The other ledgers are served. To see what is wrong, run: memanto-mcp verify"))
	}
	results = append(results, checkDisk(ctx, app)...)
	if acceptLoss {
		if err := receipt.AcceptLoss(ctx, app.Store, app.Service.ReceiptTime(ctx)); err != nil {
			results = append(results, failCheck("receipts", err, "The loss was not recorded. Run this again."))
		}
	}
	results = append(results, checkReceipts(ctx, app))
	results = append(results, in.checkSignIn(ctx, app.Tenant)...)
	results = append(results, checkHeads(ctx, app, heads.agents)...)
	results = append(results, checkIndex(ctx, app, heads)...)
	return append(results, checkErasures(scan.Unfinished), checkGenerator(ctx, app))
}

const diskFullAdvice = "Make room on the store's disk. Nothing that was acknowledged is lost."

func checkDisk(ctx context.Context, app *instance) []checkResult {
	if app.CheckWrite == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	switch err := app.CheckWrite(ctx); {
	case errors.Is(err, ledger.ErrFull):
		return []checkResult{failCheck("disk", err, diskFullAdvice)}
	case err != nil:
		return []checkResult{failCheck("disk", err, app.WriteAdvice)}
	}
	return []checkResult{passCheck("disk", "takes writes")}
}

// checkReceipts reads only the last minute's receipts, since a store may have millions.
func checkReceipts(ctx context.Context, app *instance) checkResult {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, err := range receipt.Between(ctx, app.Store, receipt.Bound(time.Now().Add(-time.Minute)), receipt.End) {
		if err != nil {
			return failCheck("receipts", err, "No text is shown without them. On a laptop, restore the file that ends in .receipts, or move it aside.")
		}
	}
	switch gap, err := receipt.FindGap(ctx, app.Store); {
	case err != nil:
		return failCheck("receipts", err, "Check that the store can be read.")
	case gap != nil:
		return checkResult{Check: "receipts", Detail: gap.String(), Advice: "Put back the file that ends in .receipts, or import a backup. " +
			"If they cannot be had back, run: memanto-mcp doctor --accept-loss"}
	}
	return passCheck("receipts", "can be read")
}

// maxClockSkew is the tolerated difference between two clocks.
const maxClockSkew = 5 * time.Minute

// checkHeads checks the last entry of each ledger for a future timestamp or an incomplete restore.
func checkHeads(ctx context.Context, app *instance, agents []string) (results []checkResult) {
	admins, _ := app.Service.Repository.Admins(ctx, app.Service.TenantScope()) // an unreadable store is reported by another check
	for _, agent := range slices.Concat(agents, admins) {
		head, err := app.Store.Head(ctx, agent)
		if head == nil || err != nil { // an unreadable ledger is reported by another check
			continue
		}
		if time.Until(head.At) > maxClockSkew {
			results = append(results, checkResult{
				Check: "clock", Detail: fmt.Sprintf("%s has entries from the future, up to %s", agent, head.At.UTC().Format(time.RFC3339)),
				Advice: "Set this machine's clock, or that of the writer, whom this names: memanto-mcp audit --since now",
			})
		}
		if expectedSeq, err := ledger.RestoredThrough(ctx, app.Store, agent); err == nil && expectedSeq > head.Seq {
			results = append(results, checkResult{
				Check: "restore", Detail: fmt.Sprintf("%s has %d of its %d entries, and takes no write", agent, head.Seq, expectedSeq),
				Advice: "Run the import again.",
			})
		}
	}
	return results
}

func checkIndex(ctx context.Context, app *instance, heads ledgerHeads) (results []checkResult) {
	switch index := app.Index.(type) {
	case *outbox.Mirror:
		if errors.Is(app.Moorcheh.Ready(ctx), moorcheh.ErrNoKey) {
			return []checkResult{passCheck("index", "none until the Moorcheh secret holds a key: recall matches words")}
		}
		results = checkMoorcheh(ctx, app, index, heads.agents)
	case *outbox.Vectors:
		probe, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		results = []checkResult{passCheck("index", "%s, with %s", app.IndexName, app.EmbedModel)}
		if _, err := index.Space.EmbedQuery(probe, "test"); err != nil {
			results[0] = failCheck("index", err, "Check MEMANTO_EMBED_MODEL, or for a local model run: memanto-mcp model pull")
		}
	default:
		return []checkResult{passCheck("index", "none: recall matches words. To match meaning too, run: memanto-mcp model pull")}
	}
	if app.ClassifierModel != "" {
		results = append(results, passCheck("judge", "%s", app.ClassifierModel))
	}
	if app.RerankModel != "" {
		results = append(results, passCheck("reranker", "%s", app.RerankModel))
	}
	return append(results, checkIndexLag(ctx, app, heads))
}

func checkMoorcheh(ctx context.Context, app *instance, mirror *outbox.Mirror, agents []string) []checkResult {
	listing, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	existing, err := app.Moorcheh.Namespaces(listing)
	if err != nil {
		return []checkResult{failCheck("key", err, "Check MOORCHEH_API_KEY or MOORCHEH_SECRET_ARN, and MOORCHEH_BASE_URL.")}
	}
	results := []checkResult{passCheck("key", "Moorcheh accepts it")}
	var seen []string
	for _, agent := range agents {
		switch name, err := mirror.Namespace(ctx, agent); {
		case err != nil:
			return append(results, failCheck("namespace", err, "Check that the store can be read."))
		case name == "" || slices.Contains(seen, name):
		case slices.Contains(existing, name):
			seen = append(seen, name)
			results = append(results, passCheck("namespace", "%s", name))
		default:
			seen = append(seen, name)
			results = append(results, checkResult{
				Check: "namespace", Detail: name + " is not in this Moorcheh account",
				Advice: "Make sure that the plan has room for it, then run: memanto-mcp reindex",
			})
		}
	}
	return results
}

// maxIndexLag is how long an entry may remain unindexed before the check fails.
const maxIndexLag = time.Minute

func checkIndexLag(ctx context.Context, app *instance, heads ledgerHeads) checkResult {
	entries, oldest := 0, time.Now()
	for i, agent := range heads.agents {
		indexedSeq, err := app.Index.IndexedSeq(ctx, agent)
		if err != nil {
			return failCheck("index lag", err, "Check that the store can be read.")
		}
		entries += int(heads.seqs[i] - min(indexedSeq, heads.seqs[i]))
		for e, err := range app.Store.Read(ctx, agent, indexedSeq, 1) {
			if err == nil && e.At.Before(oldest) {
				oldest = e.At
			}
		}
	}
	if entries == 0 {
		return passCheck("index lag", "none")
	}
	f := passCheck("index lag", "%s, the oldest written %s ago", output.FormatCount(entries, "entry", "entries"), time.Since(oldest).Round(time.Second))
	if time.Since(oldest) > maxIndexLag {
		f.OK, f.Advice = false, "Run: memanto-mcp reindex --missing"
	}
	return f
}

func checkErasures(pending []erasure.PendingErasure) checkResult {
	if len(pending) == 0 {
		return passCheck("erasures", "none pending")
	}
	return checkResult{Check: "erasures", Detail: describePendingPurges(pending), Advice: pendingPurgeAdvice(pending)}
}

func checkGenerator(ctx context.Context, app *instance) checkResult {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := answer.ErrNoGenerator
	if generator := app.Generator(); generator != nil {
		_, err = generator.Generate(ctx, "Reply with one word.", "Say OK.")
	}
	switch {
	case errors.Is(err, answer.ErrNoGenerator):
		return passCheck("answers", "no generator: memanto_answer returns passages verbatim")
	case err != nil:
		return failCheck("answers", err, "Check that the provider serves "+app.AnswerModel+", or name another in MEMANTO_ANSWER_MODEL.")
	}
	return passCheck("answers", "%s, with %s", app.AnswerName, app.AnswerModel)
}
