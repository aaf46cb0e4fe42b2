//! The actions that only change a message's state: discard, restore and settle.

use nixie_api::{Action, MessageId, OperationItem, Outcome, Verdict};

use super::{
    job::{Job, ids},
    plan::Planned,
};
use crate::{
    Result,
    message::{
        state::{self, Event},
        verdict::Ruling,
    },
    now,
    store::{BATCH, ItemResult, Standing},
};

pub fn event(action: Action) -> Option<Event> {
    match action {
        Action::Replay => None,
        Action::Discard => Some(Event::Discard),
        Action::Restore => Some(Event::Restore),
        Action::SettleSent => Some(Event::SettledSent),
        Action::SettleNotSent => Some(Event::SettledNotSent),
    }
}

pub async fn plan(job: &Job<'_>, event: Event, ids: &[MessageId]) -> Result<Vec<Planned>> {
    let plan = |Standing { id, state, revision, .. }| {
        let ruling =
            if event.applies_to(state) { Ruling::Apply } else { Ruling::in_wrong_state(state) };
        Planned { id, revision, ruling, target: None, changes: Vec::new() }
    };
    Ok(job.nixie.store.read().await?.standings(ids).await?.into_iter().map(plan).collect())
}

pub async fn run(job: &Job<'_>, event: Event) -> Result<()> {
    let mut after = 0;
    loop {
        let items = job.pending(Verdict::Apply, after, BATCH).await?;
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
            let change = change_since_plan(item, &standings, event).or(tried);
            let outcome = if change.is_none() { Outcome::Done } else { Outcome::Skipped };
            applied.extend(change.is_none().then_some(item.id));
            results.push(ItemResult::new(item.id, outcome, change));
        }
        writer.apply(event, &applied).await?;
        writer.finish_items(job.id, &results, now()).await?;
        writer.commit().await?;
    }
}

/// Why the event must not happen to the item after all.
pub fn change_since_plan(
    item: &OperationItem,
    standings: &[Standing],
    event: Event,
) -> Option<String> {
    match standings
        .binary_search_by_key(&item.id, |standing| standing.id)
        .map(|index| &standings[index])
    {
        Err(_) => Some("It no longer exists.".into()),
        Ok(now) if !event.applies_to(now.state) => Some(format!(
            "It changed after the plan was made, and is {}.",
            state::in_words(now.state)
        )),
        Ok(now) if now.revision != item.revision => {
            Some("It was edited after the plan was made.".into())
        }
        Ok(_) => None,
    }
}
