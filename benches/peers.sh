#!/usr/bin/env bash
# Installs the programs that the benchmark compares with into target/peers. With arguments, only those steps.
set -euo pipefail
cd "$(dirname "$0")"

peers=$(dirname "$PWD")/target/peers
mkdir -p "$peers"

step_programs() {
  [[ -x $peers/conda/bin/oras ]] ||
    micromamba create --quiet --yes --prefix "$peers/conda" --channel conda-forge aichat=0.30.0 oras ripgrep time
  [[ -x $peers/python/bin/pip ]] || python3 -m venv "$peers/python"
  "$peers/python/bin/pip" install --quiet act-cli==0.14.6 componentize-py==0.26.0 llm==0.36
  npm install --prefix "$peers" --loglevel error --no-audit --no-fund --save-exact \
    @earendil-works/pi-coding-agent@1.12.0 @playwright/mcp@0.0.88 agent-browser@0.45.0
  # Linked one by one, so that nothing else of these environments gets onto the PATH.
  mkdir -p "$peers/bin"
  ln -sf "$peers"/{conda/bin/{aichat,oras,rg,time},python/bin/{act,componentize-py,llm}} \
    "$peers"/node_modules/.bin/{agent-browser,pi,playwright-mcp} "$peers/bin"
}

# ACT's SDK leaves its WIT to the guest, and it ships in the crate act-runtime.
step_wit() {
  cargo info --quiet act-runtime@0.14.6 >/dev/null
  local crates=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/act-runtime-0.14.6)
  mkdir -p act/wit/deps
  cp -R "${crates[0]}"/wit/deps/act-{core,tools}-* act/wit/deps
}

step_builds() {
  rustup target add wasm32-wasip2
  export CARGO_TARGET_DIR=$peers/build
  cargo build --quiet --locked --release --manifest-path act/Cargo.toml --target wasm32-wasip2
  cargo build --quiet --locked --release --manifest-path native/Cargo.toml
  cp "$CARGO_TARGET_DIR"/wasm32-wasip2/release/words.wasm "$peers/act.wasm"
  cp "$CARGO_TARGET_DIR"/release/search_models "$peers"
}

# Our own 0.1.0 release, the baseline of the `bytes` row.
step_baseline() {
  [[ ! -x $peers/baseline/llx ]] || return 0
  mkdir -p "$peers/baseline/source"
  git -C .. archive 98977ae | tar -x -C "$peers/baseline/source"
  cargo build --quiet --locked --manifest-path "$peers/baseline/source/Cargo.toml" --target-dir "$peers/build"
  cp "$peers"/build/debug/{ask-openrouter,llx} "$peers/baseline"
}

(($#)) || set -- programs wit builds baseline
for step in "$@"; do
  "step_$step"
done
