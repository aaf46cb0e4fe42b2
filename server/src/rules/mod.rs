//! Rules: a search, and what to do with its matches after a while.

mod worker;

use std::time::Duration;

use humantime_serde::re::humantime::parse_duration;
use nixie_api::{Action, AuditAction, Rule, RuleId, RuleSettings};

pub use worker::run;

use crate::{
    Error, Nixie, Result,
    access::Caller,
    now,
    query::{NumberField, Term},
    reasons,
    store::{NewAuditEntry, Reader, Writer},
};

const MOST_RULES: usize = 100;
const MOST_TRIES: usize = 10;
const LONGEST_DELAY: Duration = Duration::from_hours(24 * 365);

pub async fn list(nixie: &Nixie) -> Result<Vec<Rule>> {
    let (mut reader, mut all) = (nixie.store.read().await?, Vec::new());
    for row in reader.rules().await? {
        all.push(reader.with_counts(row.rule).await?);
    }
    Ok(all)
}

/// Changing a rule has it look at every open message again.
pub async fn save(
    nixie: &Nixie,
    caller: &Caller,
    id: Option<RuleId>,
    mut settings: RuleSettings,
) -> Result<Rule> {
    check(nixie, caller, &mut settings)?;
    let mut writer = nixie.store.write().await?;
    let others =
        Vec::from_iter(writer.rules().await?.into_iter().filter(|row| Some(row.rule.id) != id));
    if others.iter().any(|row| row.rule.settings.name == settings.name) {
        return Err(Error::Conflict(format!("There is already a rule named {:?}.", settings.name)));
    } else if others.len() >= MOST_RULES {
        return Err(Error::Conflict(format!("There can be at most {MOST_RULES} rules.")));
    } else if let Some(id) = id {
        find(&mut writer, id).await?;
    }
    let id = writer.save_rule(id, &settings, &caller.actor, &caller.person, now()).await?;
    let RuleSettings { name, query, action, delays } = &settings;
    let summary = format!(
        "Saved the rule {name}: {action} what matches {query:?} after {}",
        delays.join(", ")
    );
    writer.record(NewAuditEntry::new(&caller.actor, AuditAction::SaveRule, summary), now()).await?;
    commit(nixie, writer, id).await
}

fn check(
    nixie: &Nixie,
    caller: &Caller,
    RuleSettings { name, query, action, delays }: &mut RuleSettings,
) -> Result<()> {
    let invalid = |problem: &str| Err(Error::Invalid(problem.into()));
    (*name, *query) = (name.trim().into(), query.trim().into());
    let is_time = |term: &Term| {
        matches!(
            term,
            Term::Number(NumberField::Failed | NumberField::Captured | NumberField::Closed, ..)
        )
    };
    if !(1..=60).contains(&name.chars().count()) || name.contains(char::is_control) {
        return invalid("A rule's name takes 1 to 60 characters.");
    } else if caller.query(nixie, query)?.has_term(is_time) {
        return invalid(
            "A rule looks at each message once, so its search cannot name a time. Give it a delay.",
        );
    } else if nixie.mask.text(query) != *query || nixie.mask.text(name) != *name {
        return invalid("That holds what looks like a secret, and everyone can read a rule.");
    }
    delays.retain_mut(|delay| {
        *delay = delay.trim().into();
        !delay.is_empty()
    });
    match (*action, delays.len()) {
        (Action::Discard, _) if query.is_empty() => {
            return invalid("A rule that discards needs a search, or it would discard everything.");
        }
        (Action::Discard, 0) => delays.push("0s".into()),
        (Action::Discard, 1) | (Action::Replay, 1..=MOST_TRIES) => {}
        (Action::Discard, _) => return invalid("A rule that discards takes one delay."),
        (Action::Replay, _) => {
            return invalid("A rule that replays takes 1 to 10 delays, such as 1m, 10m and 1h.");
        }
        _ => return invalid("A rule's action is replay or discard."),
    }
    delays.iter().try_for_each(|text| delay(text).map(drop))
}

fn delay(text: &str) -> Result<Duration> {
    // `1m 10m` would be one delay, and `1M` a month.
    let is_plain = !text.contains('M')
        && !text.split_whitespace().skip(1).any(|part| part.starts_with(char::is_numeric));
    let delay = parse_duration(text).ok().filter(|delay| *delay <= LONGEST_DELAY && is_plain);
    delay.ok_or_else(|| {
        Error::Invalid(format!(
            "{text:?} is not a delay of up to a year, such as 30s, 10m, 1h or 7d. Commas separate delays."
        ))
    })
}

pub async fn delete(nixie: &Nixie, actor: &str, id: RuleId) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    let summary = format!("Deleted the rule {}", find(&mut writer, id).await?.settings.name);
    writer.delete_rule(id).await?;
    writer.record(NewAuditEntry::new(actor, AuditAction::DeleteRule, summary), now()).await?;
    Ok(writer.commit().await?)
}

pub async fn pause(nixie: &Nixie, actor: &str, id: RuleId, reason: Option<&str>) -> Result<Rule> {
    let why =
        format!("Paused by {actor}. {}", reasons::for_audit(nixie, reason)?.unwrap_or_default());
    let mut writer = nixie.store.write().await?;
    set_pause(&mut writer, actor, id, Some(why.trim_end())).await?;
    commit(nixie, writer, id).await
}

pub async fn resume(nixie: &Nixie, actor: &str, id: RuleId) -> Result<Rule> {
    let mut writer = nixie.store.write().await?;
    set_pause(&mut writer, actor, id, None).await?;
    commit(nixie, writer, id).await
}

/// For a database that was restored: the rule may be what the restore is to undo.
pub async fn pause_all(writer: &mut Writer, actor: &str, why: &str) -> Result<()> {
    for row in writer.rules().await? {
        set_pause(writer, actor, row.rule.id, Some(why)).await?;
    }
    Ok(())
}

async fn set_pause(writer: &mut Writer, actor: &str, id: RuleId, why: Option<&str>) -> Result<()> {
    let rule = find(writer, id).await?;
    if rule.paused.is_some() != why.is_some() {
        writer.set_rule_pause(id, why).await?;
        let (action, verb) = if why.is_some() {
            (AuditAction::PauseRule, "Paused")
        } else {
            (AuditAction::ResumeRule, "Resumed")
        };
        let entry =
            NewAuditEntry::new(actor, action, format!("{verb} the rule {}", rule.settings.name));
        writer.record(NewAuditEntry { reason: why, ..entry }, now()).await?;
    }
    Ok(())
}

async fn find(reader: &mut Reader, id: RuleId) -> Result<Rule> {
    reader
        .rules()
        .await?
        .into_iter()
        .map(|row| row.rule)
        .find(|rule| rule.id == id)
        .ok_or(Error::NotFound("rule", id))
}

async fn commit(nixie: &Nixie, mut writer: Writer, id: RuleId) -> Result<Rule> {
    let rule = find(&mut writer, id).await?;
    writer.commit().await?;
    Ok(nixie.store.read().await?.with_counts(rule).await?)
}
