//! A command on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Invocation, wait_until};

pub struct Pty {
    child: Child,
    master: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// The offset in `screen` after the last matched prompt.
    consumed_length: usize,
    reader: JoinHandle<()>,
}

impl Invocation {
    /// All three standard streams are the terminal.
    pub fn on_terminal(self) -> Pty {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal =
            rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
        let mut invocation = self.env("TERM", "xterm");
        let stream = || terminal.try_clone().unwrap();
        invocation.command.stdin(stream()).stdout(stream()).stderr(stream());
        let set_controlling_terminal = move || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(&terminal)?)
        };
        // SAFETY: between fork and exec it makes two system calls and allocates nothing.
        unsafe { invocation.command.pre_exec(set_controlling_terminal) };

        let (master, screen) = (File::from(master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut source, shared_screen) = (master.try_clone().unwrap(), screen.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                shared_screen.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Pty { child: invocation.spawn(), master, screen, consumed_length: 0, reader }
    }
}

impl Pty {
    /// Types `keys` once `prompt` appears after the previously matched prompt.
    pub fn answer_prompt(&mut self, prompt: &str, keys: &str) -> &mut Self {
        wait_until(|| {
            let has_exited = self.reader.is_finished();
            let screen = self.screen.lock().unwrap();
            let found = memchr::memmem::find(&screen[self.consumed_length..], prompt.as_bytes());
            assert!(
                found.is_some() || !has_exited,
                "{prompt:?} is not in {:?}",
                String::from_utf8_lossy(&screen)
            );
            found.inspect(|start| self.consumed_length += start + prompt.len()).is_some()
        });
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the command to exit with `code`, and returns all terminal output.
    #[track_caller]
    pub fn assert_exit_code(mut self, code: i32) -> String {
        let status = self.child.wait().unwrap();
        self.reader.join().unwrap();
        let screen = String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n");
        assert_eq!(status.code(), Some(code), "{screen}");
        screen
    }
}
