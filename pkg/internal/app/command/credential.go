package command

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/atomicfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
)

// addAuthenticators adds the server's own authenticators to cfg. bearer is a shell expression that expands to a token, or "" if a host
// needs none.
func (in *invocation) addAuthenticators(ctx context.Context, app *instance, cfg *app.Endpoint, noAuth bool) (bearer string, _ error) {
	hasKeys, err := app.Service.HasKeys(ctx)
	if err != nil {
		return "", err
	}
	token := in.env.AuthToken
	isConfigured := token != "" || hasKeys || len(cfg.Authenticators) > 0
	if noAuth && isConfigured {
		return "", errors.New("--no-auth would bypass the keys, the token or the issuer that this store has. Omit it")
	}
	if noAuth {
		cfg.Authenticators = append(cfg.Authenticators, httpapi.Loopback(app.Service, auth.Administrator("loopback:"+app.Identity)))
		return "", nil
	}
	if token != "" || hasKeys {
		bearer = "$MEMANTO_AUTH_TOKEN"
	}
	if token == "" {
		path, err := in.tokenPath(app.Location)
		if err != nil {
			return "", err
		}
		if token, err = loadToken(path, !isConfigured); err != nil {
			return "", err
		}
		if token != "" {
			bearer = "$(cat '" + strings.ReplaceAll(path, "'", `'\''`) + "')"
		}
	}
	if token != "" {
		cfg.Authenticators = append(cfg.Authenticators, httpapi.AdminToken(func(context.Context) (string, error) { return token, nil }))
	}
	return bearer, nil
}

// tokenPath returns the path of the admin token: next to a SQLite file, and otherwise in the data directory.
func (in *invocation) tokenPath(location string) (string, error) {
	if in.env.Table != "" {
		dir, err := storage.DataDir(in.env)
		return filepath.Join(dir, in.env.Table+".token"), err
	}
	if postgres.IsURL(in.env.DB) {
		dir, err := storage.DataDir(in.env)
		return filepath.Join(dir, fmt.Sprintf("postgres-%.4x.token", sha256.Sum256([]byte(location)))), err
	}
	path, err := storage.DatabasePath(in.env)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path + ".token")
}

// loadToken returns the token in the file path. If the file is missing, it generates a token if create is true, and otherwise returns
// "".
func loadToken(path string, create bool) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !create:
		return "", nil
	case errors.Is(err, fs.ErrNotExist):
		err = atomicfile.WriteIfMissing(path, []byte(strings.ToLower(rand.Text()+rand.Text())+"\n"), 0o600)
	case err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		err = fmt.Errorf("%s is accessible to other users, so its token may be compromised. Delete it to generate a new token", path)
	}
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty. Delete it to generate a new token", path)
	}
	return token, err
}
