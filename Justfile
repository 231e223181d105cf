# List the recipes
default:
    @just --list

# Format the host and the guests
fmt:
    cargo fmt
    cd plugins && cargo fmt

# Check formatting and lints, with warnings denied
lint:
    .ci/run lint scripts

# Run the tests that need only Rust
test:
    cargo test

# Rebuild the built-ins and test plugins, with their manifests and source stamp
plugins:
    plugins/build.sh
    BLESS=1 cargo test --lib stored_manifest
    BLESS=1 cargo test --test all dist::

# Regenerate schemas/ from the Rust types, and pack the project templates
schemas:
    BLESS=1 cargo test --lib published_schema
    BLESS=1 cargo test --lib embedded_templates

# Install the peers, and time both commands beside them
bench *rows:
    benches/peers.sh
    PATH="$PWD/target/peers/bin:$PATH" cargo bench --bench speed -- {{ rows }}

# Run small tasks against the model that the environment names
eval *filters:
    cargo bench --bench eval -- {{ filters }}

# Everything that gates a change
ci:
    .ci/run
