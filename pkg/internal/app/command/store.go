package command

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
)

// openStore opens the store that the environment names, and closes it when the command ends.
func (in *invocation) openStore(ctx context.Context, readOnly bool) (storage.Handle, error) {
	handle, err := storage.Open(ctx, storage.Options{
		Env: in.env, ReadOnly: readOnly, MayCreate: in.mayCreateStore, RequireData: in.requiresData, RequirePrimary: in.isServer,
	})
	if handle.Closer != nil {
		in.cleanup = append(in.cleanup, func() { _ = handle.Closer.Close() })
	}
	in.skipsPurge = in.skipsPurge || handle.IsReadOnlyFallback
	return handle, err
}

// allowCreate marks a command that may create a store. For any other, a new empty store would be mistaken for the real one.
func (in *invocation) allowCreate(*cobra.Command, []string) { in.mayCreateStore = true }

// requireData marks a command whose clean result is used as evidence, and which therefore rejects an empty store.
func (in *invocation) requireData(*cobra.Command, []string) { in.requiresData = true }

// stripPassword returns the database URL setting without its password, for a host's configuration file.
func (in *invocation) stripPassword(setting string) (string, error) {
	u, err := url.Parse(setting)
	if err != nil || !postgres.IsURL(setting) || u.Opaque != "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return "", errors.New("MEMANTO_DB must be a path, or postgres://USER:PASSWORD@HOST:PORT/DATABASE with each part percent-encoded")
	}
	query := u.Query()
	if _, hasPassword := u.User.Password(); hasPassword || query.Has("password") || query.Has("sslpassword") {
		in.notef("The database's password is a secret, so it was not copied. Put it in ~/.pgpass.")
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query.Del("password")
	query.Del("sslpassword")
	u.RawQuery = query.Encode()
	return u.String(), nil
}
