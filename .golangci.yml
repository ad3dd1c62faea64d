version: "2"

run:
  # Two modules may be linted at once, from two terminals.
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
  settings:
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      enable-all: true
      disable:
        # Several checks of one error read better when all of them report.
        - require-error
  exclusions:
    rules:
      # Code that needs the result of Close checks it; elsewhere nothing can be done about it.
      - linters: [errcheck]
        text: 'Error return value of `.*\.Close` is not checked'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/klink/klink

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
