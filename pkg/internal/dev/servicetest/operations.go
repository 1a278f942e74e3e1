package servicetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
)

func (w *Harness) ExpectValidStore() evidence.Report {
	w.Helper()
	report, err := evidence.StoreVerifier{Store: w.Store, Scope: memory.Everything}.Verify(w.Context(), nil)
	w.RequireNoError(err)
	return report
}

// NewEmpty returns a harness on a new, empty store with the same clock.
func (w *Harness) NewEmpty() *Harness {
	other := *w
	other.open()
	return other.NewInstance()
}

func (w *Harness) RestoreInto(target *Harness, id string, opts backup.RestoreOptions) (backup.RestoreResult, error) {
	return backup.Restore(w.Context(), target.Service, w.Caller, w.Export(id), opts)
}

func (w *Harness) CopyTo(target *Harness, id string) error {
	_, err := w.RestoreInto(target, id, backup.RestoreOptions{})
	return err
}

// CopyReleasingHolds restores the store into target with ReleaseHolds, and returns the scopes of the released holds.
func (w *Harness) CopyReleasingHolds(target *Harness) []memory.Scope {
	w.Helper()
	result, err := w.RestoreInto(target, "", backup.RestoreOptions{ReleaseHolds: true})
	w.RequireNoError(err)
	return result.Released
}

func (w *Harness) Export(id string) evidence.Export {
	var file bytes.Buffer
	for request := (backup.ExportRequest{Agent: id}); ; {
		page, err := backup.Export(w.Context(), w.Service, w.Caller, request)
		w.RequireNoError(err)
		file.WriteString(page.Data)
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			break
		}
	}
	return evidence.Export{Open: func() (io.Reader, error) { return bytes.NewReader(file.Bytes()), nil }}
}

func (w *Harness) Restore(export evidence.Export) error {
	_, err := backup.Restore(w.Context(), w.Service, w.Caller, export, backup.RestoreOptions{})
	return err
}

func (w *Harness) ExpectNoHolds() {
	w.Helper()
	w.Expect("ListHolds", []legalhold.Hold(nil), w.ListHolds())
}

// WithKey creates an API key and returns a harness that calls with it.
func (w *Harness) WithKey(request access.KeyRequest) *Harness {
	w.Helper()
	key, err := access.CreateKey(w.Context(), w.Service, w.Caller, request)
	w.RequireNoError(err)
	p, err := w.Service.Identify(w.Context(), key.Secret)
	w.RequireNoError(err)
	return w.WithPrincipal(p)
}

// SetHold sets a legal hold and returns its id.
func (w *Harness) SetHold(scope string, reason ...string) string {
	w.Helper()
	set, err := legalhold.Set(w.Context(), w.Service, w.Caller, legalhold.HoldRequest{ID: scope, Reason: cmp.Or(strings.Join(reason, ""), "notice")})
	w.RequireNoError(err)
	return set.ID
}

func (w *Harness) ReleaseHold(id string) legalhold.ReleaseResult {
	w.Helper()
	released, err := legalhold.Release(w.Context(), w.Service, w.Caller, legalhold.HoldRequest{ID: id})
	w.RequireNoError(err)
	return released
}

func (w *Harness) ListHolds() []legalhold.Hold {
	w.Helper()
	list, err := legalhold.List(w.Context(), w.Service, w.Caller, struct{}{})
	w.RequireNoError(err)
	return list.Holds
}

func (w *Harness) FindMatches(find erasure.Criterion) []erasure.Finding {
	w.Helper()
	scan, err := erasure.Find(w.Context(), w.Service, w.Caller, find)
	w.RequireNoError(err)
	return scan.Findings
}

func (w *Harness) FindText(texts ...string) (erasure.Criterion, []erasure.Finding) {
	w.Helper()
	patterns, err := erasure.ParseNamePatterns(texts)
	w.RequireNoError(err)
	find := erasure.Matching(patterns, false)
	return find, w.FindMatches(find)
}

func (w *Harness) EraseMatching(texts ...string) []erasure.Finding {
	w.Helper()
	find, found := w.FindText(texts...)
	done, err := erasure.Erase(w.Context(), w.Service, w.Caller, find, found, "request 14")
	w.RequireNoError(err)
	return done
}

// ApplyRetention previews a retention run with rules, and confirms it.
func (w *Harness) ApplyRetention(rules ...string) erasure.EraseResult {
	w.Helper()
	plan, err := api.Preview[erasure.EraseResult](w.Context(), w.Client(), "retention", &erasure.RetentionRequest{Rules: rules, ConfirmRequest: paging.ConfirmRequest{Quiet: true}})
	w.RequireNoError(err)
	done, err := plan.Confirm(w.Context())
	w.RequireNoError(err)
	return done
}

func (w *Harness) EraseText(text string) {
	w.EraseMatching(text)
	w.ExpectErased(text)
}

// ExpectErased checks that no search finds text, and that no file of the store contains its bytes.
func (w *Harness) ExpectErased(text string) {
	w.Helper()
	if _, found := w.FindText(text); len(found) > 0 {
		w.Errorf("%q is in the store: %s has %q", text, found[0].AgentID, found[0].Fragments[0].Text)
	}
	if w.Path == "" {
		return
	}
	files, err := filepath.Glob(w.Path + "*")
	w.RequireNoError(err)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "-shm") }) {
		content, err := os.ReadFile(file)
		w.RequireNoError(err)
		if bytes.Contains(content, []byte(text)) {
			w.Errorf("%q is in the file %s", text, filepath.Base(file))
		}
	}
}

// CallOperation calls an operation with exactly these arguments.
func (w *Harness) CallOperation(name string, arguments Object) ([]byte, error) {
	raw, _ := json.Marshal(arguments)
	return w.Call(w.Context(), w.Caller, api.Prefix+name, raw)
}

// Client returns a client that calls as the harness's caller.
func (w *Harness) Client() api.Client { return w.ClientFor(w.Caller.Principal) }

// SigningKey signs every harness's checkpoints.
var SigningKey, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)

// Checkpoint signs the store as it is now. previous may be nil.
func (w *Harness) Checkpoint(previous *checkpoint.Checkpoint) (*checkpoint.Checkpoint, error) {
	erased, _, err := checkpoint.Take(w.Context(), evidence.StoreVerifier{Store: w.Store, Scope: memory.Everything}, previous, *w.Now)
	if err == nil {
		_, err = erased.Sign(SigningKey)
	}
	return erased, err
}

// WithSigning enables evidence packs, each with a new checkpoint.
func (w *Harness) WithSigning() *Harness {
	w.Service.Checkpoints = func(context.Context, string, string) (*checkpoint.Checkpoint, error) { return w.Checkpoint(nil) }
	return w
}

// NewPagedClient returns a client that calls as a remote operator, and so receives paginated results. It counts its calls in
// calls.
func (w *Harness) NewPagedClient(calls *int) api.Client {
	remote := w.Caller.Principal
	remote.Owner = false
	return func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		*calls++
		return w.ClientFor(remote)(ctx, name, arguments)
	}
}
