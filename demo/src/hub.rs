//! The hub makes one to-do of each request, and calls its system back once the approver has decided.

use std::time::Duration;

use anyhow::Result;

use crate::{
    World, begin,
    consumer::{Failure, consume},
    outbox,
    systems::{self, Callback, Document},
};

pub const QUEUE: &str = "hub.requests";
pub const SCHEMA: &str = "
    CREATE TABLE todos (document TEXT, system TEXT, title TEXT, cents INTEGER, approver TEXT, status TEXT DEFAULT 'open');
    CREATE TABLE consumed (message_id TEXT PRIMARY KEY)";
const TEAMS: [&str; 3] = ["team-leads", "purchasing", "treasury"];

pub async fn take_requests(world: &World) -> Result<()> {
    consume(world, QUEUE, async |id, request| create_todo(world, id, request).await).await
}

async fn create_todo(
    world: &World,
    message_id: &str,
    Document { document, system, title, cents, approver }: Document,
) -> Result<(), Failure> {
    if !systems::has_document(world, &system, &document).await? {
        return Err(Failure::lasting(
            "DocumentNotFound",
            format!("{system} has no document {document}"),
        ));
    }
    look_up(world, &approver)?;
    let mut transaction = begin(&world.hub).await?;
    let log =
        sqlx::query("INSERT INTO consumed VALUES (?) ON CONFLICT DO NOTHING").bind(message_id);
    if log.execute(&mut *transaction).await?.rows_affected() == 1 {
        let insert = sqlx::query(
            "INSERT INTO todos (document, system, title, cents, approver) VALUES (?, ?, ?, ?, ?)",
        );
        insert
            .bind(document)
            .bind(system)
            .bind(title)
            .bind(cents)
            .bind(approver)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// The company's directory, which is another team's service.
fn look_up(world: &World, approver: &str) -> Result<(), Failure> {
    if world.faults.directory_is_down() {
        Err(Failure::passing("DirectoryUnavailable", "No answer from the directory in 3000 ms"))
    } else if TEAMS.contains(&approver) {
        Ok(())
    } else {
        Err(Failure::lasting(
            "ApproverGone",
            format!("The directory answered 410: {approver} was merged into purchasing"),
        ))
    }
}

/// They approve all but every seventh.
pub async fn let_approvers_work(world: &World) -> Result<()> {
    loop {
        let mut transaction = begin(&world.hub).await?;
        // The status guard: a to-do is decided once.
        let decide = "UPDATE todos SET status = iif(cents % 700 = 0, 'rejected', 'approved') WHERE status = 'open' RETURNING document, system, status";
        for (document, system, status) in sqlx::query_as::<_, (String, String, String)>(decide)
            .fetch_all(&mut *transaction)
            .await?
        {
            let id = format!("callback-{document}");
            outbox::write(
                &mut transaction,
                &id,
                &systems::callbacks(&system),
                &Callback { document, status },
            )
            .await?;
        }
        transaction.commit().await?;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
