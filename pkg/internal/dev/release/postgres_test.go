//go:build release && unix

package release

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
)

// postgresFixtureFile has schema 1, as the last release left it. It never changes: a new schema gets a file of its own.
const postgresFixtureFile = "testdata/postgres-0.3.0.json"

// postgresFixture is a dump of a database, and what the release read from it.
type postgresFixture struct {
	Dump     string
	Readings map[string]json.RawMessage
}

func newPostgresStore(t *testing.T, server *pgtest.Server) (s store, database string) {
	database = server.NewDatabase()
	return newStore(t, "MEMANTO_DB="+server.URL(database, database), "MEMANTO_TENANT=acme"), database
}

// writePostgresFixture runs only when the file is missing, as it is when a new release is pinned.
func writePostgresFixture(t *testing.T, server *pgtest.Server) {
	s, database := newPostgresStore(t, server)
	released := last.on(t, s)
	released.populate()
	released.run("hold", "set", "acme:matter-4711:*", "--reason", "Preservation notice")
	readings := released.readAll()
	dump := server.Run("pg_dump", "--no-owner", "--no-privileges", server.URL("postgres", database))
	dump = regexp.MustCompile(`(?m)^(--|\\(un)?restrict).*\n?`).ReplaceAllString(dump, "")
	content, err := json.Marshal(postgresFixture{Dump: dump, Readings: readings})
	requireNoError(t, errors.Join(err, os.WriteFile(postgresFixtureFile, append(content, '\n'), 0o600)))
	t.Fatalf("wrote %s; commit it", postgresFixtureFile)
}

func TestPostgresSchema1_ReadsUnchanged(t *testing.T) {
	server := pgtest.Start(t)
	content, err := os.ReadFile(postgresFixtureFile)
	if errors.Is(err, os.ErrNotExist) {
		writePostgresFixture(t, server)
	}
	var fixture postgresFixture
	requireNoError(t, errors.Join(err, json.Unmarshal(content, &fixture)))
	s, database := newPostgresStore(t, server)
	server.Run("psql", "--quiet", "--set", "ON_ERROR_STOP=1", "--file", writeFile(t, fixture.Dump), server.URL(database, database))

	current := currentBuild(t, s)
	expectSameOutput(t, fixture.Readings, current.readAll())
	current.run("remember", "--agent", agent, "Written after the upgrade.")
	current.run("verify")
}
