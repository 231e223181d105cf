name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    # Debian, whose chromium package is the browser itself.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container: rust:1.100-trixie
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  # Apart from `.ci/run`, since a new advisory is no fault of the change at hand.
  advisories:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked cargo-audit
      - run: cargo audit
