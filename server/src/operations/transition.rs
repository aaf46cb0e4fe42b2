//! The actions that only change a message's state: discard, restore and settle.

use nixie_api::{Action, MessageId, MessageState, OperationItem, Outcome, Verdict};

use super::{
    job::{Job, ids},
    plan::Planned,
};
use crate::{
    Result,
    message::{
        state::{self, AttemptState, Event},
        verdict::Ruling,
    },
    now,
    store::{BATCH, ItemResult, Standing},
};

pub fn event(action: Action) -> Option<Event> {
    match action {
        Action::Replay | Action::Return | Action::Repair | Action::UndoRepair | Action::Erase => {
            None
        }
        Action::Discard => Some(Event::Discard),
        Action::Restore => Some(Event::Restore),
        Action::SettleSent => Some(Event::SettledSent),
        Action::SettleNotSent => Some(Event::SettledNotSent),
    }
}

/// The undoing of a discard must not open what has been processed or returned since.
fn applies_in(job: &Job<'_>, event: Event) -> &'static [MessageState] {
    match (event, job.request.operation) {
        (Event::Restore, Some(_)) => &[MessageState::Discarded],
        _ => event.transition().0,
    }
}

pub async fn plan(job: &Job<'_>, event: Event, ids: &[MessageId]) -> Result<Vec<Planned>> {
    let plan = |Standing { id, state, revision, .. }| {
        let ruling = if applies_in(job, event).contains(&state) {
            Ruling::Apply
        } else {
            Ruling::in_wrong_state(state)
        };
        Planned::new(id, revision, ruling)
    };
    Ok(job.nixie.store.read().await?.standings(ids).await?.into_iter().map(plan).collect())
}

/// For the items with that verdict.
pub async fn run(job: &Job<'_>, verdict: Verdict, event: Event) -> Result<()> {
    let mut after = 0;
    loop {
        let items = job.pending(verdict, after, BATCH).await?;
        let Some(last) = items.last() else { return Ok(()) };
        after = last.id;

        let mut writer = job.step().await?;
        let standings = writer.standings(&ids(&items)).await?;
        let unseen = writer.attempted_since_plan(job.id, &ids(&items)).await?;
        let (mut applied, mut results) = (Vec::new(), Vec::new());
        for item in &items {
            // A message can leave a state and come back to it, and is then another matter.
            let tried = unseen
                .contains(&item.id)
                .then(|| "A replay of it was tried after the plan was made.".into());
            let change = change_since_plan(item, &standings, applies_in(job, event)).or(tried);
            // In a replay, only what is sent counts as done.
            let outcome = if change.is_none() && verdict == Verdict::Apply {
                Outcome::Done
            } else {
                Outcome::Skipped
            };
            applied.extend(change.is_none().then_some(item.id));
            results.push(ItemResult::new(item.id, outcome, change));
        }
        if event == Event::SettledSent {
            let attempts = writer.attempts_of(&applied).await?.into_iter();
            let returns =
                attempts.filter(|one| one.is_return && one.state == AttemptState::InDoubt);
            writer
                .apply(Event::PutBack, &Vec::from_iter(returns.map(|one| one.message_id)))
                .await?;
        }
        writer.apply(event, &applied).await?;
        if verdict != Verdict::Apply {
            writer.count_closed(job.id, applied.len()).await?;
        }
        writer.finish_items(job.id, &results, now()).await?;
        writer.commit().await?;
    }
}

/// Why the item must be left alone after all.
pub fn change_since_plan(
    item: &OperationItem,
    standings: &[Standing],
    states: &[MessageState],
) -> Option<String> {
    match standings
        .binary_search_by_key(&item.id, |standing| standing.id)
        .map(|index| &standings[index])
    {
        Err(_) => Some("It no longer exists.".into()),
        Ok(now) if !states.contains(&now.state) => Some(format!(
            "It changed after the plan was made, and is {}.",
            state::in_words(now.state)
        )),
        Ok(now) if now.revision != item.revision => {
            Some("It was edited after the plan was made.".into())
        }
        Ok(_) => None,
    }
}
