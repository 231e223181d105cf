//! The source tree: its layers, and the components that are committed in it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::Regex;
use sha2::{Digest, Sha256};

fn collect_sources(path: &Path, paths: &mut Vec<PathBuf>) {
    let name = path.file_name().unwrap().to_str().unwrap();
    if path.is_dir() && !["target", "dist", "examples", "templates"].contains(&name) {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| collect_sources(&entry.unwrap().path(), paths));
    } else if [".rs", ".js", ".toml", ".lock", ".wit", ".sh"]
        .iter()
        .any(|extension| name.ends_with(extension))
    {
        paths.push(path.into());
    }
}

#[test]
fn components_match_current_sources() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Vec::new();
    collect_sources(&root.join("plugins"), &mut files);
    collect_sources(&root.join("wit"), &mut files);
    files.sort();

    let mut hash = Sha256::new();
    for file in files {
        hash.update(file.strip_prefix(root).unwrap().to_str().unwrap());
        hash.update(Sha256::digest(fs::read(&file).unwrap()));
    }
    let (digest, file) =
        (hex::encode(hash.finalize()) + "\n", root.join("plugins/dist/sources.sha256"));
    if env::var_os("BLESS").is_some() {
        fs::write(&file, &digest).unwrap();
    }
    assert_eq!(fs::read_to_string(file).unwrap(), digest, "run `just plugins`");
}

#[test]
fn modules_import_only_lower_layers() {
    let host = Path::new(env!("CARGO_MANIFEST_DIR")).join("host");
    let root = fs::read_to_string(host.join("lib.rs")).unwrap();
    let declared = root.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    let modules = Vec::from_iter(declared);
    assert_eq!(modules[0], "cli");
    for (index, module) in modules.iter().enumerate().skip(1) {
        let higher_layers = modules[..index].join("|");
        let upward_import =
            Regex::new(&format!(r"crate::(\{{[^}}]*\b)?({higher_layers})\b")).unwrap();
        let (directory, mut files) = (host.join(module), Vec::new());
        collect_sources(
            &if directory.is_dir() { directory } else { directory.with_extension("rs") },
            &mut files,
        );
        for file in files {
            let source = fs::read_to_string(&file).unwrap();
            assert_eq!(upward_import.find(&source), None, "{}", file.display());
        }
    }
}
