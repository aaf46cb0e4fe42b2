//! What the audit says of an operation.

use nixie_api::{Action, Operation, OperationRequest, Outcomes, Verdict};

pub fn started(operation: &Operation) -> String {
    let verb = match operation.action {
        Action::Replay if operation.request.force => "Forced the replay of",
        Action::Replay => "Started the replay of",
        Action::Return if operation.request.force => "Forced the return of",
        Action::Return => "Started the return of",
        Action::Repair => "Repaired",
        Action::UndoRepair => "Undid the repair of",
        Action::Discard => "Discarded",
        Action::Restore => "Restored",
        Action::SettleSent => "Settled as sent",
        Action::SettleNotSent => "Settled as not sent",
        Action::Erase => "Erased",
    };
    format!("{verb} {}", selection(operation))
}

pub fn requested(operation: &Operation) -> String {
    let action = operation.action.to_string().replace('_', " ");
    let verb = if operation.request.force { format!("force the {action} of") } else { action };
    format!("Asked for approval to {verb} {}", selection(operation))
}

fn selection(operation: &Operation) -> String {
    let request = &operation.request;
    let (acted_on, left): (Vec<_>, Vec<_>) = operation
        .plan
        .iter()
        .partition(|(verdict, _)| matches!(verdict, Verdict::Send | Verdict::Apply));
    let mut words = String::new();
    if !left.is_empty() {
        words += &format!("{} of ", acted_on.iter().map(|(_, count)| **count).sum::<i64>());
    }
    words += &messages(operation.outcome.total());
    words.extend(request.query.as_ref().map(|query| format!(" matching {query:?}")));
    words.extend(request.operation.map(|earlier| format!(" of operation {earlier}")));
    words.extend(request.target.as_ref().map(|target| format!(" to {target}")));
    if !left.is_empty() {
        let verdicts: Vec<_> =
            left.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        words += &format!(" ({})", verdicts.join(", "));
    }
    words.extend(pace(request).map(|pace| format!(", {pace}")));
    words
}

/// `None` for the default.
pub fn pace(request: &OperationRequest) -> Option<String> {
    let parts = [
        request.rate.map(|rate| format!("at most {rate} a second")),
        request.max_backlog.map(|most| format!("with a backlog of at most {most}")),
        request.start_at.map(|at| format!("not before {at}")),
        request.watch.map(|seconds| format!("watching for {seconds} s after each step")),
        (request.ramp == Some(false)).then(|| "without the ramp".into()),
    ];
    parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"))
}

/// Such as "The replay was paused: 3 done, 7 pending".
pub fn progress(operation: &Operation, participle: &str) -> String {
    let Outcomes { done, skipped, failed, in_doubt, pending } = operation.outcome;
    let others =
        [(skipped, "skipped"), (failed, "failed"), (in_doubt, "in doubt"), (pending, "pending")];
    let others = others
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!(", {count} {word}"));
    let noun = if operation.action == Action::Replay { "replay" } else { "operation" };
    format!("The {noun} was {participle}: {done} done{}", others.collect::<String>())
}

pub fn messages(count: i64) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}
