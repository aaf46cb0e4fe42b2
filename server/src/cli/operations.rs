//! `nixie operations`.

use clap::{Args, Subcommand};
use nixie_api::{
    Operation, OperationId, OperationItem, OperationState, Outcome, Reason, Verdict, words,
};

use super::{
    Ending,
    client::{Client, Server},
    consent::Consent,
    lists::Listing,
    output::{tell, time},
    plan::{conclude, plan_in_words, present, selection},
    progress::{self, OnInterrupt, Waiting},
    values,
};

/// List operations, newest first, or look at one and steer it.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  nixie operations --state awaiting_approval
  nixie operations items 7 --verdict held
  nixie operations approve 7 --reason 'Checked against the ledger'
  nixie operations wait 7"
)]
pub struct Operations {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only those in this state.
    #[arg(long, value_parser = values::word::<OperationState>())]
    state: Option<OperationState>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    server: Server,
}

#[derive(Subcommand)]
enum Command {
    /// Show its plan and its progress.
    Show(One),
    /// List its messages, each with its verdict, its outcome and the reason.
    Items {
        #[arg(value_parser = values::id)]
        id: OperationId,
        #[arg(long, value_parser = values::word::<Verdict>())]
        verdict: Option<Verdict>,
        #[arg(long, value_parser = values::word::<Outcome>())]
        outcome: Option<Outcome>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Wait until it has ended, through any pause or approval, and exit as its own command would.
    /// A plan that nobody has started is not waited for.
    Wait(One),
    /// Start a plan that was made elsewhere, and wait.
    Start(Deciding),
    /// Be the second person for a plan, and wait.
    Approve(Deciding),
    /// Stop it until it is resumed.
    Pause(One),
    /// Let it go on, and wait.
    Resume(One),
    /// End it. What was done stays done.
    Cancel {
        #[command(flatten)]
        one: One,
        /// For the audit.
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(Args)]
struct One {
    #[arg(value_parser = values::id)]
    id: OperationId,
    /// Print the operation as JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
struct Deciding {
    #[command(flatten)]
    one: One,
    /// For the audit.
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    waiting: Waiting,
}

impl Operations {
    pub async fn run(self) -> anyhow::Result<Ending> {
        let client = &self.server.connect()?;
        match self.command {
            None => {
                let state = self.state.map(|state| ("state", state.to_string()));
                let headings = ["id", "action", "state", "planned", "by", "outcome", "selection"];
                self.listing
                    .print(client, "/operations", &Vec::from_iter(state), &headings, row)
                    .await?;
            }
            Some(Command::Items { id, verdict, outcome, listing }) => {
                let filters = [
                    verdict.map(|word| ("verdict", word.to_string())),
                    outcome.map(|word| ("outcome", word.to_string())),
                ];
                let row = |OperationItem { id, verdict, outcome, reason, .. }| {
                    vec![
                        id.to_string(),
                        verdict.to_string(),
                        outcome.to_string(),
                        reason.unwrap_or_default(),
                    ]
                };
                let (path, headings) = (
                    format!("/operations/{id}/items"),
                    ["message", "verdict", "outcome", "reason"],
                );
                listing
                    .print(client, &path, &filters.into_iter().flatten().collect(), &headings, row)
                    .await?;
            }
            Some(Command::Show(one)) => {
                let operation = one.get(client).await?;
                if !one.json {
                    tell(&plan_in_words(client, &operation).await?);
                }
                conclude(client, &operation, one.json);
            }
            Some(Command::Wait(one)) => {
                return progress::follow(
                    client,
                    one.get(client).await?,
                    OnInterrupt::Leave,
                    one.json,
                )
                .await;
            }
            Some(Command::Start(deciding)) => {
                return deciding.decide(client, "start", "Start it?").await;
            }
            Some(Command::Approve(deciding)) => {
                return deciding.decide(client, "approve", "Approve it?").await;
            }
            Some(Command::Resume(one)) => {
                return progress::follow(
                    client,
                    one.steer(client, "resume", None).await?,
                    OnInterrupt::Pause,
                    one.json,
                )
                .await;
            }
            Some(Command::Pause(one)) => {
                conclude(client, &one.steer(client, "pause", None).await?, one.json);
            }
            Some(Command::Cancel { one, reason }) => {
                conclude(client, &one.steer(client, "cancel", reason).await?, one.json);
            }
        }
        Ok(Ending::Complete)
    }
}

impl One {
    async fn get(&self, client: &Client) -> anyhow::Result<Operation> {
        client.get(&format!("/operations/{}", self.id), &()).await
    }

    async fn steer(
        &self,
        client: &Client,
        verb: &str,
        reason: Option<String>,
    ) -> anyhow::Result<Operation> {
        client.post(&format!("/operations/{}/{verb}", self.id), &Reason { reason }).await
    }
}

impl Deciding {
    async fn decide(self, client: &Client, verb: &str, question: &str) -> anyhow::Result<Ending> {
        let Self { one, reason, consent, waiting } = self;
        let plan = one.get(client).await?;
        if !present(client, &plan, &consent, one.json).await? {
            return Ok(Ending::Complete);
        }
        consent.ask(question).await?;
        let started = one.steer(client, verb, reason).await?;
        waiting.follow(client, started, one.json).await
    }
}

fn row(operation: Operation) -> Vec<String> {
    let Operation { id, action, state, created_at, actor, .. } = &operation;
    vec![
        id.to_string(),
        action.to_string(),
        state.to_string(),
        time(*created_at),
        actor.clone(),
        words::outcome_counts(&operation),
        selection(&operation),
    ]
}
