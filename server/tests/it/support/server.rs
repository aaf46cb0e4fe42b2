//! The `nixie` binary as a child process.

use std::{
    fs,
    ops::Deref,
    process::{Command, ExitStatus},
};

use super::{Api, Database, Process};

pub const TOKEN: &str = "a-token-for-the-tests";

pub fn nixie(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nixie"));
    command
        .args(arguments)
        .env_clear()
        .env("NIXIE_ADMIN_TOKEN", TOKEN)
        .env("NIXIE_RECEIPTS_TOKEN", "a-token-for-receipts")
        .env("NIXIE_LISTEN", "127.0.0.1:0");
    command
}

/// Runs a command on the database to its end. Returns whether it succeeded, and all that it said.
pub async fn command(arguments: &[&str], database: &Database) -> (bool, String) {
    let mut process = Process::spawn(nixie(&[arguments, &["--database", &database.url]].concat()));
    let status = process.end().await;
    (status.success(), process.output())
}

pub struct Server {
    api: Api,
    process: Process,
}

impl Server {
    pub async fn start(broker: &str, database: &Database, more: &[&str]) -> Self {
        let arguments =
            ["serve", "--broker", broker, "--queue", "dlq", "--database", &database.url];
        Self::run(nixie(&[&arguments, more].concat())).await
    }

    /// With this config file, in the database's folder.
    pub async fn configured(broker: &str, database: &Database, config: &str) -> Self {
        let path = database.folder.path().join("nixie.toml");
        fs::write(&path, config).unwrap();
        Self::start(broker, database, &["--config", path.to_str().unwrap()]).await
    }

    /// The same as `start`, but it outlives [`Self::limit_files`].
    pub async fn with_limitable_files(broker: &str, database: &Database) -> Self {
        Self::in_a_shell(r#"trap '' XFSZ; exec "$@""#, broker, database).await
    }

    pub async fn in_a_shell(script: &str, broker: &str, database: &Database) -> Self {
        let own =
            nixie(&["serve", "--broker", broker, "--queue", "dlq", "--database", &database.url]);
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(own.get_program()).args(own.get_args());
        shell.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Self::run(shell).await
    }

    pub async fn run(command: Command) -> Self {
        let mut process = Process::spawn(command);
        Self { api: Api::at(process.line_after("Nixie is at ").await), process }
    }

    pub fn output(&self) -> String {
        self.process.output()
    }

    pub fn id(&self) -> u32 {
        self.process.child.id()
    }

    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    pub async fn terminate(mut self) -> ExitStatus {
        self.signal("TERM");
        self.process.end().await
    }

    /// Fails its writes past that size of file, as a full disk does. That needs no root to set and lift.
    pub fn limit_files(&self, bytes: &str) {
        let limit = [format!("--pid={}", self.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(limit).status().unwrap().success());
    }

    pub fn kill(self) {
        drop(self);
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
