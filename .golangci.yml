version: "2"

run:
  build-tags: [interop, soak, capture, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: \.Skip(f|Now)?$
          pkg: ^testing$
          msg: no test is skipped; choose long ones with a flag or a build tag
      analyze-types: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point up the layers in docs/architecture.md, never down.
      rules:
        remoting-and-fsm:
          files: ["**/remoting/**", "**/fsm/**", "!$test"]
          deny:
            - pkg: github.com/gantrymq/gantry
              desc: the bottom layers import nothing of ours
        fsm:
          files: ["**/fsm/**"]
          deny:
            - pkg: net
              desc: the state machine has no network
        cluster:
          files: ["**/cluster/**", "!**/test/**", "!$test"]
          deny:
            - pkg: github.com/gantrymq/gantry/internal
              desc: cluster declares the interfaces it needs
            - pkg: github.com/gantrymq/gantry/admin
              desc: admin stands on cluster
        below-admin:
          files: ["**/internal/peer/**", "**/internal/channels/**", "**/internal/body/**", "**/internal/broker/**", "**/internal/attach/**", "**/internal/relay/**", "**/internal/auth/**", "**/internal/certs/**"]
          deny:
            - pkg: github.com/gantrymq/gantry/admin
              desc: admin stands on this package
        raft:
          files: ["$all", "!**/cluster/**"]
          deny:
            - pkg: github.com/hashicorp/raft
              desc: only cluster holds Raft
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gantrymq/gantry]
