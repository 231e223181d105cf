//! Ctrl-C and SIGTERM.
//!
//! A dedicated thread receives them, so that they are handled even while the command
//! is blocked on stdin or on a full pipe.

use std::fs::File;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, process, thread};

use rustix::process::{Signal, getpid, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGURG as WAKE_SIGNAL};
use signal_hook::iterator::Signals;
use tokio::sync::oneshot;

/// For Ctrl-C, and for closing the browser's window.
pub const INTERRUPT_EXIT_CODE: u8 = 130;

/// How long a command has to acknowledge a signal.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(1);

/// The signal, and a sender that is dropped to acknowledge it.
type Notification = (Interrupted, mpsc::Sender<()>);

#[derive(Clone, Copy, Debug)]
pub struct Interrupted {
    pub exit_code: u8,
    /// True for SIGTERM and SIGHUP, false for SIGINT.
    pub is_termination: bool,
}

pub struct Interrupts {
    listener: Arc<Mutex<Option<oneshot::Sender<Notification>>>>,
}

impl Interrupts {
    /// Installs the handlers. A signal then exits the process with `exit_code(signal_number)`,
    /// except during [`Self::wait`] and [`Self::run_cancellable`].
    pub fn install_handlers(exit_code: fn(u8) -> u8) -> io::Result<Self> {
        let listener = Arc::<Mutex<Option<oneshot::Sender<Notification>>>>::default();
        let (mut signals, shared_listener) =
            (Signals::new([SIGHUP, SIGINT, SIGTERM, WAKE_SIGNAL])?, listener.clone());
        thread::Builder::new().name("signals".into()).spawn(move || {
            for signal in signals.forever().filter(|&signal| signal != WAKE_SIGNAL) {
                let interrupted = Interrupted {
                    exit_code: exit_code(signal as u8),
                    is_termination: signal != SIGINT,
                };
                let (acknowledgement, acknowledged) = mpsc::channel();
                let is_acknowledged = || {
                    acknowledged.recv_timeout(ACKNOWLEDGEMENT_TIMEOUT)
                        == Err(mpsc::RecvTimeoutError::Disconnected)
                };
                let listener =
                    shared_listener.lock().expect("nothing panics under this lock").take();
                let is_handled = listener
                    .is_some_and(|listener| listener.send((interrupted, acknowledgement)).is_ok())
                    && (is_acknowledged()
                        || (redirect_output_to_null().is_ok() && is_acknowledged()));
                if !is_handled {
                    process::exit(interrupted.exit_code.into());
                }
            }
        })?;
        Ok(Self { listener })
    }

    /// Waits for a signal, which then does not exit the process, so that the command can clean up.
    pub async fn wait(&self) -> Interrupted {
        let (listener, notification) = oneshot::channel();
        *self.listener.lock().expect("nothing panics under this lock") = Some(listener);
        match notification.await {
            Ok((interrupted, _acknowledgement)) => interrupted,
            Err(_) => std::future::pending().await,
        }
    }

    /// Runs `future`, and cancels it if a signal arrives.
    pub async fn run_cancellable<T>(
        &self,
        future: impl Future<Output = T>,
    ) -> Result<T, Interrupted> {
        tokio::select! {
            biased;
            interrupted = self.wait() => Err(interrupted),
            output = future => Ok(output),
        }
    }
}

/// Unblocks a write to a full pipe: the wake signal restarts it, and it then goes to /dev/null.
fn redirect_output_to_null() -> io::Result<()> {
    let null_device = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&null_device)?;
    rustix::stdio::dup2_stderr(&null_device)?;
    Ok(kill_process(getpid(), Signal::URG)?)
}
