//! The `nixie` command. Apart from serving and recovery, it is a client of the HTTP API.

mod actions;
mod api;
mod audit;
mod client;
mod consent;
mod doctor;
mod edit;
mod fixes;
mod lists;
mod log;
mod operations;
mod output;
mod plan;
mod progress;
mod recovery;
mod serve;
mod setup;
mod show;
mod transfer;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::credentials::redact;
use output::ClosedPipe;

const HELP: &str = "\
Commands that read or change messages ask the server at NIXIE_URL, with the API token in NIXIE_TOKEN.

Examples:
  nixie serve --broker amqp://guest:guest@localhost:5672/%2f --queue orders.dlq
  nixie list 'state:open error:*Timeout*'
  nixie replay 'state:open origin:payments'

Exit codes: 0 complete, 1 failed, 2 wrong usage, 3 partly done, 4 paused or awaiting approval.";

/// The console for RabbitMQ's dead letters.
#[derive(Parser)]
#[command(name = "nixie", version, after_help = HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Serve>),
    List(lists::Messages),
    Show(show::Show),
    Groups(lists::Groups),
    Tail(lists::Tail),
    Edit(edit::Edit),
    #[command(flatten)]
    Action(Box<actions::Command>),
    Operations(operations::Operations),
    Audit(Box<audit::Audit>),
    Export(transfer::Export),
    Import(transfer::Import),
    Doctor(Box<doctor::Doctor>),
    Api(api::Api),
    CheckConfig(Box<setup::CheckConfig>),
    #[command(flatten)]
    Recovery(recovery::Command),
    /// Print the script that makes a shell complete these commands.
    #[command(
        after_help = "Examples:\n  source <(nixie completions bash)\n  nixie completions fish > ~/.config/fish/completions/nixie.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command ended. Scripts go by these numbers; clap takes 2.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Complete = 0,
    Failed = 1,
    Partial = 3,
    Waiting = 4,
    Interrupted = 130,
}

impl From<()> for Ending {
    fn from((): ()) -> Self {
        Self::Complete
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(mistake) if mistake.use_stderr() => {
            output::remark(redact(&mistake.to_string()).trim_end());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match run(cli.command) {
        Ok(ending) => ExitCode::from(ending as u8),
        // Whoever reads it has seen enough.
        Err(error) if error.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(&format!("error: {}", redact(&format!("{error:#}"))));
            let is_interrupted = error.is::<consent::Interrupted>();
            ExitCode::from(if is_interrupted { Ending::Interrupted } else { Ending::Failed } as u8)
        }
    }
}

fn run(command: Command) -> anyhow::Result<Ending> {
    log::start()?;
    // With two providers linked in, rustls would panic on first use.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Runtime::new()?;
    let ending = runtime.block_on(dispatch(command));
    // A read of standard input cannot be cancelled.
    runtime.shutdown_background();
    ending
}

async fn dispatch(command: Command) -> anyhow::Result<Ending> {
    Ok(match command {
        Command::Serve(command) => command.run().await?.into(),
        Command::List(command) => command.run().await?.into(),
        Command::Show(command) => command.run().await?.into(),
        Command::Groups(command) => command.run().await?.into(),
        Command::Tail(command) => command.run().await?.into(),
        Command::Edit(command) => command.run().await?.into(),
        Command::Action(command) => command.run().await?,
        Command::Operations(command) => command.run().await?,
        Command::Audit(command) => command.run().await?.into(),
        Command::Export(command) => command.run().await?.into(),
        Command::Import(command) => command.run().await?,
        Command::Doctor(command) => command.run().await?,
        Command::Api(command) => command.run().await?.into(),
        Command::CheckConfig(command) => command.run()?.into(),
        Command::Recovery(command) => command.run().await?.into(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "nixie", &mut script);
            output::write(&script)?.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples =
                Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  nixie ")));
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = shell_words::split(example).unwrap();
                let words = words.into_iter().take_while(|word| !word.starts_with(['|', '>']));
                let parsed = Cli::try_parse_from(["nixie".into()].into_iter().chain(words));
                assert_eq!(parsed.err().map(|error| error.to_string()), None, "{example}");
            }
        }
    }
}
