//! Waiting for an operation, with a bar on standard error if that is a terminal.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use nixie_api::{Operation, OperationId, OperationState::*, Reason};

use super::{
    Ending,
    client::Client,
    consent::{Interrupted, interrupt},
    output::{one_line, remark},
    plan::conclude,
};

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    /// Whoever started it expects Ctrl-C to stop it. Such a wait also ends when it needs a person.
    Pause,
    Leave,
}

#[derive(Args)]
pub struct Waiting {
    /// End once it has started. `nixie operations wait` follows it later.
    #[arg(long)]
    no_wait: bool,
}

impl Waiting {
    pub async fn follow(
        &self,
        client: &Client,
        started: Operation,
        json: bool,
    ) -> anyhow::Result<Ending> {
        if self.no_wait {
            return Ok(conclude(client, &started, json));
        }
        follow(client, started, OnInterrupt::Pause, json).await
    }
}

pub fn bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is ours");
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub async fn planned(client: &Client, operation: Operation) -> anyhow::Result<Operation> {
    let _bar = (operation.state == Planning).then(|| bar(None, "{spinner} Planning"));
    tokio::select! {
        plan = poll(client, operation, |one| one.state != Planning) => plan,
        () = interrupt().cancelled() => bail!(Interrupted),
    }
}

pub async fn follow(
    client: &Client,
    operation: Operation,
    on_interrupt: OnInterrupt,
    json: bool,
) -> anyhow::Result<Ending> {
    let id = operation.id;
    let bar = bar(
        Some(operation.outcome.total() as u64),
        "{bar:30} {human_pos} of {human_len}, {eta} left  {wide_msg}",
    );
    let mut told = None;
    let has_ended = |now: &Operation| {
        bar.set_length(now.outcome.total() as u64);
        bar.set_position((now.outcome.total() - now.outcome.pending) as u64);
        let has_ended = match now.state {
            // Nobody has asked for its start, and perhaps nobody will.
            Planned | Done | Cancelled | Expired => true,
            Paused | AwaitingApproval => on_interrupt == OnInterrupt::Pause,
            Planning | Running => false,
        };
        let why = why_it_waits(now).filter(|_| !has_ended);
        bar.set_message(one_line(why.as_deref().unwrap_or_default()));
        // A log has no bar, and must still say why nothing moves.
        if bar.is_hidden() && told != why {
            told = why;
            told.iter().for_each(|why| remark(why));
        }
        has_ended
    };
    let ended = tokio::select! {
        ended = poll(client, operation, has_ended) => Some(ended),
        () = interrupt().cancelled() => None,
    };
    bar.finish_and_clear();
    match ended {
        Some(ended) => return Ok(conclude(client, &ended.context(may_run_on(id))?, json)),
        None if on_interrupt == OnInterrupt::Pause => {
            let paused = client.post(&format!("/operations/{id}/pause"), &Reason::default()).await;
            conclude(client, &paused.context(may_run_on(id))?, json);
        }
        None => {}
    }
    Ok(Ending::Interrupted)
}

fn why_it_waits(Operation { state, note, .. }: &Operation) -> Option<String> {
    let standing = match state {
        Paused => "It is paused.",
        AwaitingApproval => "It awaits approval.",
        _ => return note.clone(),
    };
    Some(note.as_ref().map_or(standing.into(), |note| format!("{standing} {note}")))
}

pub fn may_run_on(id: OperationId) -> String {
    format!("operation {id} may be running; `nixie operations wait {id}` follows it")
}

async fn poll(
    client: &Client,
    mut operation: Operation,
    mut has_ended: impl FnMut(&Operation) -> bool,
) -> anyhow::Result<Operation> {
    let began = Instant::now();
    while !has_ended(&operation) {
        tokio::time::sleep(
            (began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        )
        .await;
        operation = client.poll(&format!("/operations/{}", operation.id), &()).await?;
    }
    Ok(operation)
}
