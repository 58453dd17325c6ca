version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gosec:
      excludes:
        - G104 # errcheck's job
        - G204 # the demo and the tests start servers and workers
        - G304 # the command line names the files to read
        - G404 # jitter and test data need no secure randomness
    depguard:
      rules:
        standalone:
          files: ["**/delayqueue/*.go", "**/locking/**/*.go", "**/locking/*.go", "**/orders/*.go", "**/otel/*.go", "!$test"]
          deny:
            - { pkg: github.com/lapse/lapse, desc: this package imports nothing of ours }
            - { pkg: github.com/jackc/pgx, desc: its users should not have to build pgx }
            - { pkg: github.com/ThreeDotsLabs, desc: its users should not have to build Watermill }
        store:
          files: ["**/orders/postgres/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/lapse/lapse/orders$]
          deny: [{ pkg: github.com/lapse/lapse, desc: the store imports only orders }]
        producer:
          files: ["**/producer/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/lapse/lapse/orders$, github.com/lapse/lapse/internal/stream$]
          deny: [{ pkg: github.com/lapse/lapse, desc: the producer imports only orders and internal/stream }]
        consumer:
          files: ["**/consumer/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/lapse/lapse/orders$
            - github.com/lapse/lapse/delayqueue$
            - github.com/lapse/lapse/locking$
            - github.com/lapse/lapse/internal/stream$
          deny: [{ pkg: github.com/lapse/lapse, desc: the consumer declares the Store that it needs }]
        examples:
          files: ["**/examples/**/*.go", "!$test"]
          deny: [{ pkg: github.com/lapse/lapse/internal, desc: examples use the public API only }]
        libraries:
          files: ["**/consumer/*.go", "**/producer/*.go", "**/orders/postgres/*.go", "**/delayqueue/*.go", "**/locking/*.go", "!$test"]
          deny: [{ pkg: go.opentelemetry.io/otel/sdk, desc: libraries use only the OpenTelemetry API }]
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: _test\.go, linters: [gosec, unparam] }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lapse/lapse]
