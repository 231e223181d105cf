//! The paths at which the host stores data, following the XDG base directory specification.

use std::env;
use std::path::PathBuf;

use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::{Environment, Error};

/// A path is `None` if neither its XDG variable nor `HOME` is an absolute path.
#[derive(Clone, Debug, Default)]
pub struct Directories {
    /// Contains trust, grants, saved settings and `plugins`.
    pub config: Option<PathBuf>,
    pub plugins: Option<PathBuf>,
    /// The file with the saved API key, which other programs named `llx` also read.
    pub credentials: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub sessions: Option<PathBuf>,
    /// Contains each plugin's `/data`.
    pub storage: Option<PathBuf>,
    pub home: Option<PathBuf>,
    pub working: Option<PathBuf>,
    pub temporary: PathBuf,
}

impl Directories {
    pub(super) fn locate(environment: &Environment) -> Self {
        let get_absolute_path =
            |name| environment.get_raw(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let (home, xdg) = (get_absolute_path("HOME"), Xdg::new().ok());
        // A relative `HOME` would let the working directory supply grants.
        let locate_base = |variable, get_base: fn(&Xdg) -> Option<PathBuf>| {
            get_absolute_path(variable).or_else(|| home.as_ref().and(get_base(xdg.as_ref()?)))
        };
        let config_base = locate_base("XDG_CONFIG_HOME", |xdg| Some(xdg.config_dir()));
        let cache_base = locate_base("XDG_CACHE_HOME", |xdg| Some(xdg.cache_dir()));
        let state_base = locate_base("XDG_STATE_HOME", Xdg::state_dir);
        let join = |base: &Option<PathBuf>, path| Some(base.as_ref()?.join(path));
        Self {
            config: join(&config_base, "toolhost"),
            plugins: join(&config_base, "toolhost/plugins"),
            credentials: join(&config_base, "llx/credentials"),
            cache: join(&cache_base, "toolhost"),
            sessions: join(&state_base, "toolhost/sessions"),
            storage: join(&state_base, "toolhost/storage"),
            working: env::current_dir().ok(),
            temporary: env::temp_dir(),
            home,
        }
    }

    /// Returns the path of `file_name` in the configuration directory.
    pub fn get_config_path(&self, file_name: &str) -> Result<PathBuf, Error> {
        Ok(self.config.as_ref().ok_or(Error::NoHome)?.join(file_name))
    }
}
