# PostgreSQL, PgBouncer, and the linters of the Helm chart and the compose file.
.PHONY: postgres kills-postgres bench-postgres

POSTGRES_TOOLS := $(addprefix .tools/bin/,initdb postgres psql pg_dump pgbouncer helm docker-compose)
TEST_DEPS += postgres
postgres: $(POSTGRES_TOOLS)

$(POSTGRES_TOOLS):
	bash .ci/postgres.sh $(notdir $@)

kills-postgres: postgres
	go test -tags withtools ./pkg/internal/dev/cluster -run Kills -kills 300 -stops 20 -clients 64 -v -count=1 -timeout 30m

# The figures in docs/postgres.md.
bench-postgres: postgres
	go test -tags withtools ./pkg/internal/dev/cluster -run '^$$' -bench . -benchtime 1x -timeout 30m
