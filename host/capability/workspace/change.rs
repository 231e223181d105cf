//! Writes, moves and deletes files. Each change is checked, approved, journaled, then committed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding_rs::Encoding;
use similar::TextDiff;

use super::atomic::LockedPath;
use super::attributes::{self, Attributes};
use super::encoding::{self, Format};
use super::error::Error;
use super::read_log::{InstanceReads, Precondition, Version};
use super::root::{self, Root};
use super::tokens::Tokens;
use super::undo::{Change, Journal};
use super::view::View;
use super::{Workspace, WritePolicy};
use crate::limits;

/// After this time, the diff is correct but no longer minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// A file as it was when its change was checked.
struct Target {
    path: PathBuf,
    /// `None` if it does not exist.
    contents: Option<Vec<u8>>,
    precondition: Precondition,
    encoding: Option<&'static Encoding>,
}

impl Workspace {
    pub async fn write_bytes(
        &self,
        path: &str,
        contents: &[u8],
        instance_reads: &InstanceReads,
    ) -> Result<(), Error> {
        let path = self.open_root_for_write()?.resolve_for_write(path)?;
        let target =
            self.load_target(path.clone(), instance_reads.get_precondition(&path), None)?;
        let old_contents = target.contents.as_deref().unwrap_or_default();
        let contents = View::from_bytes(old_contents, &self.config.redactor)?.unmask(contents)?;
        let version = self.write_target(target, &contents).await?;
        instance_reads.insert(path, Precondition::Version(version));
        Ok(())
    }

    /// Fails if the file exists.
    pub async fn create_file(&self, path: &str, contents: &[u8]) -> Result<(), Error> {
        let path = self.open_root_for_write()?.resolve_for_write(path)?;
        if self.open_root()?.exists(&path) {
            return Err(Error::AlreadyExists);
        }
        let target = self.load_target(path, Precondition::Absent, None)?;
        self.write_target(target, &View::default().unmask(contents)?).await.map(drop)
    }

    /// Keeps the byte order mark of an existing file.
    pub async fn write_text(
        &self,
        path: &str,
        text: &str,
        encoding: Option<&str>,
        precondition: Precondition,
    ) -> Result<(), Error> {
        let path = self.open_root_for_write()?.resolve_for_write(path)?;
        let target = self.load_target(path, precondition, encoding::parse_label(encoding)?)?;
        let contents = self.encode_text(&target, text)?;
        self.write_target(target, &contents).await.map(drop)
    }

    pub async fn delete_file(&self, path: &str, precondition: Precondition) -> Result<(), Error> {
        let root = self.open_root_for_write()?;
        let (path, contents) = self.load_existing_file(root, path)?;
        self.read_log.check(&path, Some(&contents), precondition)?;
        let question = format!("Delete {}?", path.display());
        let create_diff = || self.create_diff(&contents, b"", None);
        self.commit_if_approved(root, &[&path], question, create_diff, |journal| {
            let attributes = Attributes::read(&open_existing_file(root, &path)?)?;
            let change = Change::Delete { path: &path, contents: &contents, attributes };
            journal.record(root, change, || LockedPath::open(root, &path)?.remove(&contents))
        })
        .await?;
        self.read_log.remove(&path);
        Ok(())
    }

    /// Never replaces `destination`, so the file need not have been read.
    pub async fn move_file(&self, source: &str, destination: &str) -> Result<(), Error> {
        let root = self.open_root_for_write()?;
        let (source, contents) = self.load_existing_file(root, source)?;
        let to_destination_error = |error| Error::Destination(destination.into(), Box::new(error));
        let destination = root.resolve_for_write(destination).map_err(to_destination_error)?;
        if root.exists(&destination) {
            return Err(to_destination_error(Error::AlreadyExists));
        }
        let question = format!("Move {} to {}?", source.display(), destination.display());
        self.commit_if_approved(root, &[&source, &destination], question, String::new, |journal| {
            let change =
                Change::Move { source: &source, destination: &destination, contents: &contents };
            journal.record(root, change, || {
                LockedPath::open(root, &source)?.rename(root, &destination, &contents)
            })
        })
        .await?;
        self.read_log.record_move(&source, destination);
        Ok(())
    }

    fn open_root_for_write(&self) -> Result<&Root, Error> {
        match self.write_policy {
            WritePolicy::Never | WritePolicy::Refused => Err(Error::NotAllowed),
            WritePolicy::Allowed | WritePolicy::Ask(_) => self.open_root(),
        }
    }

    fn load_target(
        &self,
        path: PathBuf,
        precondition: Precondition,
        encoding: Option<&'static Encoding>,
    ) -> Result<Target, Error> {
        let contents = self.read_writable_file(self.open_root()?, &path)?;
        self.read_log.check(&path, contents.as_deref(), precondition)?;
        Ok(Target { path, contents, precondition, encoding })
    }

    fn load_existing_file(&self, root: &Root, path: &str) -> Result<(PathBuf, Vec<u8>), Error> {
        let path = root.resolve_for_removal(path)?;
        match self.read_writable_file(root, &path)? {
            Some(contents) => Ok((path, contents)),
            None => Err(root.create_not_found_error(&path)),
        }
    }

    /// A file that may not be read may not be changed either.
    fn read_writable_file(&self, root: &Root, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = root::open_file(&root.directory, path)? else { return Ok(None) };
        let contents = root::read_contents(&file)?;
        self.create_view(&contents, None)?;
        attributes::check_writable(&root.directory, path, &file)?;
        Ok(Some(contents))
    }

    /// Returns the view of the text, or of the bytes if the file is binary.
    fn create_view(
        &self,
        bytes: &[u8],
        encoding: Option<&'static Encoding>,
    ) -> Result<View, Error> {
        match encoding::decode(bytes, encoding) {
            Ok(decoded) => View::from_text(bytes, &decoded, &self.config.redactor),
            Err(_) => View::from_bytes(bytes, &self.config.redactor),
        }
    }

    fn encode_text(&self, target: &Target, text: &str) -> Result<Vec<u8>, Error> {
        let old_contents = target.contents.as_deref().unwrap_or_default();
        let decoded = encoding::decode(old_contents, target.encoding).ok();
        let decoded = decoded.filter(|_| !old_contents.is_empty());
        let is_edit = matches!(target.precondition, Precondition::Version(_));
        if let Some(decoded) = &decoded {
            let encoding_name = decoded.format.encoding.name();
            // A conversion must be explicit, and must not save the U+FFFD that a read showed.
            let is_conversion = !is_edit
                && (target.precondition == Precondition::Overwrite || target.encoding.is_some())
                && !text.contains(char::REPLACEMENT_CHARACTER);
            if decoded.is_malformed && !is_conversion {
                return Err(Error::Malformed(encoding_name));
            }
            if is_edit && !decoded.format.encode(&decoded.text).is_ok_and(|it| it == old_contents) {
                return Err(Error::LossyEncoding(encoding_name));
            }
        }
        let format = match decoded.map(|decoded| decoded.format) {
            Some(existing) if is_edit => existing,
            existing => Format::select(existing, target.encoding)?,
        };
        let text = self.create_view(old_contents, target.encoding)?.unmask(text.as_bytes())?;
        format.encode(str::from_utf8(&text).expect("tokens and masks are ASCII"))
    }

    /// Returns the new version.
    async fn write_target(&self, target: Target, contents: &[u8]) -> Result<Version, Error> {
        if contents.len() > limits::MAX_WORKSPACE_FILE_BYTES.0 {
            return Err(Error::TooLarge);
        }
        let (root, path) = (self.open_root()?, &target.path);
        let old_contents = target.contents.as_deref();
        if old_contents != Some(contents) {
            let verb = if old_contents.is_some() { "Change" } else { "Create" };
            let question = format!("{verb} {}?", path.display());
            let create_diff =
                || self.create_diff(old_contents.unwrap_or_default(), contents, target.encoding);
            self.commit_if_approved(root, &[path], question, create_diff, |journal| {
                journal.record(root, Change::Write { path, old_contents, contents }, || {
                    let path = LockedPath::open(root, path)?;
                    match old_contents {
                        Some(old_contents) => path.replace(old_contents, contents),
                        None => path.create(contents, None),
                    }
                })
            })
            .await?;
        }
        let version = self.read_log.compute_version(contents);
        match target.precondition {
            Precondition::Version(old) => self.read_log.record_edit(path, old, version),
            _ => self.read_log.record_write(target.path, version),
        }
        Ok(version)
    }

    /// `commit` is synchronous, so a timeout or Ctrl-C cannot cancel it halfway.
    async fn commit_if_approved(
        &self,
        root: &Root,
        paths: &[&PathBuf],
        question: String,
        create_diff: impl FnOnce() -> String,
        commit: impl FnOnce(&mut Journal) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut was_asked = false;
        if let WritePolicy::Ask(prompt) = &self.write_policy {
            let create_diff = || {
                was_asked = true;
                create_diff()
            };
            if !prompt.ask_to_change(question, create_diff, &self.is_task_approved).await {
                return Err(Error::Declined);
            }
        }
        let result =
            paths.iter().try_for_each(|path| root.check_unredirected(path)).and_then(|()| {
                match &mut *self.lock_journal() {
                    Some(journal) => commit(journal),
                    None => commit(&mut Journal::new(&self.config.directories, None)),
                }
            });
        match result {
            Err(Error::Changed) if was_asked => Err(Error::ChangedDuringPrompt),
            result => result,
        }
    }

    /// Returns a unified diff with masked tokens.
    fn create_diff(&self, old: &[u8], new: &[u8], encoding: Option<&'static Encoding>) -> String {
        let [old, new] = [old, new].map(|bytes| match encoding::decode(bytes, encoding) {
            Ok(decoded) => Tokens::mask(decoded.text.as_bytes()).0,
            Err(_) => format!("[binary, {} bytes]\n", bytes.len()).into(),
        });
        let [old, new] = [&old, &new].map(|text| String::from_utf8_lossy(text));
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&*old, &*new);
        diff.unified_diff().to_string()
    }
}

fn open_existing_file(root: &Root, path: &Path) -> Result<std::fs::File, Error> {
    root::open_file(&root.directory, path)?.ok_or(Error::Changed)
}
