//! `nixie operations`, and an operation in words.

use clap::{Args, Subcommand};
use nixie_api::{
    Action, Operation, OperationId, OperationItem, OperationState, Outcome, Page, PlanLine, Reason,
    Sample, Verdict, words,
};

use super::{
    Ending,
    client::{Client, Server},
    consent::Consent,
    lists::Listing,
    output::{self, one_line, remark, tell, time},
    progress::{self, OnInterrupt},
    show, values,
};

const SAMPLES: usize = 3;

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
        let Self { one, reason, consent } = self;
        let plan = one.get(client).await?;
        if !present(client, &plan, &consent, one.json).await? {
            return Ok(Ending::Complete);
        }
        consent.ask(question).await?;
        progress::follow(
            client,
            one.steer(client, verb, reason).await?,
            OnInterrupt::Pause,
            one.json,
        )
        .await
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
        outcomes(&operation),
        selection(&operation),
    ]
}

fn selection(Operation { request, outcome, .. }: &Operation) -> String {
    let earlier = request.operation.map(|id| format!("those of operation {id}"));
    request.query.clone().or(earlier).unwrap_or_else(|| words::count(outcome.total(), "message"))
}

fn outcomes(Operation { outcome, state, failed_again, .. }: &Operation) -> String {
    let counts = words::outcomes(*outcome)
        .map(|(outcome, count)| (words::outcome(outcome, *state).to_lowercase(), count));
    let counts = counts
        .into_iter()
        .chain([("failed again".into(), *failed_again)])
        .filter(|(_, count)| *count > 0);
    Vec::from_iter(counts.map(|(word, count)| format!("{} {word}", words::number(count))))
        .join(", ")
}

/// Shows a plan where whoever must answer will see it. Says whether to go on, which a dry run does not.
pub async fn present(
    client: &Client,
    plan: &Operation,
    consent: &Consent,
    json: bool,
) -> anyhow::Result<bool> {
    match consent.will_ask() {
        true => remark(&plan_in_words(client, plan).await?),
        false if !json => tell(&plan_in_words(client, plan).await?),
        false if consent.dry_run => tell(&output::json(plan)),
        false => {}
    }
    Ok(!consent.dry_run)
}

async fn plan_in_words(client: &Client, operation: &Operation) -> anyhow::Result<String> {
    let Operation { id, action, summary, request, .. } = operation;
    let mut lines = vec![
        format!("{}: {}", words::verb(*action).0, words::plan(operation)),
        format!("  Of: {}", selection(operation)),
    ];
    lines.extend(crate::operations::words::pace(request).map(|pace| format!("  Pace: {pace}")));
    lines.extend(request.force.then(|| "  It sends held messages too.".into()));
    for PlanLine { verdict, target, reason, count, .. } in &summary.lines {
        let load =
            summary.targets.iter().find(|load| Some(&load.target) == target.as_ref()).map(|load| {
                let (waiting, consumers) = (
                    words::number(load.depth as i64),
                    words::count(load.consumers.into(), "consumer"),
                );
                format!(
                    " ({}, {}: {waiting} waiting, {consumers})",
                    load.target.broker, load.target.vhost
                )
            });
        let queue = target.as_ref().map_or("", |target| &target.queue);
        let (count, fate) = (words::number(*count), words::fate(*verdict, *action));
        lines.push(format!(
            "  {verdict:9} {count:>9} {fate}{queue}{}. {}",
            load.unwrap_or_default(),
            reason.as_deref().unwrap_or_default()
        ));
    }
    let counted = |title: &str, (text, count): (&String, &i64)| {
        format!("  {title} for {}: {text}", words::number(*count))
    };
    lines.extend(summary.changes.iter().map(|change| counted("Change", change)));
    lines.extend(summary.warnings.iter().map(|warning| counted("Warning", warning)));
    lines.extend(summary.approvals.iter().map(|why| format!("  It needs approval: {why}")));
    if matches!(action, Action::Repair | Action::UndoRepair) || summary.edited > 0 {
        let samples: Page<Sample> =
            client.get(&format!("/operations/{id}/samples"), &[("limit", SAMPLES)]).await?;
        for Sample { id, diff } in samples.items {
            lines.push(format!("  What changes in #{id}:"));
            lines.extend(show::diff(&diff).iter().map(|line| format!("    {line}")));
        }
    }
    Ok(Vec::from_iter(lines.iter().map(|line| one_line(line.trim_end()))).join("\n"))
}

/// Prints where it stands, and what to do next.
pub fn conclude(client: &Client, operation: &Operation, json: bool) -> Ending {
    let (Operation { id, state, note, .. }, ending) = (operation, ending(operation));
    let standing = format!(
        "Operation {id} is {}: {}.",
        words::label(*state).to_lowercase(),
        outcomes(operation)
    );
    tell(&if json { output::json(operation) } else { standing });
    note.iter().for_each(|note| remark(note));
    match (state, ending) {
        (OperationState::AwaitingApproval, _) => {
            remark(&format!(
                "A second person approves it at {}/operations/{id}, or with: nixie operations approve {id}",
                client.console
            ));
        }
        (OperationState::Paused, _) => remark(&format!("To go on: nixie operations resume {id}")),
        (OperationState::Done, Ending::Partial | Ending::Failed) => {
            remark(&format!("For the reasons: nixie operations items {id}"))
        }
        _ => {}
    }
    ending
}

/// It is complete if every message that it selected is now as it was asked to be.
pub fn ending(Operation { state, plan, outcome, failed_again, .. }: &Operation) -> Ending {
    use Verdict::*;
    let planned =
        |verdicts: &[Verdict]| verdicts.iter().filter_map(|verdict| plan.get(verdict)).sum::<i64>();
    let has_run = *state == OperationState::Done;
    let settled = outcome.done - failed_again
        + planned(if has_run { &[Duplicate, Processed, Unchanged] } else { &[Unchanged] });
    match state {
        OperationState::Paused | OperationState::AwaitingApproval => Ending::Waiting,
        OperationState::Planning | OperationState::Running => Ending::Complete,
        _ if settled >= outcome.total() => Ending::Complete,
        _ if outcome.done + outcome.in_doubt > 0 || (has_run && settled > 0) => Ending::Partial,
        _ => Ending::Failed,
    }
}
