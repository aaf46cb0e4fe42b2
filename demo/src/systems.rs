//! The office, manufacturing and finance systems. Each owns its documents, and asks the hub for their approval.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    World, bank, begin, budget,
    consumer::{Failure, consume},
    hub, outbox,
};

pub const SCHEMA: &str = "CREATE TABLE documents (id TEXT PRIMARY KEY, title TEXT, cents INTEGER, status TEXT DEFAULT 'pending')";

/// Also the request that goes to the hub.
#[derive(Serialize, Deserialize)]
pub struct Document {
    pub document: String,
    pub system: String,
    pub title: String,
    pub cents: i64,
    pub approver: String,
}

#[derive(Serialize, Deserialize)]
pub struct Callback {
    pub document: String,
    pub status: String,
}

pub fn callbacks(system: &str) -> String {
    format!("{system}.callbacks")
}

pub async fn submit(world: &World, new: &Document) -> Result<()> {
    let Document { document: id, system, title, cents, .. } = new;
    if system == "manufacturing" {
        budget::reserve(world, id, *cents).await?;
    }
    let mut transaction = begin(world.system(system)?).await?;
    sqlx::query("INSERT INTO documents (id, title, cents) VALUES (?, ?, ?)")
        .bind(id)
        .bind(title)
        .bind(cents)
        .execute(&mut *transaction)
        .await?;
    outbox::write(
        &mut transaction,
        &format!("request-{id}"),
        hub::QUEUE,
        &world.faults.serialised(json!(new)),
    )
    .await?;
    if world.faults.is_deleted_at_once(id) {
        sqlx::query("DELETE FROM documents WHERE id = ?")
            .bind(id)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

pub async fn has_document(world: &World, system: &str, id: &str) -> Result<bool> {
    Ok(sqlx::query("SELECT 1 FROM documents WHERE id = ?")
        .bind(id)
        .fetch_optional(world.system(system)?)
        .await?
        .is_some())
}

pub async fn take_callbacks(world: &World, system: &str) -> Result<()> {
    consume(world, &callbacks(system), async |_, callback| finish(world, system, callback).await)
        .await
}

async fn finish(
    world: &World,
    system: &str,
    Callback { document: id, status }: Callback,
) -> Result<(), Failure> {
    let is_approved = status == "approved";
    // First, since it can be repeated and what follows cannot.
    if system == "manufacturing" {
        budget::settle(world, &id, is_approved).await?;
    }
    let mut transaction = begin(world.system(system)?).await?;
    // The status guard: a second callback finds nothing to change.
    let finish = sqlx::query_scalar(
        "UPDATE documents SET status = ? WHERE id = ? AND status = 'pending' RETURNING cents",
    );
    let finished: Option<i64> =
        finish.bind(&status).bind(&id).fetch_optional(&mut *transaction).await?;
    if let Some(cents) = finished.filter(|_| is_approved && system == "finance") {
        outbox::write(
            &mut transaction,
            &format!("payment-{id}"),
            bank::QUEUE,
            &bank::Payment { document: id, cents },
        )
        .await?;
    }
    Ok(transaction.commit().await?)
}
