//! A message is written in the transaction of the change that it tells of, and relayed afterwards.

use std::time::Duration;

use anyhow::{Result, ensure};
use lapin::BasicProperties;
use serde::Serialize;
use sqlx::{SqliteConnection, SqlitePool};

use crate::World;

pub const SCHEMA: &str = "CREATE TABLE outbox (id TEXT PRIMARY KEY, queue TEXT, body TEXT, status TEXT DEFAULT 'pending')";

pub async fn write(
    transaction: &mut SqliteConnection,
    id: &str,
    queue: &str,
    body: &impl Serialize,
) -> Result<()> {
    let insert = sqlx::query("INSERT INTO outbox (id, queue, body) VALUES (?, ?, ?)");
    insert.bind(id).bind(queue).bind(serde_json::to_string(body)?).execute(transaction).await?;
    Ok(())
}

pub async fn relay(world: &World, database: &SqlitePool) -> Result<()> {
    loop {
        // So that two relays never take the same row. One that dies now leaves the row stuck.
        let take = "UPDATE outbox SET status = 'sending' WHERE status = 'pending' RETURNING id, queue, body";
        for (id, queue, body) in
            sqlx::query_as::<_, (String, String, String)>(take).fetch_all(database).await?
        {
            if world.faults.relay_dies_over(&id) {
                continue;
            }
            let queue = world.faults.misspelled(&id, queue);
            let status = async |status: &str| {
                sqlx::query("UPDATE outbox SET status = ? WHERE id = ?")
                    .bind(status)
                    .bind(&id)
                    .execute(database)
                    .await
            };
            let properties = BasicProperties::default()
                .with_message_id(id.as_str().into())
                .with_content_type("application/json".into());
            publish(world, &queue, body.as_bytes(), properties).await?;
            status(if world.faults.confirm_is_lost(&id) { "pending" } else { "sent" }).await?;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Without `mandatory`, as is all too usual: the broker also confirms what reaches no queue.
pub async fn publish(
    world: &World,
    queue: &str,
    body: &[u8],
    properties: BasicProperties,
) -> Result<()> {
    let confirm = world
        .channel
        .basic_publish(
            "".into(),
            queue.into(),
            Default::default(),
            body,
            properties.with_delivery_mode(2),
        )
        .await?;
    ensure!(confirm.await?.is_ack(), "the broker refused a message");
    Ok(())
}
