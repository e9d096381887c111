version: "2"

run:
  build-tags: [interop, soak, capture, bench, deploy, console, demo]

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
      # The table in docs/architecture.md. A file obeys every rule that matches it. A rule sees only
      # the nearest prefix of a list, so no entry may start with another.
      rules:
        remoting:
          files: ["${base-path}/remoting/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gantrymq/gantry/remoting
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: remoting stands on nothing else}
        fsm:
          files: ["${base-path}/fsm/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: the state machine stands on nothing of ours}
            - {pkg: net, desc: the state machine has no network}
            - {pkg: time, desc: the state machine has no clock}
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gantrymq/gantry/remoting
            - github.com/gantrymq/gantry/fsm
            - github.com/gantrymq/gantry/cluster
            - github.com/gantrymq/gantry/internal/atomicfile
            - github.com/gantrymq/gantry/internal/sorted
            - github.com/gantrymq/gantry/internal/version
            - github.com/gantrymq/gantry/internal/wait
            - github.com/gantrymq/gantry/internal/words
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: cluster declares the other interfaces that it needs}
        raft-patches:
          files: ["${base-path}/cluster/{raftlog,raftnet,raftsnap,remedy}/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/cluster$, desc: the node stands on the patches}
        admin:
          files: ["${base-path}/admin/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gantrymq/gantry/remoting
            - github.com/gantrymq/gantry/fsm
            - github.com/gantrymq/gantry/cluster
            - github.com/gantrymq/gantry/admin
            - github.com/gantrymq/gantry/internal/atomicfile
            - github.com/gantrymq/gantry/internal/sorted
            - github.com/gantrymq/gantry/internal/version
            - github.com/gantrymq/gantry/internal/wait
            - github.com/gantrymq/gantry/internal/words
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: admin knows the rest only as Brokers}
        below-admin:
          files: ["${base-path}/admin/*/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/admin$, desc: admin stands on this package}
        helpers:
          files: ["${base-path}/internal/**", "!${base-path}/internal/{security,rocketmq,attach,serve,files,web,node,ctl}/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/, desc: a helper imports nothing of ours; give a new floor a rule here}
        security:
          files: ["${base-path}/internal/security/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/rocketmq, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/files, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below security}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below security}
        rocketmq:
          files: ["${base-path}/internal/rocketmq/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: not below rocketmq}
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below rocketmq}
            - {pkg: github.com/gantrymq/gantry/internal/files, desc: not below rocketmq}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below rocketmq}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below rocketmq}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below rocketmq}
        attach:
          files: ["${base-path}/internal/attach/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below attach}
            - {pkg: github.com/gantrymq/gantry/internal/files, desc: not below attach}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below attach}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below attach}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below attach}
        serve:
          files: ["${base-path}/internal/serve/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/files, desc: not below serve}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below serve}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below serve}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below serve}
        files:
          files: ["${base-path}/internal/files/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/security, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/rocketmq, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below files}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below files}
        web:
          files: ["${base-path}/internal/web/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/rocketmq, desc: not below web}
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: not below web}
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below web}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below web}
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: not below web}
        node:
          files: ["${base-path}/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/ctl, desc: a node does not need gantryctl}
        ctl:
          files: ["${base-path}/internal/ctl/**", "!$test"]
          deny:
            - {pkg: github.com/gantrymq/gantry/internal/rocketmq, desc: not below ctl}
            - {pkg: github.com/gantrymq/gantry/internal/attach, desc: not below ctl}
            - {pkg: github.com/gantrymq/gantry/internal/serve, desc: not below ctl}
            - {pkg: github.com/gantrymq/gantry/internal/web, desc: not below ctl}
            - {pkg: github.com/gantrymq/gantry/internal/node, desc: not below ctl}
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
