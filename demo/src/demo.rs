//! A to-do hub that gathers approvals from three systems, and calls back when one is finished.
//! Each has its own SQLite file, and they talk only through RabbitMQ. docs/tour.md walks through it.

mod bank;
mod budget;
mod consumer;
mod hub;
mod morning;
mod outbox;
mod systems;

use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use lapin::{Channel, Connection, options::QueueDeclareOptions, types::FieldTable};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions},
};

use morning::Faults;

pub const SYSTEMS: [&str; 3] = ["office", "manufacturing", "finance"];
pub const DEAD_LETTERS: &str = "approvals.dlq";

pub struct World {
    pub channel: Channel,
    /// In the order of [`SYSTEMS`].
    systems: Vec<SqlitePool>,
    pub hub: SqlitePool,
    pub bank: SqlitePool,
    pub faults: Faults,
}

impl World {
    pub fn system(&self, name: &str) -> Result<&SqlitePool> {
        Ok(&self.systems
            [SYSTEMS.iter().position(|known| *known == name).context("there is no such system")?])
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, url, folder] = &Vec::from_iter(std::env::args())[..] else {
        anyhow::bail!("usage: demo AMQP_URL FOLDER")
    };
    let connection = Connection::connect(url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    let callbacks = SYSTEMS.map(systems::callbacks);
    for queue in callbacks.iter().map(String::as_str).chain([hub::QUEUE, bank::QUEUE, DEAD_LETTERS])
    {
        channel
            .queue_declare(queue.into(), QueueDeclareOptions::durable(), FieldTable::default())
            .await?;
    }

    let folder = Path::new(folder);
    let world = World {
        channel,
        systems: try_join_all(
            SYSTEMS.map(|name| open(folder, name, [systems::SCHEMA, budget::SCHEMA])),
        )
        .await?,
        hub: open(folder, "hub", [hub::SCHEMA]).await?,
        bank: open(folder, "bank", [bank::SCHEMA]).await?,
        faults: Faults::default(),
    };
    let world = &world;
    let relays =
        world.systems.iter().chain([&world.hub]).map(|database| outbox::relay(world, database));
    tokio::try_join!(
        try_join_all(relays),
        try_join_all(SYSTEMS.map(|name| systems::take_callbacks(world, name))),
        hub::take_requests(world),
        hub::let_approvers_work(world),
        bank::take_payments(world),
        morning::play(world),
    )
    .map(drop)
}

async fn open<const N: usize>(
    folder: &Path,
    name: &str,
    schemas: [&'static str; N],
) -> Result<SqlitePool> {
    let options = SqliteConnectOptions::new().filename(folder.join(format!("{name}.db")));
    let options = options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
    let database = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
    for schema in schemas.into_iter().chain([outbox::SCHEMA]) {
        sqlx::raw_sql(schema).execute(&database).await?;
    }
    Ok(database)
}

/// Nixie writes to an outbox too, and a transaction that began by reading could not wait for that.
pub async fn begin(database: &SqlitePool) -> sqlx::Result<sqlx::SqliteTransaction<'static>> {
    database.begin_with("BEGIN IMMEDIATE").await
}
