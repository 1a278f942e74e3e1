# Two servers and PostgreSQL behind TLS, on one machine. See docs/postgres.md.
# It passes `docker compose config`, and has never been run.
name: memanto

services:
  proxy:
    image: caddy:2
    ports: ["80:80", "443:443"]
    configs:
      - source: caddyfile
        target: /etc/caddy/Caddyfile
    volumes: ["certificates:/data"]
    restart: unless-stopped

  memanto:
    image: memanto-mcp:0.3.0
    pull_policy: never
    deploy:
      replicas: 2
    environment:
      MEMANTO_DB: postgres://memanto@database/memanto?sslmode=disable
      PGPASSWORD: ${DB_PASSWORD:?give the role a password}
      MEMANTO_SIGNING_KEY_FILE: /run/secrets/signing_key
    secrets: [signing_key]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 40s
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${DB_ADMIN_PASSWORD:?give the superuser a password}
      DB_PASSWORD: ${DB_PASSWORD:?give the role a password}
    configs:
      - source: role
        target: /docker-entrypoint-initdb.d/role.sql
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
    restart: unless-stopped

configs:
  caddyfile:
    content: |
      ${DOMAIN:?give the name that points to this machine}
      reverse_proxy {
        dynamic a memanto 8787
        lb_try_duration 5s
      }
  role:
    content: |
      \getenv password DB_PASSWORD
      CREATE ROLE memanto LOGIN PASSWORD :'password';
      CREATE DATABASE memanto OWNER memanto;

secrets:
  signing_key:
    file: ./checkpoint.key # which the user 65532 must be able to read

volumes:
  certificates:
  database:
