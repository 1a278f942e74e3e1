package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultMaxConns       = 10
	defaultConnectTimeout = 10 * time.Second
	// defaultPingTimeout bounds the check of an idle connection, which a failover can leave with no peer.
	defaultPingTimeout = 2 * time.Second
)

// parseConfig returns the pool's configuration for url. No error has the URL's password.
func parseConfig(url string, opts Options) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(url)
	// An @ outside the userinfo is the rest of a password, which a later error would print as the database name.
	if err != nil || !strings.Contains(url, "://") || strings.Contains(cfg.ConnConfig.Database, "@") {
		return nil, errors.New("cannot parse the PostgreSQL URL. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, " +
			"with any of @ : / ? # % in the password percent-encoded, and check the options and the files that it names")
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = defaultMaxConns
	}
	cfg.PingTimeout = cmp.Or(cfg.PingTimeout, defaultPingTimeout)
	conn := &cfg.ConnConfig.Config
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, defaultConnectTimeout)
	hasOtherHost := slices.ContainsFunc(conn.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != conn.Host || f.Port != conn.Port })
	if opts.RequirePrimary || hasOtherHost && conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return cfg, applyLibpqOptions(conn)
}

// unimplementedOptions are the libpq options that pgx lacks, each with the values that still allow a connection
// without it. Any other value asks for a protection or a destination that this program cannot give.
var unimplementedOptions = map[string][]string{
	"gssencmode": {"disable", "prefer"}, "gssdelegation": {"0"}, "gsslib": {"gssapi", "sspi"},
	"sslcompression": {"0", "1"}, "ssl_min_protocol_version": {"TLSv1", "TLSv1.1", "TLSv1.2"}, "ssl_max_protocol_version": {"TLSv1.3"},
	"load_balance_hosts": {"disable", "random"}, // only one host is the primary
	"sslcrl":             nil, "sslcrldir": nil, "requirepeer": nil, "hostaddr": nil,
}

// applyLibpqOptions removes libpq's client-side options from conn.RuntimeParams, where the server would reject them, and applies those
// that it supports.
func applyLibpqOptions(conn *pgconn.Config) (err error) {
	take := func(name string) string {
		defer delete(conn.RuntimeParams, name)
		return conn.RuntimeParams[name]
	}
	takeNumber := func(name, fallback string) int {
		number, parseErr := strconv.ParseUint(cmp.Or(take(name), fallback), 10, 31)
		if parseErr != nil {
			err = fmt.Errorf("the option %s in the PostgreSQL URL must be an integer", name)
		}
		return int(number)
	}
	conn.RuntimeParams["application_name"] = cmp.Or(take("application_name"), take("fallback_application_name"), "memanto-mcp")

	dialer := &net.Dialer{Timeout: conn.ConnectTimeout, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   takeNumber("keepalives", "1") != 0,
		Idle:     time.Duration(takeNumber("keepalives_idle", "0")) * time.Second,
		Interval: time.Duration(takeNumber("keepalives_interval", "0")) * time.Second,
		Count:    takeNumber("keepalives_count", "0"),
	}, KeepAlive: -1} // so only KeepAliveConfig enables the probes
	conn.DialFunc = dialer.DialContext
	takeNumber("tcp_user_timeout", "0") // the call's deadline bounds each wait instead

	for _, name := range slices.Sorted(maps.Keys(unimplementedOptions)) {
		if value := take(name); value != "" && !slices.Contains(unimplementedOptions[name], value) {
			return fmt.Errorf("the option %s in the PostgreSQL URL is not supported with that value. Remove it", name)
		}
	}
	return err
}
