package command

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/atomicfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

const maxKeyFileBytes = 64 << 10

func (in *invocation) checkpointCommand() *cobra.Command {
	var keyFile, previousFile string
	cmd := &cobra.Command{
		Use: "checkpoint", Short: "Verify the store and sign where each ledger ends", Args: cobra.NoArgs,
		Long: `Verify the store, and print a signed checkpoint of where each ledger ends. It
also seals the receipts of reads.

The key is made on first use, with its public half beside it. Keep checkpoints
and the public key where whoever holds the database cannot change them.`,
		Example: "  memanto-mcp checkpoint > 2026-03-01.jws\n  memanto-mcp checkpoint --previous 2026-03-01.jws > 2026-03-02.jws",
		RunE: func(cmd *cobra.Command, _ []string) error {
			verifier, err := in.openVerifier(cmd.Context())
			if err != nil {
				return err
			}
			key, publicFile, err := in.loadOrCreateSigningKey(keyFile)
			if err != nil {
				return err
			}
			previous, err := in.readCheckpoint(previousFile, output.TextIf(previousFile != "", publicFile))
			if err != nil {
				return err
			}
			created, signed, err := signCheckpoint(cmd.Context(), verifier, previous, key)
			if err != nil {
				return fmt.Errorf("nothing was signed: %w", err)
			}
			in.notef("Signed the heads of %s. The public key is %s", output.FormatCount(len(created.Heads), "ledger", "ledgers"), publicFile)
			_, err = fmt.Fprintln(in.stdout, signed)
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "",
		"an ECDSA P-256 key in PEM, made if missing (default MEMANTO_SIGNING_KEY_FILE, or checkpoint.key in the data directory)")
	cmd.Flags().StringVar(&previousFile, "previous", "", "an earlier checkpoint: refuse to sign unless the ledgers continue it")
	return cmd
}

func signCheckpoint(ctx context.Context, verifier evidence.StoreVerifier, previous *checkpoint.Checkpoint, key *ecdsa.PrivateKey) (*checkpoint.Checkpoint, string, error) {
	created, _, err := checkpoint.Take(ctx, verifier, previous, time.Now())
	if err = cmp.Or(storage.CheckUnmodified(verifier.Store), err); err != nil {
		return nil, "", err
	}
	signed, err := created.Sign(key)
	return created, signed, err
}

// resolveKeyPaths returns the paths of the signing key, private if that is set, and of its public key.
func (in *invocation) resolveKeyPaths(private string) (_, public string, err error) {
	if private = cmp.Or(private, in.env.SigningKeyFile); private == "" {
		var dir string
		dir, err = storage.DataDir(in.env)
		private = filepath.Join(dir, "checkpoint.key")
	}
	return private, strings.TrimSuffix(private, ".key") + ".pub", err
}

func (in *invocation) loadOrCreateSigningKey(path string) (key *ecdsa.PrivateKey, publicFile string, err error) {
	if path, publicFile, err = in.resolveKeyPaths(path); err != nil {
		return nil, "", err
	}
	generated, err := checkpoint.NewKey()
	if err := errors.Join(err, atomicfile.WriteIfMissing(path, generated, 0o600)); err != nil {
		return nil, "", err
	}
	text, err := textfile.ReadFile(path, maxKeyFileBytes)
	if err != nil {
		return nil, "", err
	}
	if key, err = checkpoint.ParsePrivateKey(text); err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	public, err := checkpoint.EncodePublicKey(&key.PublicKey)
	if err := errors.Join(err, atomicfile.WriteIfMissing(publicFile, public, 0o644)); err != nil {
		return nil, "", err
	}
	if text, err = textfile.ReadFile(publicFile, maxKeyFileBytes); err != nil {
		return nil, "", err
	}
	if saved, err := checkpoint.ParsePublicKey(text); err != nil || !saved.Equal(&key.PublicKey) {
		return nil, "", fmt.Errorf("%s is not the public key of %s. Restore the matching private key, or rename the public key and keep it for the earlier checkpoints", publicFile, path)
	}
	return key, publicFile, nil
}

// readCheckpoint reads file and verifies its signature with the key in publicFile. It returns an empty checkpoint if file is "".
func (in *invocation) readCheckpoint(file, publicFile string) (*checkpoint.Checkpoint, error) {
	switch {
	case file == "" && publicFile != "":
		return nil, errors.New("--public-key requires --checkpoint")
	case file == "":
		return &checkpoint.Checkpoint{}, nil
	}
	key, err := in.readPublicKey(publicFile)
	if err != nil {
		return nil, err
	}
	signed, err := textfile.ReadFile(file, checkpoint.MaxBytes)
	if err != nil {
		return nil, err
	}
	return checkpoint.Open(string(signed), key)
}

// readPublicKey reads the public key in file, or the local public key if file is "".
func (in *invocation) readPublicKey(file string) (key *ecdsa.PublicKey, err error) {
	if file == "" {
		if _, file, err = in.resolveKeyPaths(""); err != nil {
			return nil, err
		}
	}
	text, err := textfile.ReadFile(file, maxKeyFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%w. --public-key must name the file that `memanto-mcp checkpoint` printed, or the notary's key", err)
	}
	if key, err = checkpoint.ParsePublicKey(text); err != nil {
		return nil, fmt.Errorf("%s is not a public key: %w", file, err)
	}
	return key, nil
}

// newNotary returns a notary that signs with this process's key.
func (in *invocation) newNotary(app *instance) (*checkpoint.Notary, error) {
	var key *ecdsa.PrivateKey
	var err error
	switch file := in.env.SigningKeyFile; {
	case file != "": // the file is shared and may be mounted read-only, so nothing is created next to it
		var text []byte
		if text, err = textfile.ReadFile(file, maxKeyFileBytes); err == nil {
			key, err = checkpoint.ParsePrivateKey(text)
		}
		if err != nil {
			err = fmt.Errorf("MEMANTO_SIGNING_KEY_FILE: %w", err)
		}
	case app.IsMultiServer && in.isServer:
		err = errNoSharedKey
	default:
		key, _, err = in.loadOrCreateSigningKey("")
	}
	return &checkpoint.Notary{Store: app.Store, Key: key, Check: func() error { return storage.CheckUnmodified(app.Store) }}, err
}

var errNoSharedKey = apierror.New(apierror.VersionConflict,
	"this server has no signing key, which an evidence pack requires. Set the same MEMANTO_SIGNING_KEY_FILE on every server.")

// newCheckpointSource returns a function that signs a checkpoint for each pack, unless --checkpoint supplied one.
func (in *invocation) newCheckpointSource(app *instance) service.Checkpoints {
	return func(ctx context.Context, tenant, id string) (*checkpoint.Checkpoint, error) {
		if in.packCheckpoint != nil && in.packCheckpoint.Heads != nil {
			return in.packCheckpoint, nil
		}
		notary, err := in.newNotary(app)
		if errors.Is(err, errNoSharedKey) {
			return nil, err
		} else if err != nil {
			return nil, &apierror.Error{Code: apierror.Unavailable, Message: "the key that signs checkpoints cannot be used.", Cause: err}
		}
		return notary.ForPack(ctx, tenant, id)
	}
}

// newPublicKeySource returns a function that returns the public key of the notary, or nil if there is no signing key.
func (in *invocation) newPublicKeySource(app *instance) func() (*ecdsa.PublicKey, error) {
	return func() (*ecdsa.PublicKey, error) {
		notary, err := in.newNotary(app)
		if errors.Is(err, errNoSharedKey) {
			return nil, nil
		} else if err != nil {
			return nil, &apierror.Error{Code: apierror.Unavailable, Message: "the key that signs checkpoints cannot be used.", Cause: err}
		}
		return &notary.Key.PublicKey, nil
	}
}

// addCheckpoints schedules an hourly checkpoint of each active tenant, if a signing key or a checkpoint directory is configured.
func (in *invocation) addCheckpoints(app *instance) error {
	if in.env.SigningKeyFile == "" && in.env.CheckpointDir == "" {
		if app.IsMultiServer {
			in.notef("Warning: %s", apierror.From(errNoSharedKey).Message)
		}
		return nil
	}
	notary, err := in.newNotary(app)
	if err != nil {
		return err
	}
	app.AddCheckpoints(func(ctx context.Context, tenant string) error {
		created, signed, err := notary.Sign(ctx, tenant)
		if err != nil || in.env.CheckpointDir == "" {
			return err
		}
		name := tenant + "_" + created.CreatedAt.Format("20060102T150405Z") + ".jws"
		return atomicfile.WriteIfMissing(filepath.Join(in.env.CheckpointDir, name), []byte(signed+"\n"), 0o600)
	})
	return nil
}
