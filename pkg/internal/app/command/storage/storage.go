// Package storage opens the SQLite, PostgreSQL or DynamoDB store that the environment names. [Open] returns a [Handle] with
// everything that depends on the kind of store.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
)

// LoadAWSConfig loads the default AWS configuration, and returns an error if it has no region.
func LoadAWSConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx)
	if err == nil && cfg.Region == "" {
		err = errors.New("no AWS region is set. Set AWS_REGION, or AWS_PROFILE to a profile that has one")
	}
	return cfg, err
}

// openDynamo opens the DynamoDB tables with the caller's AWS identity.
func (o Options) openDynamo(ctx context.Context) (Handle, error) {
	records, audit := o.Env.Table, o.Env.AuditTable
	switch {
	case records == "" || audit == "":
		return Handle{}, errors.New("MEMANTO_TABLE and MEMANTO_AUDIT_TABLE must be set together. Set both, or use --stack")
	case o.Env.DB != "":
		return Handle{}, errors.New("MEMANTO_DB and MEMANTO_TABLE select different stores. Unset one")
	}
	cfg, err := LoadAWSConfig(ctx)
	if err != nil {
		return Handle{}, err
	}
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return Handle{}, fmt.Errorf("get AWS caller identity: %w. Sign in, for example with: aws sso login", err)
	}
	return Handle{
		Store: dynamo.New(cfg, records, audit), Location: "DynamoDB table " + records,
		Identity: "aws:" + aws.ToString(caller.Arn), KeysMaxAge: app.RemoteKeysMaxAge, InStack: true,
	}, nil
}

// Handle is an open store, with the properties that depend on its kind.
type Handle struct {
	Store  ledger.Store
	Closer io.Closer
	// IsReadOnlyFallback is true if a SQLite file was opened read-only because it is not writable.
	IsReadOnlyFallback bool
	// Location describes the store in messages.
	Location string
	// Identity is the principal name of the local user in audit entries.
	Identity   string
	KeysMaxAge time.Duration
	// InStack is true if a stack's functions maintain the store, and IsMultiServer if several servers may share it.
	InStack, IsMultiServer bool
	// ResidualCopies is passed to repository.Config.
	ResidualCopies string
	// CheckWrite, if set, tests that the store accepts writes. WriteAdvice is shown if it fails.
	CheckWrite  func(context.Context) error
	WriteAdvice string
}

// Options selects a store and how to open it.
type Options struct {
	Env config.Variables
	// ReadOnly opens SQLite read-only. MayCreate allows creating a store. RequireData rejects an empty store, and
	// RequirePrimary a PostgreSQL replica.
	ReadOnly, MayCreate, RequireData, RequirePrimary bool
}

// Open opens the store that o.Env names. The caller must close the result's Closer if it is set, even after an error.
func Open(ctx context.Context, o Options) (Handle, error) {
	if o.Env.URL != "" {
		return Handle{}, errors.New("this command requires direct access to the store, but MEMANTO_URL selects an endpoint. Unset it, and use MEMANTO_DB or --stack")
	}
	switch db := o.Env.DB; {
	case o.Env.Table+o.Env.AuditTable != "":
		return o.openDynamo(ctx)
	case postgres.IsURL(db):
		return o.openPostgres(ctx)
	case ConnectionString.MatchString(db):
		return Handle{}, errors.New("MEMANTO_DB must be the path of a SQLite file, or a URL that starts with postgres://")
	}
	return o.openSQLite(ctx)
}

// ConnectionString matches a database URL or a keyword connection string. Either may contain a password.
var ConnectionString = regexp.MustCompile(`[\w+:.-]{2,}://|(^|[\s"'])(host|dbname|user|password)\s*=`)

func (o Options) openPostgres(ctx context.Context) (Handle, error) {
	settings, err := o.Env.Settings()
	if err != nil {
		return Handle{}, err
	}
	store, err := postgres.Open(ctx, o.Env.DB, postgres.Options{
		Tenant: settings.Tenant, Create: o.MayCreate && !o.ReadOnly, RequirePrimary: o.RequirePrimary,
	})
	if errors.Is(err, postgres.ErrNoStore) {
		return Handle{}, NotFoundError{"the URL in MEMANTO_DB"}
	} else if err != nil {
		return Handle{}, err
	}
	if o.RequireData {
		err = o.checkNotEmpty(ctx, store, store.DisplayURL())
	}
	return Handle{
		Store: store, Closer: store, Location: store.DisplayURL(), Identity: "os:" + currentUserName(), IsMultiServer: true, ResidualCopies: postgres.ResidualCopies,
		CheckWrite: store.Check, WriteAdvice: "Connect to the primary, as a plain role that owns the database, with PostgreSQL's own defaults.",
	}, err
}

func (o Options) openSQLite(ctx context.Context) (Handle, error) {
	path, err := DatabasePath(o.Env)
	if err != nil {
		return Handle{}, err
	}
	open := sqlite.Open
	if o.ReadOnly {
		open = sqlite.OpenReadOnly
	}
	// The default path cannot be mistyped, so a first read of it creates the store instead of failing.
	mayCreate := o.MayCreate || o.Env.DB == "" && !o.RequireData
	if _, err := os.Stat(path); (o.ReadOnly || !mayCreate) && errors.Is(err, os.ErrNotExist) {
		return Handle{}, NotFoundError{path}
	}
	store, err := open(ctx, path)
	isReadOnlyFallback := errors.Is(err, ledger.ErrReadOnly) && !o.ReadOnly && !o.MayCreate
	if isReadOnlyFallback { // the owner can still read it, without receipts
		store, err = sqlite.OpenReadOnly(ctx, path)
	}
	if err != nil {
		return Handle{}, err
	}
	if o.RequireData {
		err = o.checkNotEmpty(ctx, store, path)
	}
	return Handle{
		Store: store, Closer: store, Location: path, Identity: "os:" + currentUserName(), IsReadOnlyFallback: isReadOnlyFallback,
		CheckWrite: store.CheckWritable, WriteAdvice: "Check the file's permissions, and whether another program is writing to it.",
	}, err
}

// NotFoundError reports that there is no store at the configured location.
type NotFoundError struct{ path string }

func (e NotFoundError) Error() string {
	return "there is no store at " + e.path + ". Check MEMANTO_DB, or name a stack with --stack"
}

// checkNotEmpty returns an error if store or its tenant has no ledger, so that an empty store at a mistyped location, or a mistyped
// MEMANTO_TENANT, is not mistaken for a clean result.
func (o Options) checkNotEmpty(ctx context.Context, store ledger.Reader, location string) error {
	settings, err := o.Env.Settings()
	if err != nil {
		return err
	}
	if settings.Tenant != "" {
		if exists, err := evidence.HasTenant(ctx, store, settings.Tenant); exists || err != nil {
			return err
		}
		return fmt.Errorf("the store at %s has no data for the tenant %q. Check MEMANTO_TENANT and MEMANTO_DB", location, settings.Tenant)
	}
	for _, prefix := range []string{"", ledger.Admin} {
		if names, err := store.List(ctx, prefix, "", 1); len(names) > 0 || err != nil {
			return err
		}
	}
	return fmt.Errorf("the store at %s is empty. Check MEMANTO_DB, or name a stack with --stack", location)
}

// DatabasePath returns the path of the SQLite file: MEMANTO_DB, or by default a file in DataDir.
func DatabasePath(env config.Variables) (string, error) {
	path := env.DB
	if path == "" {
		dir, err := DataDir(env)
		return filepath.Join(dir, "memanto.db"), err
	}
	// A host starts the server without a shell, so a tilde has not been expanded.
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return path, nil
}

// DataDir returns the program's directory within the user's data directory.
func DataDir(env config.Variables) (string, error) {
	const name = "memanto-mcp"
	if dir := env.DataHome; filepath.IsAbs(dir) {
		return filepath.Join(dir, name), nil
	}
	if dir := env.LocalAppData; runtime.GOOS == "windows" && dir != "" {
		return filepath.Join(dir, name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home directory to store memories in. Set MEMANTO_DB to a file")
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", name), nil
	}
	return filepath.Join(home, ".local", "share", name), nil
}

func currentUserName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}

// CheckUnmodified returns an error if a read-only SQLite file changed while it was open. Call it before reporting a
// verification result, since such a file looks corrupt.
func CheckUnmodified(store ledger.Store) error {
	if file, ok := store.(*sqlite.Store); ok {
		return file.CheckUnmodified()
	}
	return nil
}

// CheckReady returns an error if store cannot serve calls. A store with no check of its own must answer a read.
func CheckReady(ctx context.Context, store ledger.Store) error {
	if checker, ok := store.(interface{ CheckReady(context.Context) error }); ok {
		return checker.CheckReady(ctx)
	}
	_, err := store.Head(ctx, ledger.Admin)
	return err
}
