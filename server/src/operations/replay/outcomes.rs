//! Records what became of the messages of a window.

use nixie_api::{Action, MessageId, Outcome, Target};
use uuid::Uuid;

use super::recovery::{self, doubt};
use crate::{
    Result,
    broker::Fate,
    message::state::Event,
    now,
    operations::job::Job,
    store::{ItemResult, Writer},
};

/// One message that a window tried to publish.
pub struct Sent {
    pub id: MessageId,
    pub attempt: Uuid,
    pub target: Target,
    pub fate: Fate,
}

impl Sent {
    /// Whether its item can be pending still, once this is recorded.
    pub fn may_go_again(&self) -> bool {
        matches!(self.fate, Fate::Withheld | Fate::Unknown(_))
    }
}

/// Even if the operation was paused or cancelled meanwhile: these messages did go out.
pub async fn insist_on_recording(job: &Job<'_>, sent: &[Sent]) -> Result<()> {
    if sent.is_empty() {
        return Ok(());
    }
    let write = || async {
        let mut writer = job.nixie.write_under(job.lease).await?;
        record(job, &mut writer, sent).await?;
        Ok(writer.commit().await?)
    };
    job.nixie.insist(write).await
}

pub async fn record(job: &Job<'_>, writer: &mut Writer, sent: &[Sent]) -> Result<()> {
    if sent.is_empty() {
        return Ok(());
    }
    // If an earlier try of this write did commit, the messages may be on other attempts by now.
    let settled = writer.settled(&Vec::from_iter(sent.iter().map(|one| one.attempt))).await?;
    let with = |is_wanted: fn(&Fate) -> bool| -> Vec<_> {
        let pending = sent.iter().filter(|one| !settled.contains(&one.attempt));
        pending.filter(|one| is_wanted(&one.fate)).map(|one| one.id).collect()
    };
    let arrival =
        if job.request.action == Action::Return { Event::PutBack } else { Event::Confirmed };
    writer.apply(arrival, &with(|fate| *fate == Fate::Confirmed)).await?;
    let refused = with(|fate| !matches!(fate, Fate::Confirmed | Fate::Unknown(_)));
    writer.apply(Event::Refused, &refused).await?;
    let withheld = sent.iter().filter(|one| one.fate == Fate::Withheld);
    writer.forget_unpublished(&Vec::from_iter(withheld.map(|one| one.attempt))).await?;
    let doubtful = doubt(job, writer, with(|fate| matches!(fate, Fate::Unknown(_)))).await?;

    // Of the others, some are to be sent again, and a second death or a receipt has settled the rest.
    let mut results = Vec::from_iter(sent.iter().filter_map(result));
    results.retain(|result| result.outcome != Outcome::InDoubt || doubtful.contains(&result.id));
    if results.len() < sent.len() {
        let (_, arrived) = recovery::unrecorded(job, writer).await?;
        results.extend(arrived.into_iter().map(|id| ItemResult::new(id, Outcome::Done, None)));
    }
    Ok(writer.finish_items(job.id, &results, now()).await?)
}

fn result(Sent { id, target: Target { queue, .. }, fate, .. }: &Sent) -> Option<ItemResult> {
    let (outcome, reason) = match fate {
        Fate::Confirmed => return Some(ItemResult::new(*id, Outcome::Done, None)),
        Fate::Withheld => return None,
        Fate::Returned => (
            Outcome::Failed,
            format!(
                "The broker returned it: the queue {queue:?} is gone, or is not bound to Nixie's exchange."
            ),
        ),
        Fate::Nacked => {
            (Outcome::Failed, format!("The queue {queue:?} refused it. It may be full."))
        }
        Fate::Unsendable(reason) => (Outcome::Failed, reason.clone()),
        Fate::Unknown(reason) => (Outcome::InDoubt, reason.clone()),
    };
    Some(ItemResult::new(*id, outcome, reason))
}
