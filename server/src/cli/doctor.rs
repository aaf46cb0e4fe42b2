//! `nixie doctor`.

use clap::Args;
use nixie_api::{Checkup, Diagnosis, Fault, Severity, words};

use super::{
    Ending,
    client::Server,
    output::{self, one_line, tell},
    setup::{Brokers, Config},
};
use crate::doctor;

/// Find where a broker would lose messages before Nixie sees them. It changes nothing.
///
/// It asks the server or, given --broker or --config, the brokers themselves. It exits with 1 on a
/// danger, and with 3 on a caution or if something could not be checked.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie doctor
  nixie doctor --broker amqp://guest:guest@localhost:5672/%2f --management http://localhost:15672")]
pub struct Doctor {
    #[command(flatten)]
    brokers: Brokers,
    #[command(flatten)]
    config: Config,
    /// Print the findings as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<Ending> {
        let mut brokers = self.config.read()?.brokers;
        brokers.extend(self.brokers.settings()?);
        let checkup: Checkup = match brokers.is_empty() {
            true => self.server.connect()?.get("/doctor", &()).await?,
            false => doctor::examine(&crate::config::vhosts(brokers)?, &[]).await,
        };
        tell(&if self.json { output::json(&checkup) } else { in_words(&checkup) });
        Ok(match checkup.items.first().map(Diagnosis::severity) {
            Some(Severity::Danger) => Ending::Failed,
            None if checkup.unchecked.is_empty() => Ending::Complete,
            _ => Ending::Partial,
        })
    }
}

fn in_words(Checkup { items, queues, unchecked }: &Checkup) -> String {
    let mut lines = Vec::new();
    for diagnosis @ Diagnosis { broker, vhost, faults, advice, commands, .. } in items {
        lines.push(format!("{} ({broker}, {vhost})", diagnosis.subject()));
        lines.extend(
            faults.iter().map(|Fault { severity, text, .. }| {
                format!("  {}: {text}", words::label(*severity))
            }),
        );
        lines.extend(advice.iter().map(|advice| format!("  {advice}")));
        lines.extend(commands.iter().map(|command| format!("    {command}")));
        lines.push(String::new());
    }
    lines.extend(unchecked.iter().cloned());
    let faults = items.iter().map(|diagnosis| diagnosis.faults.len() as i64).sum();
    let rest = if unchecked.is_empty() { "" } else { " The rest is unknown." };
    lines.push(format!(
        "Checked {}, and found {}.{rest}",
        words::count(*queues, "queue"),
        words::count(faults, "fault")
    ));
    Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n")
}
