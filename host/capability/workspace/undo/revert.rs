//! Reverts the steps of a journal, newest first.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::format::{self, Contents, Header, Step, compute_digest, serialize_line};
use crate::capability::ReservedPaths;
use crate::capability::workspace::atomic::LockedPath;
use crate::capability::workspace::error::Error;
use crate::capability::workspace::root::Root;
use crate::config::Directories;
use crate::store;

/// Selects the tasks of which the latest is undone.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    /// A canonical path.
    Workspace(&'a Path),
    Session(&'a str),
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("There are no changes to undo in {0}.")]
    NoneInWorkspace(PathBuf),
    #[error("There are no changes to undo from the session {0}.")]
    NoneInSession(String),
    #[error("The latest task in {0} is still running. Stop it first.")]
    TaskRunning(PathBuf),
    #[error("Cannot open the workspace {0}: {1}.")]
    Workspace(PathBuf, io::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

pub struct Report {
    pub workspace: PathBuf,
    pub session_id: Option<String>,
    /// Omits the files that were already in their original state.
    pub outcomes: Vec<(PathBuf, Outcome)>,
}

pub enum Outcome {
    Restored,
    Removed,
    MovedBackFrom(PathBuf),
    /// The file has changed since the task, and is left as it is.
    Conflict,
    Failed(Error),
}

impl Outcome {
    pub fn is_reverted(&self) -> bool {
        !matches!(self, Self::Conflict | Self::Failed(_))
    }
}

/// Undoes the latest selected task that changed a file. Steps that cannot be reverted stay in the
/// journal for another attempt, unless `skips_conflicts` is set.
pub fn undo_latest_task(
    directories: &Directories,
    selector: Selector,
    skips_conflicts: bool,
) -> Result<Report, UndoError> {
    let (path, mut reader, header) = find_journal(directories, selector)?;
    let workspace = PathBuf::from(&header.workspace);
    if format::is_locked(reader.get_ref()) {
        return Err(UndoError::TaskRunning(workspace));
    }
    let steps = read_steps(&mut reader).map_err(|error| store::Error::Read(path.clone(), error))?;
    let reserved_paths = ReservedPaths { directories: directories.clone(), plugin_paths: vec![] };
    let root = Root::open(&workspace, &reserved_paths)
        .map_err(|error| UndoError::Workspace(workspace.clone(), error))?;

    let (mut outcomes, mut remaining_lines, mut blocked_paths) = (vec![], vec![], HashSet::new());
    for step in steps.iter().rev() {
        let paths = list_paths(step);
        if !paths.iter().any(|path| blocked_paths.contains(path)) {
            let outcome = match revert_step(&root, step) {
                Err(Error::Changed) => Some(Outcome::Conflict),
                result => result.unwrap_or_else(|error| Some(Outcome::Failed(error))),
            };
            let is_reverted = outcome.as_ref().is_none_or(Outcome::is_reverted);
            outcomes.extend(outcome.map(|it| (paths[usize::from(!is_reverted)].clone(), it)));
            if is_reverted {
                continue;
            }
        }
        blocked_paths.extend(paths);
        remaining_lines.push(serialize_line(step).expect("the step was read from JSON"));
    }
    if remaining_lines.is_empty() || skips_conflicts {
        store::remove(&path)?;
    } else {
        remaining_lines.push(serialize_line(&header).expect("the header was read from JSON"));
        remaining_lines.reverse();
        store::write(&path, &remaining_lines.concat())?;
    }
    outcomes.reverse();
    Ok(Report { workspace, session_id: header.session_id, outcomes })
}

/// Returns the newest selected journal, positioned after its header.
fn find_journal(
    directories: &Directories,
    selector: Selector,
) -> Result<(PathBuf, BufReader<File>, Header), UndoError> {
    let directory = format::get_journal_directory(directories);
    for path in directory.iter().flat_map(|directory| format::list_journals(directory)) {
        let Ok(file) = File::open(&path) else { continue };
        let (mut reader, mut line) = (BufReader::new(file), String::new());
        // A task that was killed while it wrote the header has changed nothing.
        if reader.read_line(&mut line).is_err() || !line.ends_with('\n') {
            continue;
        }
        let header: Header = store::parse(&path, &line)?;
        let is_selected = match selector {
            Selector::Workspace(workspace) => header.workspace == workspace,
            Selector::Session(id) => header.session_id.as_deref() == Some(id),
        };
        if is_selected {
            return Ok((path, reader, header));
        }
    }
    Err(match selector {
        Selector::Workspace(workspace) => UndoError::NoneInWorkspace(workspace.into()),
        Selector::Session(id) => UndoError::NoneInSession(id.into()),
    })
}

/// Merges each `Rewrite` into its `Write`, and skips an incomplete last line.
fn read_steps(reader: &mut impl Read) -> io::Result<Vec<Step>> {
    let (mut steps, mut write_indexes) = (Vec::new(), HashMap::new());
    for step in serde_json::Deserializer::from_reader(reader).into_iter() {
        match step {
            Err(error) if error.is_eof() => break,
            Err(error) => return Err(error.into()),
            Ok(Step::Rewrite { path, digest }) => {
                let write = write_indexes.get(&path).map(|&index| &mut steps[index]);
                if let Some(Step::Write { digests, .. }) = write {
                    digests.push(digest);
                }
            }
            Ok(step) => {
                write_indexes.insert(list_paths(&step)[0].clone(), steps.len());
                steps.push(step);
            }
        }
    }
    Ok(steps)
}

/// Returns the file's path before and after the step.
fn list_paths(step: &Step) -> [&PathBuf; 2] {
    match step {
        Step::Write { path, .. } | Step::Rewrite { path, .. } | Step::Delete { path, .. } => {
            [path; 2]
        }
        Step::Move { source, destination, .. } => [source, destination],
    }
}

/// Returns `None` if there is nothing to revert.
fn revert_step(root: &Root, step: &Step) -> Result<Option<Outcome>, Error> {
    let [old_path, path] = list_paths(step);
    [old_path, path].into_iter().try_for_each(|path| root.check_unredirected(path))?;
    let open_path = || LockedPath::open(root, path);
    let (outcome, directory_count) = match (step, root.read_file(path)?) {
        (Step::Write { original: None, directory_count, .. }, None) => (None, *directory_count),
        (
            Step::Write { original: Some(original), .. } | Step::Delete { original, .. },
            Some(current),
        ) if current == original.0 => (None, 0),
        (Step::Write { original, digests, directory_count, .. }, Some(current))
            if digests.contains(&compute_digest(&current)) =>
        {
            let outcome = match original {
                Some(Contents(it)) => {
                    open_path()?.replace(&current, it).map(|()| Outcome::Restored)
                }
                None => open_path()?.remove(&current).map(|()| Outcome::Removed),
            };
            (Some(outcome?), *directory_count)
        }
        (Step::Delete { original, attributes, .. }, None) => {
            open_path()?.create(&original.0, Some(attributes))?;
            (Some(Outcome::Restored), 0)
        }
        (Step::Move { digest, directory_count, .. }, None)
            if root.read_file(old_path)?.is_some_and(|it| *digest == compute_digest(&it)) =>
        {
            (None, *directory_count)
        }
        (Step::Move { digest, directory_count, .. }, Some(current))
            if *digest == compute_digest(&current) =>
        {
            open_path()?.rename(root, old_path, &current)?;
            (Some(Outcome::MovedBackFrom(path.clone())), *directory_count)
        }
        _ => return Err(Error::Changed),
    };
    // A directory that is no longer empty stays.
    let directories = path.ancestors().skip(1).take(directory_count);
    directories.for_each(|directory| _ = root.directory.remove_dir(directory));
    Ok(outcome)
}
