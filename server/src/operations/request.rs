//! Refuses a request that no plan could be made for.

use std::num::NonZeroU32;

use nixie_api::{Action, MessageId, OperationId, OperationRequest, Right};

use super::replay::LONGEST_DEFAULT_WATCH;
use crate::{
    Error, Nixie, Result,
    access::Caller,
    message::value::is_queue_name,
    now, reasons, repair,
    store::{BATCH, Reader},
};

pub const MAX_IDS: usize = 50_000;

fn invalid<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(problem.into()))
}

/// Also tidies it.
pub async fn check(nixie: &Nixie, caller: &Caller, request: &mut OperationRequest) -> Result<()> {
    check_rights(caller, request)?;
    request.reason = reasons::for_audit(nixie, request.reason.as_deref())?;
    check_options(request)?;
    let mut reader = nixie.store.read().await?;
    match (&mut request.ids, &request.query, request.operation) {
        (None, None, Some(earlier)) => {
            check_earlier(&mut reader, caller, request.action, earlier).await
        }
        _ if request.action == Action::UndoRepair => {
            invalid("Name the repair to undo with `operation`, and select nothing else.")
        }
        (None, Some(query), None) => caller.query(nixie, query).map(drop),
        (Some(ids), None, None) if (1..=MAX_IDS).contains(&ids.len()) => {
            ids.sort_unstable();
            ids.dedup();
            check_exist(&mut reader, caller, ids).await
        }
        (Some(_), None, None) => {
            invalid(format!("`ids` takes 1 to {MAX_IDS} ids. Select more with `query`."))
        }
        _ => invalid("Select the messages with one of `ids`, `query` and `operation`."),
    }
}

/// The selection is another matter: what is outside the caller's origins does not exist.
pub fn check_rights(caller: &Caller, request: &OperationRequest) -> Result<()> {
    caller.require(Right::Role(request.action.least_role()))?;
    match request.target.as_ref().filter(|target| !caller.may_reach(target)) {
        Some(target) => {
            Err(Error::Forbidden(format!("The queue {target:?} is not one of your origins.")))
        }
        None => Ok(()),
    }
}

pub fn check_options(request: &OperationRequest) -> Result<()> {
    let action = request.action;
    let (replays, publishes) = (action == Action::Replay, action.publishes());
    let options = [
        ("target", request.target.is_some(), replays),
        ("force", request.force, publishes),
        ("new_ids", request.new_ids, replays),
        ("ramp", request.ramp.is_some(), replays),
        ("watch", request.watch.is_some(), replays),
        ("allow_default_exchange", request.allow_default_exchange, publishes),
        ("rate", request.rate.is_some(), publishes),
        ("max_backlog", request.max_backlog.is_some(), publishes),
        ("start_at", request.start_at.is_some(), publishes),
        ("fixes", !request.fixes.is_empty(), action == Action::Repair),
    ];
    if let Some((name, ..)) = options.iter().find(|(_, is_given, applies)| *is_given && !applies) {
        return invalid(format!("The action {action} takes no `{name}`."));
    }
    if request.target.as_deref().is_some_and(|queue| !is_queue_name(queue)) {
        return invalid("`target` is the name of a queue, which takes 1 to 255 bytes.");
    }
    if action == Action::Repair {
        repair::check(&request.fixes).map_err(Error::Invalid)
    } else {
        Ok(())
    }
}

/// Whether any part of its pace lets more go, or sooner.
pub fn is_hastier(new: &OperationRequest, old: &OperationRequest) -> bool {
    let is_looser = |new: Option<NonZeroU32>, old: Option<_>| {
        new.unwrap_or(NonZeroU32::MAX) > old.unwrap_or(NonZeroU32::MAX)
    };
    let watches_less = match (new.watch, old.watch) {
        (Some(seconds), None) => u64::from(seconds.get()) < LONGEST_DEFAULT_WATCH.as_secs(),
        (new, old) => new < old,
    };
    is_looser(new.rate, old.rate)
        || is_looser(new.max_backlog, old.max_backlog)
        || (old.start_at > Some(now()) && new.start_at < old.start_at)
        || (old.ramp != Some(false) && (new.ramp == Some(false) || watches_less))
}

async fn check_earlier(
    reader: &mut Reader,
    caller: &Caller,
    action: Action,
    id: OperationId,
) -> Result<()> {
    let is_in_sight = reader.sees_operation(&caller.sight, id).await?;
    match reader.operation(id).await?.map(|row| row.operation).filter(|_| is_in_sight) {
        None => invalid(format!("There is no operation {id}.")),
        Some(earlier) if earlier.started_at.is_none() || earlier.finished_at.is_none() => invalid(
            format!("Operation {id} has not run to an end. Wait for that, or cancel its run."),
        ),
        Some(earlier) if action == Action::UndoRepair && earlier.action != Action::Repair => {
            invalid(format!("Operation {id} is not a repair."))
        }
        Some(_) => Ok(()),
    }
}

async fn check_exist(reader: &mut Reader, caller: &Caller, ids: &[MessageId]) -> Result<()> {
    for wanted in ids.chunks(BATCH) {
        let mut found = reader.messages(wanted).await?;
        found.retain(|message| caller.sight.scope.has(message.origin.as_ref()));
        let is_missing =
            |id: &&MessageId| found.binary_search_by_key(*id, |message| message.id).is_err();
        if let Some(missing) = wanted.iter().find(is_missing) {
            return invalid(format!("There is no message {missing}."));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_that_may_end_sooner_is_hastier() {
        let watching = |seconds| OperationRequest {
            watch: NonZeroU32::new(seconds),
            ..OperationRequest::new(Action::Replay)
        };
        // 0 stands for the default.
        for (old, new, expected) in [
            (0, 0, false),
            (0, 1, true),
            (0, 600, false),
            (5, 0, true),
            (5, 4, true),
            (5, 6, false),
        ] {
            assert_eq!(is_hastier(&watching(new), &watching(old)), expected, "{old} to {new}");
        }
    }
}
