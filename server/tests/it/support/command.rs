use std::{
    io::{Seek, Write},
    process::Command,
};

use serde::de::DeserializeOwned;

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// To its end, with that on its standard input.
pub async fn run(mut command: Command, input: &str) -> Ran {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output =
        tokio::task::spawn_blocking(move || command.stdin(file).output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// Runs it in `sh`, which must succeed.
pub async fn shell(script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]);
    run(shell, "").await.exits(0)
}

impl Ran {
    /// Its standard output.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(self, code: i32) -> T {
        serde_json::from_str(&self.exits(code)).unwrap()
    }

    #[track_caller]
    pub fn fails_with(&self, words: &str) {
        assert!(matches!(self.code, 1 | 2) && self.err.contains(words), "{self:#?}");
    }
}
