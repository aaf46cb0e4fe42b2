//! Pays out guarantees. It has no defence against duplicates: whatever arrives twice is paid twice.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    World,
    consumer::{Failure, consume},
};

pub const QUEUE: &str = "bank.payments";
pub const SCHEMA: &str = "CREATE TABLE payments (document TEXT, cents INTEGER)";

#[derive(Serialize, Deserialize)]
pub struct Payment {
    pub document: String,
    pub cents: i64,
}

pub async fn take_payments(world: &World) -> Result<()> {
    consume(world, QUEUE, async |_, payment| pay(world, payment).await).await
}

async fn pay(world: &World, Payment { document, cents }: Payment) -> Result<(), Failure> {
    if world.faults.bank_is_down() {
        return Err(Failure::passing(
            "BankUnavailable",
            format!("The bank refused the connection while paying {document}"),
        ));
    }
    sqlx::query("INSERT INTO payments VALUES (?, ?)")
        .bind(document)
        .bind(cents)
        .execute(&world.bank)
        .await?;
    Ok(())
}
