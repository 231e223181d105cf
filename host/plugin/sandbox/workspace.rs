//! Implements the `workspace` interface with the capability layer.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::toolhost::plugin::workspace::{
    self as wit, Entry, ErrorKind, Host, HostWalk, Kind, Text, WalkEntry, WalkKind,
};
use super::store_state::StoreState;
use crate::capability::workspace::{EntryKind, Error, Precondition, Walk, Workspace};
use crate::capability::{Denial, Grant};

const MAX_OPEN_WALK_COUNT: usize = 4;

type GuestResult<T> = Result<T, wit::Error>;

/// Runs `$operation` on the granted workspace, and reports the access.
macro_rules! access {
    ($state:ident, $verb:literal, $path:ident, |$workspace:ident| $operation:expr) => {
        match $state.get_workspace() {
            Ok($workspace) => {
                let result = $operation;
                $state.report_access($verb, &$path, result)
            }
            Err(error) => Err(error),
        }
    };
}

impl Host for StoreState {
    fn list_folder(&mut self, path: String) -> Result<Result<Vec<Entry>, String>> {
        let to_entry = |(name, file_type): (String, cap_std::fs::FileType)| {
            let kinds = [
                (file_type.is_file(), Kind::File),
                (file_type.is_dir(), Kind::Folder),
                (file_type.is_symlink(), Kind::Link),
            ];
            Some(Entry { name, kind: kinds.into_iter().find(|(matches, _)| *matches)?.1 })
        };
        let entries = access!(self, "list", path, |workspace| workspace.list_directory(&path));
        Ok(entries.map(|it| it.into_iter().filter_map(to_entry).collect()).map_err(|it| it.message))
    }

    fn read(&mut self, path: String) -> Result<Result<Option<Vec<u8>>, String>> {
        let reads = &self.workspace_reads;
        let contents = access!(self, "read", path, |workspace| workspace.read_bytes(&path, reads));
        Ok(contents.map_err(|error| error.message))
    }

    async fn write(&mut self, path: String, contents: Vec<u8>) -> Result<Result<(), String>> {
        let reads = &self.workspace_reads;
        let result = access!(self, "write", path, |workspace| {
            workspace.write_bytes(&path, &contents, reads).await
        });
        Ok(result.map_err(|error| error.message))
    }

    async fn create(&mut self, path: String, contents: Vec<u8>) -> Result<GuestResult<()>> {
        Ok(access!(self, "create", path, |workspace| {
            workspace.create_file(&path, &contents).await
        }))
    }

    fn read_exact(&mut self, path: String) -> Result<GuestResult<Vec<u8>>> {
        Ok(access!(self, "read", path, |workspace| workspace.read_exact_bytes(&path)))
    }

    fn read_text(&mut self, path: String, encoding: Option<String>) -> Result<GuestResult<Text>> {
        let text = access!(self, "read", path, |workspace| workspace
            .read_text(&path, encoding.as_deref()));
        Ok(text.map(|text| Text {
            contents: text.contents,
            version: text.version,
            encoding: text.encoding.into(),
            is_malformed: text.is_malformed,
        }))
    }

    fn mark_read(
        &mut self,
        path: String,
        version: u64,
        is_complete: bool,
    ) -> Result<GuestResult<()>> {
        Ok(self.get_workspace().and_then(|workspace| {
            // A plugin that calls tools reads for its own calls, not for the model.
            let result = if is_complete && self.access.permissions.allow.contains(&Grant::Tools) {
                workspace.mark_script_read(&path, version, &self.workspace_reads)
            } else {
                workspace.mark_read(&path, version, is_complete)
            };
            result.map_err(|error| convert_error(&path, &error))
        }))
    }

    async fn write_text(
        &mut self,
        path: String,
        contents: String,
        encoding: Option<String>,
        precondition: wit::Precondition,
    ) -> Result<GuestResult<()>> {
        Ok(access!(self, "write", path, |workspace| {
            workspace.write_text(&path, &contents, encoding.as_deref(), precondition.into()).await
        }))
    }

    async fn rename(&mut self, path: String, new_path: String) -> Result<GuestResult<()>> {
        Ok(access!(self, "move", path, |workspace| workspace.move_file(&path, &new_path).await))
    }

    async fn delete(
        &mut self,
        path: String,
        precondition: wit::Precondition,
    ) -> Result<GuestResult<()>> {
        Ok(access!(self, "delete", path, |workspace| {
            workspace.delete_file(&path, precondition.into()).await
        }))
    }
}

impl HostWalk for StoreState {
    fn start(&mut self, path: String) -> Result<GuestResult<Resource<Walk>>> {
        // A walk's memory is outside the guest's budget.
        if self.open_walk_count == MAX_OPEN_WALK_COUNT {
            wasmtime::bail!("it opened more than {MAX_OPEN_WALK_COUNT} walks at once");
        }
        match access!(self, "list", path, |workspace| workspace.start_walk(&path)) {
            Ok(walk) => {
                self.open_walk_count += 1;
                Ok(Ok(self.table.push(walk)?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    fn next_batch(&mut self, walk: Resource<Walk>) -> Result<Option<Vec<WalkEntry>>> {
        let walk = self.table.get_mut(&walk)?;
        let batch = self.access.get_workspace().and_then(|workspace| workspace.continue_walk(walk));
        let to_entry = |(path, kind): (String, EntryKind)| WalkEntry { path, kind: kind.into() };
        Ok(batch.map(|batch| batch.into_iter().map(to_entry).collect()))
    }

    fn drop(&mut self, walk: Resource<Walk>) -> Result<()> {
        self.table.delete(walk)?;
        self.open_walk_count -= 1;
        Ok(())
    }
}

impl StoreState {
    fn get_workspace(&self) -> GuestResult<&Workspace> {
        self.access.get_workspace().ok_or_else(|| {
            self.context.get().record_access("use the workspace".into(), false);
            self.context.get().record_denial(Denial::Import(Grant::Workspace));
            let message = "Access to the workspace was denied".into();
            wit::Error { message, kind: ErrorKind::Other, image_type: None }
        })
    }

    fn report_access<T>(&self, verb: &str, path: &str, result: Result<T, Error>) -> GuestResult<T> {
        let path = if path.is_empty() { "." } else { path };
        self.access.mark_tainted();
        let is_allowed = !result.as_ref().is_err_and(Error::is_denial);
        self.context.get().record_access(format!("{verb} {path}"), is_allowed);
        result.map_err(|error| convert_error(path, &error))
    }
}

fn convert_error(path: &str, error: &Error) -> wit::Error {
    let kind = match error {
        Error::NotFound | Error::NotFoundButSimilar(_) => ErrorKind::NotFound,
        Error::AlreadyExists => ErrorKind::AlreadyExists,
        Error::Binary { .. } => ErrorKind::Binary,
        Error::UnknownEncoding(_) => ErrorKind::UnknownEncoding,
        Error::Unread | Error::PartlyRead => ErrorKind::Unread,
        Error::Changed => ErrorKind::Changed,
        _ => ErrorKind::Other,
    };
    let image_type = if let Error::Binary { image_type } = error { *image_type } else { None };
    wit::Error {
        message: format!("{path} {error}"),
        kind,
        image_type: image_type.map(String::from),
    }
}

impl From<wit::Precondition> for Precondition {
    fn from(precondition: wit::Precondition) -> Self {
        match precondition {
            wit::Precondition::Read => Self::Read,
            wit::Precondition::Version(version) => Self::Version(version),
            wit::Precondition::Overwrite => Self::Overwrite,
        }
    }
}

impl From<EntryKind> for WalkKind {
    fn from(kind: EntryKind) -> Self {
        match kind {
            EntryKind::File => Self::File,
            EntryKind::Symlink => Self::Symlink,
            EntryKind::Ignored => Self::Ignored,
            EntryKind::Credentials => Self::Credentials,
            EntryKind::Unreadable => Self::Unreadable,
            EntryKind::InvalidName => Self::InvalidName,
        }
    }
}
