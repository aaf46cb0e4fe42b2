//! Delivers each alert to each destination at least once, trying for up to a day.

use std::time::Duration;

use nixie_api::{AlertEvent, DeliveryState};

use crate::{
    Nixie, Result,
    destinations::{Destination, Notice},
    now,
    store::{Lease, NewAlert},
};

const POLL: Duration = Duration::from_secs(1);
/// With the poll after it, since DingTalk and WeCom take 20 messages a minute.
const REST: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_mins(10);
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);
/// Longer than the alarm outlasts one failed write.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(15);

pub async fn send(
    nixie: &Nixie,
    destination: &Destination,
    NewAlert { uuid, event, title, text, path, at }: &NewAlert,
) -> std::result::Result<(), String> {
    let prefix = nixie.alerts.name.as_ref().map_or("Nixie".into(), |name| format!("Nixie {name}"));
    let link = format!("{}{path}", nixie.alerts.console_url);
    let notice = Notice {
        id: uuid,
        event: *event,
        at: *at,
        title: format!("[{prefix}] {title}"),
        text,
        link,
    };
    destination.send(&notice, now()).await.map_err(|problem| nixie.mask.text(&problem).into())
}

/// It never returns `Ok`.
pub async fn deliver(nixie: &Nixie, destination: &Destination, lease: &Lease) -> Result<()> {
    loop {
        let due = nixie.store.read().await?.due_delivery(&destination.name, now()).await?;
        if let Some(due) = due {
            drop(nixie.write_under(lease).await?);
            let problem = send(nixie, destination, &due.alert).await.err();
            let state = match &problem {
                None => DeliveryState::Sent,
                Some(problem) => {
                    tracing::warn!(
                        destination = destination.name,
                        problem,
                        "An alert was not delivered"
                    );
                    if due.alert.at + GIVE_UP_AFTER < now() {
                        DeliveryState::Failed
                    } else {
                        DeliveryState::Pending
                    }
                }
            };
            let next_at = now() + LONGEST_WAIT.min(Duration::from_secs(2 << due.tries.min(10)));
            // Else it would be sent again and again while the database is down.
            let record = || async {
                let mut writer = nixie.write_under(lease).await?;
                writer
                    .record_delivery(
                        due.alert_id,
                        &destination.name,
                        state,
                        problem.as_deref(),
                        next_at,
                    )
                    .await?;
                Ok(writer.commit().await?)
            };
            nixie.insist(record).await?;
            tokio::time::sleep(REST).await;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A database that takes no writes stops capture, and no outbox can hold that news. So each replica tells it directly.
pub async fn tell_of_outages(nixie: &Nixie) {
    let (mut lasted, mut told) = (Duration::ZERO, Vec::new());
    loop {
        tokio::time::sleep(POLL).await;
        let Some(problem) = nixie.alarm.problem() else {
            (lasted, told) = (Duration::ZERO, Vec::new());
            continue;
        };
        lasted += POLL;
        if lasted.as_millis().is_multiple_of(OUTAGE_PATIENCE.as_millis()) {
            let alert = NewAlert::new(
                AlertEvent::CaptureStopped,
                "Nothing is being captured".into(),
                problem,
                "/queues".into(),
                now(),
            );
            for destination in nixie.alerts.destinations.iter().filter(|one| one.takes(alert.event))
            {
                if !told.contains(&&destination.name)
                    && send(nixie, destination, &alert).await.is_ok()
                {
                    told.push(&destination.name);
                }
            }
        }
    }
}
