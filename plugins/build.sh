#!/usr/bin/env bash
# Builds the built-ins into plugins/dist and the test plugins into tests/fixtures.
# The same sources and compilers give the same bytes, wherever the checkout is.
set -euo pipefail
cd "$(dirname "$0")"

flags=(
  -Ctarget-feature=+simd128
  "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo"
  "--remap-path-prefix=$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$(rustc -vV | sed -n 's/^commit-hash: //p')"
)
cargo fetch --locked --quiet
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=("--remap-path-prefix=$registry=crates")
done

CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
  cargo build --locked --release --target wasm32-wasip2 --target-dir target

built=target/wasm32-wasip2/release
install -m 644 $built/{browser,calculator,files,get_model,script,search_models}.wasm dist/
install -m 644 $built/{notes,plain,probe,swap}.wasm ../tests/fixtures/
