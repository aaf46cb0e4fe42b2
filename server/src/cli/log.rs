use std::{
    env,
    io::{IsTerminal, stderr},
};

use anyhow::{anyhow, bail};
use tracing_subscriber::EnvFilter;

pub fn start() -> anyhow::Result<()> {
    let level = env::var("NIXIE_LOG").unwrap_or_else(|_| "info".into());
    let level: tracing::Level =
        level.parse().map_err(|_| anyhow!("NIXIE_LOG takes error, warn, info or debug"))?;
    // Libraries stay silent at every level: their events can hold frames, and so passwords.
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("nixie={level}")));
    // Its report of a log that cannot be written would panic, and a full disk must not end the server.
    let log = log.log_internal_errors(false).with_target(false).with_writer(stderr);
    match env::var("NIXIE_LOG_FORMAT").unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "" | "text" => log.with_ansi(stderr().is_terminal()).init(),
        "json" => log.json().flatten_event(true).with_span_list(false).init(),
        _ => bail!("NIXIE_LOG_FORMAT takes text or json"),
    }
    Ok(())
}
