name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  linux:
    # The oldest image, so that the binaries run on the most systems.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal
      - run: cargo +1.100 build --release --locked
      - name: Pack and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          archive="toolhost-$GITHUB_REF_NAME-x86_64-linux.tar.gz"
          tar czf "$archive" LICENSE README.md docs -C target/release ask-openrouter llx
          sha256sum "$archive" > "$archive.sha256"
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md "$archive" "$archive.sha256"
