//! Recognizes files that consist of credentials, by their path or contents.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem;

const DIRECTORIES: [&str; 8] = [
    ".aws",
    ".azure",
    ".bash_sessions",
    ".gnupg",
    ".kube",
    ".password-store",
    ".ssh",
    ".zsh_sessions",
];
/// Paths whose last component alone is too common.
const NESTED_PATHS: [&str; 13] = [
    "/.cargo/credentials",
    "/.config/hub/",
    "/.docker/config.json",
    "/.docker/contexts/",
    "/.docker/machine/",
    "/.gem/credentials",
    "/.m2/settings",
    "/nushell/history",
    "/.config/gcloud/",
    "/.config/gh/",
    "/.config/github-copilot/",
    "/share/atuin/",
    "/share/keyrings/",
];
const NAMES: [&str; 38] = [
    ".dockerconfigjson",
    ".pg_service.conf",
    ".yarnrc.yml",
    "auth.json",
    ".authinfo",
    ".boto",
    ".dockercfg",
    ".git-credentials",
    ".histfile",
    ".history",
    ".htpasswd",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".rhistory",
    ".s3cfg",
    ".terraformrc",
    ".vault-token",
    ".viminfo",
    ".zhistory",
    "_netrc",
    "consolehost_history.txt",
    "credentials.tfrc.json",
    "fish_history",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "id_rsa",
    "kubeconfig",
    "local.settings.json",
    "rclone.conf",
    ".credentials",
    ".secrets",
    ".vault_pass",
];
const EXTENSIONS: [&str; 12] = [
    ".env",
    ".jks",
    ".kdbx",
    ".key",
    ".keystore",
    ".kubeconfig",
    ".p12",
    ".pfx",
    ".ppk",
    ".tfstate",
    ".tfvars",
    ".tfvars.json",
];
/// With one of [`DATA_EXTENSIONS`]. `credentials.rs` and `secrets.md` are readable.
const DATA_STEMS: [&str; 3] = ["client_secret", "credentials", "secrets"];
const DATA_EXTENSIONS: [&str; 7] = ["csv", "ini", "json", "properties", "toml", "yaml", "yml"];
/// With any suffix that names an environment, as in `.env.production`.
const DOTENV_NAMES: [&str; 4] = [".env", ".envrc", ".flaskenv", ".dev.vars"];
const TEMPLATE_EXTENSIONS: [&str; 4] = [".dist", ".example", ".sample", ".template"];
/// What editors, merge tools and people append to the name of a copy.
const BACKUP_WORDS: [&str; 13] = [
    "backup", "bak", "bk", "bkp", "copy", "old", "orig", "rej", "save", "swn", "swo", "swp", "tmp",
];
const BACKUP_SEPARATORS: [char; 8] = ['.', '-', '_', ' ', '~', '#', '(', ')'];

/// Ignores case, as some file systems do.
pub fn is_credential_path(path: &Path) -> bool {
    let lowercase = format!("/{}/", path.to_string_lossy().to_ascii_lowercase());
    let name = lowercase.rsplit('/').nth(1).unwrap_or_default();
    let is_credential = |name: &str| {
        // A remote's URL in Git's configuration may contain a password.
        is_credential_name(name)
            || (matches!(name, "config" | "config.worktree") && is_in_git_directory(path))
    };
    let has_nested_path =
        |(index, _)| NESTED_PATHS.iter().any(|nested| lowercase[index..].starts_with(nested));
    lowercase.split('/').any(|component| DIRECTORIES.contains(&component))
        || lowercase.match_indices('/').any(has_nested_path)
        || list_original_names(name).any(is_credential)
}

pub fn is_in_git_directory(path: &Path) -> bool {
    path.iter().any(|component| component.eq_ignore_ascii_case(".git"))
}

/// Returns true for a PEM or PGP private key, also inside a JSON string.
pub fn contains_private_key(contents: &[u8]) -> bool {
    static LABEL: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new("PRIVATE KEY"));
    LABEL.find_iter(contents).any(|start| {
        let rest = &contents[start + LABEL.needle().len()..];
        let Some(body) = rest.strip_prefix(b" BLOCK").unwrap_or(rest).strip_prefix(b"-----") else {
            return false;
        };
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
        body[..body.len().min(300)].split(|byte| !is_base64(byte)).any(|run| run.len() >= 60)
    })
}

fn is_credential_name(name: &str) -> bool {
    let ends_with_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    let is_dotenv = (DOTENV_NAMES.iter().filter_map(|prefix| name.strip_prefix(prefix)))
        .any(|suffix| suffix.is_empty() || suffix.starts_with(BACKUP_SEPARATORS));
    let is_data = name.rsplit_once('.').is_some_and(|(stem, extension)| {
        DATA_EXTENSIONS.contains(&extension)
            && strip_backup_suffixes(stem).split('.').any(|word| DATA_STEMS.contains(&word))
            && !TEMPLATE_EXTENSIONS.iter().any(|template| stem.ends_with(template))
    });
    NAMES.contains(&name)
        || ends_with_any(&EXTENSIONS)
        || is_data
        || (is_dotenv && !ends_with_any(&TEMPLATE_EXTENSIONS))
        || (name.starts_with('.') && name.contains("_history"))
}

/// Returns `name`, and the names of which it may be a backup, autosave or swap file.
fn list_original_names(name: &str) -> impl Iterator<Item = &str> {
    let name = name.trim_start_matches(".#").trim_start_matches('#');
    let original = strip_backup_suffixes(name.trim_end_matches(".un~"));
    // Vim adds a leading dot.
    let candidates = [original, original.trim_start_matches('.')];
    std::iter::once(name).chain(candidates.into_iter().filter(move |it| it.len() < name.len()))
}

/// Strips words such as `.bak`, numbers and dates.
fn strip_backup_suffixes(name: &str) -> &str {
    let mut name = name.trim_end_matches(BACKUP_SEPARATORS);
    while let Some((stem, suffix)) = name.rsplit_once(BACKUP_SEPARATORS)
        && let word = suffix.trim_end_matches(|c: char| c.is_ascii_digit())
        && (word.is_empty() || BACKUP_WORDS.contains(&word))
    {
        name = stem.trim_end_matches(BACKUP_SEPARATORS);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_credential_paths_from_similar_ones() {
        for (credential, readable) in [
            (".env", ".env.example"),
            ("app/.ENV.local", "app/.environment.md"),
            ("prod.env", "env"),
            ("keys/id_ed25519", "keys/id_ed25519.pub"),
            ("tls.key", "keyboard.rs"),
            (".ssh/config", "ssh/config"),
            (".git/config", ".git/HEAD"),
            ("prod.auto.tfvars.json", "terraform.tfvars.example"),
            (".dev.vars.staging", ".dev.vars.example"),
            ("credentials (1).json", "credentials.rs"),
            ("config/secrets.yml", "docs/secrets.md"),
            (".psql_history", "order_history"),
            (".config/gh/hosts.yml", "gh/hosts.yml"),
            ("secrets.prod.yaml", "secrets.example.yaml"),
            (".docker/config.json", ".docker/Dockerfile"),
            (".zsh_history_bad", ".envrc.example"),
            ("#.env#", "#notes.txt#"),
            (".credentials.json.swp", ".main.rs.swp"),
            (".netrc.~2~", "netrc.c"),
            (".npmrc.un~", "a.un~"),
            ("id_rsa.bak2", "id_rsa.pub.bak"),
            (".bash_history-01234.tmp", "history.tmp"),
            ("terraform.tfstate.1700000000.backup", "2024"),
            (".pgpass.2026-01-31", "notes.2026-01-31"),
        ] {
            assert!(is_credential_path(credential.as_ref()), "{credential}");
            assert!(!is_credential_path(readable.as_ref()), "{readable}");
        }
    }

    #[test]
    fn distinguishes_private_key_from_its_header() {
        let header = "-----BEGIN RSA PRIVATE KEY-----";
        let json = format!(r#"{{"key": "{header}\n{}"}}"#, "A".repeat(64));
        let code = format!("if text.starts_with({header:?}) {{ parse(text) }}");
        assert!(contains_private_key(json.as_bytes()));
        assert!(!contains_private_key(code.as_bytes()));
    }
}
