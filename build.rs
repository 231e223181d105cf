//! Fails the build on a non-Unix target, where the host's security checks do not apply.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_none() {
        println!(
            "cargo::error=toolhost needs Unix, since its security checks rely on Unix paths, owners and \
             modes. On Windows, build it inside WSL."
        );
    }
}
