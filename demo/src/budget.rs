//! Try-confirm-cancel across two systems: manufacturing buys only what finance has set money aside for.

use anyhow::{Result, ensure};

use crate::World;

const BUDGET_CENTS: i64 = 100_000_000;
pub const SCHEMA: &str =
    "CREATE TABLE reservations (document TEXT PRIMARY KEY, cents INTEGER, status TEXT)";

/// Try. It cannot follow a cancellation that overtook it, since that took the key.
pub async fn reserve(world: &World, document: &str, cents: i64) -> Result<()> {
    let reserve = sqlx::query(
        "INSERT INTO reservations SELECT ?1, ?2, 'tried'
         WHERE ?2 + (SELECT coalesce(sum(cents), 0) FROM reservations WHERE status <> 'cancelled') <= ?3",
    );
    let reserved = reserve
        .bind(document)
        .bind(cents)
        .bind(BUDGET_CENTS)
        .execute(world.system("finance")?)
        .await?;
    ensure!(reserved.rows_affected() == 1, "the budget is spent");
    Ok(())
}

/// Confirm, or cancel. Either can be repeated.
pub async fn settle(world: &World, document: &str, is_approved: bool) -> Result<()> {
    let settle = match is_approved {
        true => {
            "UPDATE reservations SET status = 'confirmed' WHERE document = ? AND status = 'tried'"
        }
        false => {
            "INSERT INTO reservations VALUES (?, 0, 'cancelled') ON CONFLICT DO UPDATE SET status = 'cancelled' WHERE status = 'tried'"
        }
    };
    sqlx::query(settle).bind(document).execute(world.system("finance")?).await?;
    Ok(())
}
