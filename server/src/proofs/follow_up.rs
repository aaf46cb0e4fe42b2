//! Asks the consumer's records about what was sent, at ever longer intervals, until they say "done".

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use nixie_api::{Target, Timestamp};
use tracing::warn;

use super::conclude;
use crate::{
    Error, Nixie, Result,
    access::SYSTEM_ACTOR,
    broker::Publisher,
    checks::{Asker, Question, Status},
    claims::take_with_contents,
    message::{
        Content,
        dedup::id_key,
        state::{AttemptState, Finding},
    },
    now,
    query::Text,
    store::{Attempt, Lease},
};

pub const FIRST_AFTER: Duration = Duration::from_secs(1);
/// A confirmed message is then left as replayed. One in doubt is asked about until it is settled.
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);
const LONGEST_INTERVAL_IN_DOUBT: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(500);

pub async fn run(nixie: Arc<Nixie>) {
    let work = async |lease| {
        if let Err(error) = keep_asking(&nixie, &lease).await {
            nixie.report(&error);
        }
    };
    nixie.whenever_leased("follow-up", &nixie.shutdown, work).await;
}

async fn keep_asking(nixie: &Nixie, lease: &Lease) -> Result<()> {
    let mut writer = nixie.write_under(lease).await?;
    writer.check_all_in_doubt(now()).await?;
    writer.commit().await?;
    loop {
        let mut reader = nixie.store.read().await?;
        let mut due = reader.attempts_to_check(now()).await?;
        let due = take_with_contents(&mut reader, &mut due).await?;
        drop(reader);
        let round = async {
            if due.is_empty() {
                tokio::time::sleep(POLL).await;
                return Ok(());
            }
            ask(nixie, lease, &due).await
        };
        nixie.shutdown.run_until_cancelled(round).await.ok_or(Error::Interrupted)??;
    }
}

async fn ask(nixie: &Nixie, lease: &Lease, due: &[(Attempt, Content)]) -> Result<()> {
    let questions: Vec<_> = due
        .iter()
        .filter_map(|(attempt, sent)| Some((attempt, question(nixie, attempt, sent)?)))
        .collect();
    // Before asking, so that a message which is consumed in between shows in one or the other.
    let (mut emptied, mut overdue) = (HashMap::new(), HashSet::new());
    for (attempt @ Attempt { state, target, written_at, .. }, question) in &questions {
        if *state == AttemptState::InDoubt
            && question.check.settle_after.is_some_and(|wait| *written_at + wait < now())
        {
            if !emptied.contains_key(target) {
                emptied.insert(target, is_empty(nixie, target).await == Some(true));
            }
            overdue.extend(emptied[target].then_some(attempt.id));
        }
    }
    let mut asker = Asker::default();
    let answers = asker.ask(&Vec::from_iter(questions.iter().map(|(_, one)| one))).await;
    if let Some(problem) = asker.problem() {
        warn!(problem, "A check gave no answer about what was sent; it is asked again later");
    }
    let answers: HashMap<_, _> =
        questions.iter().map(|(attempt, _)| attempt.id).zip(answers).collect();

    let mut writer = nixie.write_under(lease).await?;
    let ids: Vec<_> = due.iter().map(|(attempt, _)| attempt.uuid()).collect();
    let (mut done, mut never_sent, mut next) = (Vec::new(), Vec::new(), Vec::new());
    for attempt in writer.attempts(&ids).await? {
        let mut again = None;
        match answers.get(&attempt.id).filter(|_| AttemptState::LIVE.contains(&attempt.state)) {
            None => {}
            Some(Ok(Status::Done)) => done.push(attempt.message_id),
            Some(Ok(Status::NotDone))
                if attempt.state == AttemptState::InDoubt && overdue.contains(&attempt.id) =>
            {
                never_sent.push(attempt.message_id);
            }
            Some(_) => again = next_check(&attempt, now()),
        }
        next.push((attempt.uuid(), again));
    }
    conclude(&mut writer, SYSTEM_ACTOR, Finding::RecordedAsDone, &done).await?;
    conclude(&mut writer, SYSTEM_ACTOR, Finding::NeverRecorded, &never_sent).await?;
    writer.schedule_checks(&next).await?;
    Ok(writer.commit().await?)
}

fn question(nixie: &Nixie, attempt: &Attempt, sent: &Content) -> Option<Question> {
    let origin = nixie
        .origins
        .of(&attempt.target, attempt.origin.as_deref())
        .filter(|_| !attempt.is_return)?;
    let mut facts = nixie.frameworks.read(sent, &attempt.dead_letter_queue);
    // A new id is that of the attempt, and is the one that the consumer saw.
    let new_id = Some(attempt.uuid().to_string()).filter(|id| id_key(id) == attempt.sent_key);
    facts.message_id = new_id.or(facts.message_id);
    origin.question(&Text::of(sent, &facts, &nixie.decoder), &facts)?.ok()
}

/// Whether no message waits in it, or in a connection that the broker blocks. `None` if unknown.
async fn is_empty(nixie: &Nixie, target: &Target) -> Option<bool> {
    let mut publisher =
        Publisher::connect(nixie.vhost(&target.broker, &target.vhost)?).await.ok()?;
    // This rehearses a publish, which is what makes the broker say that it blocks.
    publisher.routes(&target.queue).await.ok()?;
    Some(publisher.depth(&target.queue).await.ok()?.ok()?.ready == 0)
}

fn next_check(attempt: &Attempt, now: Timestamp) -> Option<Timestamp> {
    let age = Duration::from_micros(now.micros().abs_diff(attempt.written_at.micros()));
    match attempt.state {
        AttemptState::Confirmed => (age < GIVE_UP_AFTER).then(|| now + age.max(FIRST_AFTER)),
        _ => Some(now + age.clamp(FIRST_AFTER, LONGEST_INTERVAL_IN_DOUBT)),
    }
}
