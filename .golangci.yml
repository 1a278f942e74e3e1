version: "2"
run:
  timeout: 10m
  allow-parallel-runners: true
  build-tags: [interactive, judge, live, mariadb, release, withtools]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    # The layers of docs/architecture.md: each "below" rule keeps one layer from being imported by any layer under it.
    depguard:
      rules:
        below-dev:
          files: ["**/pkg/internal/{app,api,importer,provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/dev}]
        below-app:
          files: ["**/pkg/internal/{api,importer,provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/app}]
        below-api:
          files: ["**/pkg/internal/{importer,provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/api$}, {pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/api/}]
        below-importer:
          files: ["**/pkg/internal/{provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/importer}]
        below-provider:
          files: ["**/pkg/internal/{operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/provider}]
        below-operator:
          files: ["**/pkg/internal/{service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/operator}]
        below-service:
          files: ["**/pkg/internal/{repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/service}]
        below-repository:
          files: ["**/pkg/internal/{indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/repository}]
        below-indexer:
          files: ["**/pkg/internal/{worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer}]
        below-worker:
          files: ["**/pkg/internal/{search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/worker}]
        below-search:
          files: ["**/pkg/internal/{evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/search}]
        below-evidence:
          files: ["**/pkg/internal/{memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence}]
        below-view:
          files: ["**/pkg/internal/{auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!**/pkg/internal/memory/view/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view}]
        below-auth:
          files: ["**/pkg/internal/{input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!**/pkg/internal/memory/view/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/auth}]
        below-input:
          files: ["**/pkg/internal/{memory,apierror,indexfile,ledger,retry,fairshare}/**", "!**/pkg/internal/memory/view/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/input}]
        below-memory:
          files: ["**/pkg/internal/{apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/memory}]
        below-apierror:
          files: ["**/pkg/internal/{indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror}]
        below-indexfile:
          files: ["**/pkg/internal/{ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile}]
        below-ledger:
          files: ["**/pkg/internal/{retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger}]
        below-retry:
          files: ["**/pkg/internal/fairshare/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/retry}]
        stores-only-in-app:
          files: ["**/pkg/internal/{api,importer,provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite}, {pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres}, {pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo}]
        mcp-only-in-api:
          files: ["**/pkg/internal/{importer,provider,operator,service,repository,indexer,worker,search,evidence,memory/view,auth,input,memory,apierror,indexfile,ledger,retry,fairshare}/**", "!$test"]
          deny: [{pkg: github.com/mark3labs/mcp-go}]
        no-io-in-rules:
          files: ["**/pkg/internal/{importer,operator,service,repository,indexer,worker,search,evidence,memory}/**", "!**/importer/parse/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/provider}, {pkg: github.com/aws}, {pkg: database/sql}]
        no-dev-in-entry-points:
          files: ["**/pkg/{cli,function,memanto}/**", "!$test"]
          deny: [{pkg: github.com/memanto-mcp/memanto-mcp/pkg/internal/dev}]
        one-json-library:
          files: ["$all", "!$test", "!**/pkg/internal/dev/**"]
          deny:
            - pkg: encoding/json$
              desc: use github.com/go-json-experiment/json, or its v1 where another library's types expect the old rules
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv)$
          msg: the environment is read in app/config alone
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [misspell] # words of other languages
        path: pkg/internal/search/(analysis/(functionwords|units)|names/vocabulary)\.go
      - linters: [forbidigo]
        path: (_test\.go|pkg/internal/app/config/|pkg/internal/dev/)
formatters:
  enable: [gofmt]
