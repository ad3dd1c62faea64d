name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # For the long runs, and because vulnerabilities are found in code that has not changed.
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # The latest patch of the release in go.mod, which has the standard library's security fixes.
  GO_VERSION: 1.26.x

jobs:
  test:
    name: make test, with Kafka in Docker
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ env.GO_VERSION }}
          cache-dependency-path: "**/go.sum"
      - name: Install what is missing, and run make test
        run: bash .ci/run
        env:
          KLINK_LAUNCHER: docker

  test-all:
    name: make test-all, with the long runs, Wine and both launchers
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ env.GO_VERSION }}
          cache-dependency-path: "**/go.sum"
      - name: Install what is missing, and run make test-all
        run: bash .ci/run test-all

  macos:
    name: Unit tests on macOS
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ env.GO_VERSION }}
          cache-dependency-path: "**/go.sum"
      - name: Put OpenSSL 3 before the system's LibreSSL
        run: |
          brew install openssl@3
          echo "$(brew --prefix openssl@3)/bin" >>"$GITHUB_PATH"
      - run: make unit
      - run: go run ./cmd/klink demo

  windows:
    name: Short tests on Windows
    runs-on: windows-2025
    timeout-minutes: 20
    steps:
      - name: Keep the line ends that tests compare
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ env.GO_VERSION }}
          cache-dependency-path: "**/go.sum"
      - run: go run ./cmd/klink demo
      - run: go test -short ./...
        env:
          CI: "false" # Tests that need Unix tools may be skipped here.

  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ env.GO_VERSION }}
          check-latest: true
          # This job ends first, and would fill the cache key that it shares with the tests.
          cache: false
      - run: go install golang.org/x/vuln/cmd/govulncheck@latest
      - run: govulncheck ./...
