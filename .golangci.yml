version: "2"

run:
  build-tags: [interop, soak, capture, bench, deploy]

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
      # The table in docs/architecture.md. A file obeys every rule that matches it. A new package
      # counts as one of the jobs below admin until it is named here. A rule sees only the nearest
      # prefix of a list, so no entry may start with another.
      rules:
        bottom:
          files: ["${base-path}/{remoting,fsm}/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: the bottom row imports nothing of ours}
        fsm:
          files: ["${base-path}/fsm/**", "!$test"]
          deny:
            - {pkg: net, desc: the state machine has no network}
            - {pkg: time, desc: the state machine has no clock}
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gantrymq/gantry/remoting
            - github.com/gantrymq/gantry/fsm
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: cluster stands on the bottom row and declares the other interfaces it needs}
        jobs:
          files:
            - $all
            - "!$test"
            - "!${base-path}/{admin,cmd,test}/**"
            - "!${base-path}/internal/{broker,lineage,attach,relay,httpapi,metrics,console,node,ctl,localcluster}/**"
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/broker$, desc: the packages for real brokers stand on this one}
            - {pkg: github.com/gantrymq/gantry/internal/lineage, desc: the packages for real brokers stand on this one}
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: the packages for real brokers stand on this one}
            - {pkg: github.com/gantrymq/gantry/internal/relay, desc: the packages for real brokers stand on this one}
        below-admin:
          files:
            - $all
            - "!$test"
            - "!${base-path}/{admin,cmd,test}/**"
            - "!${base-path}/internal/{httpapi,metrics,console,node,ctl,localcluster}/**"
          deny:
            - {pkg: github.com/gantrymq/gantry/admin, desc: admin stands on this package}
        below-the-top:
          files:
            - $all
            - "!$test"
            - "!${base-path}/{cmd,test}/**"
            - "!${base-path}/internal/{httpapi,metrics,console,node,ctl,localcluster}/**"
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/httpapi, desc: that package is in the row beyond admin}
            - {pkg: github.com/gantrymq/gantry/internal/metrics, desc: that package is in the row beyond admin}
            - {pkg: github.com/gantrymq/gantry/internal/console, desc: that package is in the row beyond admin}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: that package is in the row beyond admin}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: that package is in the row beyond admin}
            - {pkg: github.com/gantrymq/gantry/internal/localcluster, desc: that package is in the row beyond admin}
        shipped:
          files: [$all, "!$test", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/gantrymq/gantry/cmd/, desc: nothing stands on a program}
            - {pkg: github.com/gantrymq/gantry/test/, desc: no test scaffolding is shipped}
        raft:
          files: [$all, "!${base-path}/cluster/**"]
          deny:
            - {pkg: github.com/hashicorp/raft, desc: only cluster holds Raft}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gantrymq/gantry]
