//! Asking before anything changes.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::bail;
use clap::Args;

use crate::runtime::off_the_runtime;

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
        if self.yes {
            return Ok(());
        } else if !self.will_ask() {
            bail!("nothing was done, as there is no terminal to ask on; add --yes");
        }
        write!(stderr(), "{question} [y/N] ")?;
        let answer = tokio::select! {
            line = off_the_runtime(|| stdin().lines().next()) => line.transpose()?.unwrap_or_default(),
            _ = tokio::signal::ctrl_c() => String::new(),
        };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => bail!("nothing was done"),
        }
    }
}
