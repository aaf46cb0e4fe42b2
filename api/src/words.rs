//! Numbers and names, as the console and the command line spell them.

use crate::{Action, Message, Operation, OperationState, Outcome, Outcomes, Verdict};

const MOST_NAMED_TARGETS: usize = 3;

pub fn number(number: i64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn count(count: i64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// As CSS takes it.
pub fn percent(part: i64, whole: i64) -> String {
    let tenths = part * 1000 / whole.max(1);
    format!("{}.{}%", tenths / 10, tenths % 10)
}

pub fn size(bytes: usize) -> String {
    match bytes {
        0..10_000 => count(bytes as i64, "byte"),
        10_000..10_000_000 => format!("{} kB", number(bytes as i64 / 1000)),
        _ => format!("{} MB", bytes / 1_000_000),
    }
}

/// Such as "3 min", in the largest unit that says enough.
pub fn duration(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3600 => format!("{} min", seconds / 60),
        3600..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// Turns `in_doubt` into "In doubt".
pub fn label(word: impl Into<&'static str>) -> String {
    let (first, rest) = word.into().split_at(1);
    format!("{}{}", first.to_uppercase(), rest.replace('_', " "))
}

/// As a button says it, and as it is told afterwards.
pub fn verb(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Replay => ("Replay", "Replayed"),
        Action::Discard => ("Discard", "Discarded"),
        Action::Restore => ("Restore", "Restored"),
        Action::Repair => ("Repair", "Repaired"),
        Action::UndoRepair => ("Undo the repair", "Reverted"),
        Action::Erase => ("Erase", "Erased"),
        Action::Return => ("Return", "Returned"),
        Action::SettleSent => ("Settle as sent", "Settled"),
        Action::SettleNotSent => ("Settle as not sent", "Settled"),
    }
}

pub fn operation(action: Action, outcome: Outcomes) -> String {
    format!("{}: {}", verb(action).0, count(outcome.total(), "message"))
}

pub fn outcomes(
    Outcomes { done, skipped, failed, in_doubt, pending }: Outcomes,
) -> [(Outcome, i64); 5] {
    use Outcome::*;
    [(Done, done), (Skipped, skipped), (Failed, failed), (InDoubt, in_doubt), (Pending, pending)]
}

/// What a cancelled operation did not get to is not waiting for anything.
pub fn outcome(outcome: Outcome, state: OperationState) -> String {
    match (outcome, state) {
        (Outcome::Pending, OperationState::Cancelled | OperationState::Expired) => "Not run".into(),
        _ => label(outcome),
    }
}

/// Such as "38,112 done, 18 skipped, 2 failed again".
pub fn outcome_counts(operation: &Operation) -> String {
    let counts = outcomes(operation.outcome)
        .map(|(kind, count)| (outcome(kind, operation.state).to_ascii_lowercase(), count));
    let counts = counts
        .into_iter()
        .chain([("failed again".to_owned(), operation.failed_again)])
        .filter(|(_, count)| *count > 0);
    Vec::from_iter(counts.map(|(word, count)| format!("{} {word}", number(count)))).join(", ")
}

/// The exception's type, or else the failure's text.
pub fn short_failure(message: &Message) -> String {
    match (&message.failure.kind, &message.failure.message) {
        (None, Some(text)) => text.chars().take(60).collect(),
        (None, None) if let Some(kind) = &message.message_type => {
            format!("{} {kind}", failure(message).0)
        }
        _ => failure(message).0,
    }
}

/// What went wrong in a word or two, and then at length.
pub fn failure(message: &Message) -> (String, String) {
    let kind = message.failure.kind.as_deref().and_then(|kind| kind.rsplit(['.', '\\']).next());
    let (by_broker, explained) = match message.reason.as_deref() {
        Some("rejected") => ("Rejected", "The consumer gave no reason"),
        Some("expired") => ("Expired", "Its time ran out in the queue"),
        Some("maxlen") => ("Queue full", "Newer messages pushed it out"),
        Some("delivery_limit") => ("Delivery limit", "It was requeued too many times"),
        Some(other) => (other, ""),
        None => ("Unknown failure", "Its headers do not say what went wrong"),
    };
    match (kind, &message.failure.message) {
        // Its type is all that tells its group from others.
        (None, None) if let Some(kind) = &message.message_type => {
            (by_broker.to_owned(), format!("{kind}. {explained}").trim_end().to_owned())
        }
        (None, None) => (by_broker.to_owned(), explained.to_owned()),
        (kind, text) => (kind.unwrap_or("Error").to_owned(), text.clone().unwrap_or_default()),
    }
}

/// Such as "38,112 to payments, 1,870 duplicates skipped, 18 held".
pub fn plan(Operation { plan, summary, action, .. }: &Operation) -> String {
    let mut targets: Vec<(&str, i64)> = Vec::new();
    for (target, count) in
        summary.lines.iter().filter_map(|line| Some((line.target.as_ref()?, line.count)))
    {
        match targets.iter_mut().find(|(queue, _)| *queue == target.queue) {
            Some((_, total)) => *total += count,
            None => targets.push((&target.queue, count)),
        }
    }
    let part = |(verdict, count): (&Verdict, &i64)| {
        let number = self::number(*count);
        match verdict {
            Verdict::Send if targets.len() > MOST_NAMED_TARGETS => {
                format!("{number} to {} queues", targets.len())
            }
            Verdict::Send => Vec::from_iter(
                targets.iter().map(|(queue, count)| format!("{} to {queue}", self::number(*count))),
            )
            .join(", "),
            Verdict::Apply => format!("{number} {}", fate(*verdict, *action)),
            Verdict::Duplicate => format!("{} skipped", self::count(*count, "duplicate")),
            Verdict::Processed => format!("{number} already processed"),
            Verdict::Unchanged | Verdict::Held | Verdict::Blocked => format!("{number} {verdict}"),
        }
    };
    if plan.is_empty() {
        "No message matches".into()
    } else {
        Vec::from_iter(plan.iter().map(part)).join(", ")
    }
}

/// What becomes of the messages of a plan's line. For those that are sent, their target follows.
pub fn fate(verdict: Verdict, action: Action) -> String {
    match verdict {
        Verdict::Send => "to ".into(),
        Verdict::Apply => format!("to be {}", verb(action).1.to_ascii_lowercase()),
        Verdict::Duplicate => "to be closed, not sent".into(),
        Verdict::Processed => "to be closed as processed".into(),
        Verdict::Held => "left open".into(),
        Verdict::Unchanged | Verdict::Blocked => "left alone".into(),
    }
}
