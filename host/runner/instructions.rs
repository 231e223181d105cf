//! Reads the `AGENTS.md` files that apply to a workspace.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::capability::{Tokens, contains_private_key};
use crate::limits::{ByteSize, MAX_INSTRUCTIONS_BYTES};
use crate::{input, store};

const FILE_NAME: &str = "AGENTS.md";

/// The files may be untrusted, so one that cannot be used is skipped and never fails the task.
#[derive(Default)]
pub struct ProjectInstructions {
    /// A paragraph of the system prompt for each file, outermost first.
    pub paragraphs: Vec<String>,
    pub skipped: Vec<store::Error>,
}

impl ProjectInstructions {
    /// Reads the files from `workspace` up to the root of its Git repository. The nearest file has
    /// the first claim on [`MAX_INSTRUCTIONS_BYTES`].
    pub fn load(workspace: &Path) -> Self {
        let Ok(workspace) = workspace.canonicalize() else { return Self::default() };
        let root = workspace.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&workspace);
        let (mut instructions, mut remaining_size) = (Self::default(), MAX_INSTRUCTIONS_BYTES.0);
        let directories = workspace.ancestors().take_while(|it| it.starts_with(root));
        for (depth, directory) in directories.enumerate() {
            let path = directory.join(FILE_NAME);
            match read_file(&path, root, ByteSize(remaining_size)) {
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => {
                    remaining_size = remaining_size.saturating_sub(text.len());
                    let name = "../".repeat(depth) + FILE_NAME;
                    let paragraph =
                        format!("The project's instructions, from {name}:\n{}", text.trim());
                    instructions.paragraphs.insert(0, paragraph);
                }
                Err(error) if store::is_not_found(&error) => {}
                Err(error) => instructions.skipped.push(store::Error::Read(path, error)),
            }
        }
        instructions
    }
}

fn read_file(path: &Path, root: &Path, limit: ByteSize) -> io::Result<String> {
    // A symlink to `CLAUDE.md` is common. One to `~/.ssh/id_rsa` or `.env` would leak that file.
    let target: PathBuf = path.canonicalize()?;
    if !target.starts_with(root) || target.extension() != Some("md".as_ref()) {
        return Err(io::Error::other("it is a symlink, and not to a .md file in the repository"));
    }
    // Opening a named pipe would otherwise block.
    let file =
        File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(target)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let text = input::read_text(file, limit)?;
    if contains_private_key(text.as_bytes()) {
        return Err(io::Error::other("it contains a private key"));
    }
    Ok(input::decode(&Tokens::mask(text.as_bytes()).0))
}
