//! Gathers the conditions that are new into few alerts, however many there are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use nixie_api::AlertEvent;

use super::conditions::{self, Condition, Thresholds};
use crate::{
    Nixie, Result, now,
    store::{Lease, NewAlert},
};

const POLL: Duration = Duration::from_secs(1);
/// An incident has this long to stop growing, before it is told as it is.
const LONGEST_GATHERING: Duration = Duration::from_secs(30);
const MOST_NAMED: usize = 5;
const MOST_LINE_BYTES: usize = 300;

/// It never returns `Ok`.
pub async fn keep_watch(nixie: &Nixie, lease: &Lease) -> Result<()> {
    let (mut thresholds, mut first_seen) = (Thresholds::default(), HashMap::new());
    loop {
        let began = Instant::now();
        let mut present = conditions::present(nixie).await?;
        let rest = POLL.max(began.elapsed() * 20).min(LONGEST_GATHERING);
        present.extend_from_slice(thresholds.passed(nixie).await?);
        let told = forget_what_is_over(nixie, lease, &present).await?;
        present.retain(|one| !told.contains(&one.key));
        first_seen = present
            .iter()
            .map(|one| {
                (one.key.clone(), first_seen.get(&one.key).copied().unwrap_or_else(Instant::now))
            })
            .collect();

        let mut by_event = BTreeMap::<_, Vec<_>>::new();
        present.into_iter().for_each(|one| by_event.entry(one.event).or_default().push(one));
        for (event, new) in by_event {
            let ages = || new.iter().map(|one| first_seen[&one.key].elapsed());
            let is_ripe = ages().all(|age| age >= patience(event))
                || ages().any(|age| age >= LONGEST_GATHERING);
            if is_ripe && (is_urgent(event) || has_been_quiet(nixie, event).await?) {
                raise(nixie, lease, event, new).await?;
            }
        }
        tokio::time::sleep(rest).await;
    }
}

/// Each of these is rare and waits for a person, so an earlier one must not hold it back.
fn is_urgent(event: AlertEvent) -> bool {
    matches!(event, AlertEvent::CaptureStopped | AlertEvent::Doubt | AlertEvent::Approval)
}

async fn has_been_quiet(nixie: &Nixie, event: AlertEvent) -> Result<bool> {
    let last = nixie.store.read().await?.last_alert_at(event).await?;
    Ok(last.is_none_or(|last| last + nixie.alerts.quiet <= now()))
}

/// What heals by itself within this time is not worth waking anyone.
fn patience(event: AlertEvent) -> Duration {
    Duration::from_secs(if event == AlertEvent::CaptureStopped { 10 } else { 2 })
}

/// Returns the keys that were told and still count. One that comes back within the quiet time is no news.
async fn forget_what_is_over(
    nixie: &Nixie,
    lease: &Lease,
    present: &[Condition],
) -> Result<HashSet<String>> {
    let present = HashSet::<&String>::from_iter(present.iter().map(|one| &one.key));
    let (mut told, mut changes) = (HashSet::new(), Vec::new());
    for (key, gone_at) in nixie.store.read().await?.told_conditions().await? {
        match (present.contains(&key), gone_at) {
            (true, Some(_)) => changes.push((key.clone(), None)),
            (false, None) => changes.push((key.clone(), Some(now()))),
            (false, Some(at)) if at + nixie.alerts.quiet < now() => {
                changes.push((key.clone(), Some(at)))
            }
            _ => {}
        }
        told.insert(key);
    }
    if !changes.is_empty() {
        let mut writer = nixie.write_under(lease).await?;
        writer.save_conditions(&changes).await?;
        writer.forget_conditions(now() - nixie.alerts.quiet).await?;
        writer.commit().await?;
    }
    Ok(told)
}

async fn raise(
    nixie: &Nixie,
    lease: &Lease,
    event: AlertEvent,
    mut new: Vec<Condition>,
) -> Result<()> {
    new.sort_by_key(|one| Reverse(one.weight));
    let mut lines = Vec::new();
    for one in new.iter().take(MOST_NAMED) {
        let (title, text) = one.in_words(nixie).await?;
        lines.push([title, text].map(|text| one_line(&nixie.mask.text(&text))));
    }
    let (title, text, path) = match &lines[..] {
        [[title, text]] => (title.clone(), text.clone(), new[0].path.clone()),
        _ => {
            let named =
                lines.iter().map(|[title, text]| format!("{title}. {text}").trim_end().to_owned());
            let rest =
                (new.len() > MOST_NAMED).then(|| format!("And {} more.", new.len() - MOST_NAMED));
            let path = match event {
                AlertEvent::NewGroup | AlertEvent::RegressedGroup => "/groups",
                AlertEvent::Discrepancy | AlertEvent::FailedRun => "/ledger",
                _ => "/",
            };
            (
                format!("{}, and {} more", lines[0][0], new.len() - 1),
                Vec::from_iter(named.chain(rest)).join("\n"),
                path.into(),
            )
        }
    };
    let destinations = Vec::from_iter(
        nixie
            .alerts
            .destinations
            .iter()
            .filter(|one| one.takes(event))
            .map(|one| one.name.as_str()),
    );
    let mut writer = nixie.write_under(lease).await?;
    writer.save_conditions(&Vec::from_iter(new.into_iter().map(|one| (one.key, None)))).await?;
    if !destinations.is_empty() {
        writer.insert_alert(&NewAlert::new(event, title, text, path, now()), &destinations).await?;
    }
    Ok(writer.commit().await?)
}

fn one_line(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MOST_LINE_BYTES)];
    kept.replace(|one: char| one.is_control() || matches!(one, '\u{2028}' | '\u{2029}'), " ")
        + if kept.len() < text.len() { "…" } else { "" }
}
