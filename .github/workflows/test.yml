name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian packages every server, client and browser that scripts/test installs.
    container:
      image: rust:1.100-bookworm
      # To reap the servers that the tests kill.
      options: --init
    env:
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v7
        with:
          # `cargo install --git` clones this checkout, so it gets a whole one.
          fetch-depth: 0
          persist-credentials: false
      - name: Own the checkout, or git refuses it
        run: chown --recursive root .
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          cache: npm
          cache-dependency-path: end2end/package-lock.json
      - uses: actions/cache@v6
        with:
          path: |
            /usr/local/cargo/registry
            target
          key: rust-1.100-${{ runner.arch }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: rust-1.100-${{ runner.arch }}-
      - run: scripts/test
