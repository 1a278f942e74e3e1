-- +goose Up
-- Every key starts with the tenant. '*' is what all tenants share, and ':' the agents that are in none.

CREATE TABLE memanto.entries (
    tenant     text COLLATE "C",
    agent      text COLLATE "C",
    seq        bigint,
    unfinished boolean NOT NULL,
    restored   boolean NOT NULL,
    hash       text    NOT NULL,
    header     text    NOT NULL,
    body       bytea   NOT NULL,
    PRIMARY KEY (tenant, agent, seq)
);
CREATE INDEX unfinished ON memanto.entries (agent, seq) WHERE unfinished;

-- Where each ledger ends, and how far each follower has come in it.
CREATE TABLE memanto.heads (tenant text COLLATE "C", agent text COLLATE "C", seq bigint NOT NULL, PRIMARY KEY (tenant, agent)) WITH (fillfactor = 70);
CREATE INDEX heads_by_name ON memanto.heads (agent);
CREATE TABLE memanto.progress (
    tenant text COLLATE "C", follower text COLLATE "C", agent text COLLATE "C", seq bigint NOT NULL, PRIMARY KEY (tenant, follower, agent)
);

CREATE TABLE memanto.vectors (
    tenant text COLLATE "C", agent text COLLATE "C", seq bigint, model text NOT NULL, data bytea NOT NULL, PRIMARY KEY (tenant, agent, seq)
);
CREATE TABLE memanto.files (tenant text COLLATE "C", file text COLLATE "C", part integer, data bytea NOT NULL, PRIMARY KEY (tenant, file, part));
CREATE TABLE memanto.receipts (tenant text COLLATE "C", id text COLLATE "C", data bytea NOT NULL, PRIMARY KEY (tenant, id));
CREATE INDEX receipts_by_time ON memanto.receipts (id);
CREATE TABLE memanto.notes (tenant text COLLATE "C", name text COLLATE "C", value text NOT NULL, PRIMARY KEY (tenant, name));

-- ANALYZE would copy values into pg_stats, where they would outlive an erasure.
ALTER TABLE memanto.entries ALTER body SET STATISTICS 0;
ALTER TABLE memanto.vectors ALTER data SET STATISTICS 0;
ALTER TABLE memanto.files ALTER data SET STATISTICS 0;
ALTER TABLE memanto.receipts ALTER data SET STATISTICS 0;

-- +goose StatementBegin
DO $$
DECLARE
    name text;
BEGIN
    -- One dead row is reason enough to vacuum a table that can hold text.
    FOREACH name IN ARRAY ARRAY['entries', 'vectors', 'files', 'receipts'] LOOP
        EXECUTE format('ALTER TABLE memanto.%I SET (
            autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0,
            toast.autovacuum_vacuum_threshold = 0, toast.autovacuum_vacuum_scale_factor = 0)', name);
    END LOOP;
    -- A transaction says whose it is. One that does not sees no row, even as the tables' owner.
    FOREACH name IN ARRAY ARRAY['entries', 'heads', 'progress', 'vectors', 'files', 'receipts', 'notes'] LOOP
        EXECUTE format('ALTER TABLE memanto.%I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format($policy$CREATE POLICY own_tenant ON memanto.%I USING (
            current_setting('memanto.tenant', true) IN (tenant, '*') OR tenant = '*' AND current_setting('memanto.tenant', true) <> ''
        )$policy$, name);
    END LOOP;
END
$$;
-- +goose StatementEnd
