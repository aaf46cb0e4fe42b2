use std::{
    fs::{self, File},
    process::{Child, Command, ExitStatus},
};

use tempfile::NamedTempFile;

use super::eventually;

/// A child that is killed when it is dropped, and whose output a failing test shows.
pub struct Process {
    pub child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(output.path()).unwrap();
        Self { child: command.stdout(append()).stderr(append()).spawn().unwrap(), output }
    }

    /// All that it printed and logged.
    pub fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub async fn end(&mut self) -> ExitStatus {
        eventually("it ends", async || self.child.try_wait().unwrap()).await
    }

    /// Waits for a line that starts so, and returns the rest of it.
    pub async fn line_after(&mut self, start: &str) -> String {
        eventually(&format!("it prints {start:?}"), async || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended");
            self.output()
                .split_inclusive('\n')
                .find_map(|line| line.strip_prefix(start)?.strip_suffix('\n'))
                .map(String::from)
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("The output of process {}:\n{}", self.child.id(), self.output());
        }
    }
}
