//! The errors of workspace operations.

use std::io;

use crate::limits;

/// Each message is the predicate of a sentence whose subject is the path.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is outside the workspace")]
    Outside,
    #[error("may contain secrets, judging by its name, so access is denied")]
    CredentialFile,
    #[error("contains secrets that cannot be masked, such as a private key, so access is denied")]
    ContainsSecret,
    #[error("contains an access token, so it cannot be sent")]
    ContainsToken,
    #[error("belongs to toolhost, so access is denied")]
    Reserved,
    #[error("is under .git, which is read-only")]
    GitDirectory,
    #[error("does not exist")]
    NotFound,
    #[error("does not exist; the most similar path is {0:?}")]
    NotFoundButSimilar(String),
    #[error("already exists")]
    AlreadyExists,
    #[error("is not a regular file")]
    NotAFile,
    #[error("is a symlink, and only regular files can be moved or deleted")]
    Symlink,
    #[error("exceeds the size limit of {}", limits::MAX_WORKSPACE_FILE_BYTES)]
    TooLarge,

    #[error("is not a text file: it contains NUL bytes")]
    Binary { image_type: Option<&'static str> },
    #[error(
        "cannot be decoded: the encoding {0:?} is unknown; use a WHATWG label, such as \
         windows-1252, shift_jis, gbk or utf-16le"
    )]
    UnknownEncoding(String),
    #[error("is not valid {0}; set `encoding` to its encoding, such as windows-1252 or shift_jis")]
    Malformed(&'static str),
    #[error("has a {actual} byte order mark, so it cannot be written as {requested}")]
    EncodingMismatch { actual: &'static str, requested: &'static str },
    #[error("is not written, because {encoding} cannot encode {character:?}")]
    Unencodable { encoding: &'static str, character: char },
    #[error("cannot be edited, because encoding it as {0} again would change other bytes")]
    LossyEncoding(&'static str),
    #[error(
        "is not written, because the text has a [redacted] mask that stands for no token of this \
         file; copy each mask exactly, or remove all of it"
    )]
    UnknownMask,
    #[error("is not written, because the text around a [redacted] mask would reveal its token")]
    TokenRevealed,

    #[error("exists and has not been read")]
    Unread,
    #[error("has been read only in part")]
    PartlyRead,
    #[error("has changed since it was read; read it again")]
    Changed,
    #[error("has changed while the user was being asked; read it again")]
    ChangedDuringPrompt,
    #[error("has been deleted since it was read")]
    Deleted,

    #[error("is unchanged, because the user has not allowed writing (--allow-write)")]
    NotAllowed,
    #[error("is unchanged, because the user declined")]
    Declined,
    #[error("is read-only for this user")]
    ReadOnly,
    #[error("has {0} hard links, which a change would separate")]
    HardLinked(u64),
    #[error("cannot be replaced, because this user cannot preserve its {0}")]
    AttributeLost(&'static str),
    #[error("is open for writing in another process")]
    InUse,
    #[error("is in a directory that another process keeps locked")]
    Locked,
    #[error("is unchanged, because the data for `llx undo` cannot be saved: {0}")]
    Journal(io::Error),
    #[error("cannot be moved: {0} {1}")]
    Destination(String, Box<Self>),
    #[error("cannot be accessed: {0}")]
    Io(io::Error),
}

impl Error {
    /// Returns true if the policy denied the access, as opposed to the operation failing.
    pub fn is_denial(&self) -> bool {
        match self {
            Self::Destination(_, cause) => cause.is_denial(),
            _ => matches!(
                self,
                Self::Outside
                    | Self::CredentialFile
                    | Self::ContainsSecret
                    | Self::ContainsToken
                    | Self::Reserved
                    | Self::GitDirectory
                    | Self::NotAllowed
                    | Self::Declined
            ),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // cap-std reports a path escape as a permission error without an OS error code.
        let is_escape =
            error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
        if is_escape { Self::Outside } else { Self::Io(error) }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
