//! Asking before anything changes.

use std::{
    io::{IsTerminal, Write, stderr, stdin},
    sync::LazyLock,
};

use anyhow::bail;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::runtime::off_the_runtime;

#[derive(Debug, thiserror::Error)]
#[error("nothing was done")]
pub struct Interrupted;

/// Ctrl-C. From its first use on, that no longer ends the process, and is remembered until someone looks.
pub fn interrupt() -> &'static CancellationToken {
    static PRESSED: LazyLock<CancellationToken> = LazyLock::new(|| {
        if let Ok(mut presses) = signal(SignalKind::interrupt()) {
            tokio::spawn(async move { presses.recv().await.map(|()| PRESSED.cancel()) });
        }
        CancellationToken::new()
    });
    &PRESSED
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask. Without a terminal, nothing is done without this.
    #[arg(long, short)]
    pub yes: bool,
    /// Only show what would be done. It overrides --yes.
    #[arg(long)]
    pub dry_run: bool,
}

impl Consent {
    pub fn will_ask(&self) -> bool {
        !self.yes && !self.dry_run && stdin().is_terminal()
    }

    /// Anything but a yes is an error.
    pub async fn ask(&self, question: &str) -> anyhow::Result<()> {
        if interrupt().is_cancelled() {
            bail!(Interrupted);
        } else if self.yes {
            return Ok(());
        } else if !self.will_ask() {
            bail!("nothing was done, as there is no terminal to ask on; add --yes");
        }
        write!(stderr(), "{question} [y/N] ")?;
        let answer = tokio::select! {
            line = off_the_runtime(|| stdin().lines().next()) => line.transpose()?.unwrap_or_default(),
            () = interrupt().cancelled() => bail!(Interrupted),
        };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => bail!("nothing was done"),
        }
    }
}
