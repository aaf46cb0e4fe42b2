//! A reconciliation beside merely reading its two sides.

use std::{fs, io::Write, time::Instant};

use futures_util::TryStreamExt;
use sqlx::{Connection, Executor, MySqlConnection, PgConnection, SqliteConnection};

use crate::support::*;

const ROWS: usize = 1_000_000;
/// The sides differ in one row of each thousand.
const DIFFERENCES: i64 = 1000;
const QUERY: &str = r#"SELECT id AS "key", amount, status, day FROM t"#;

pub async fn run() {
    println!("\nReconciling {ROWS} rows a side");
    let (postgres, sqlite, mariadb) =
        (Database::postgres().await, Database::sqlite(), Database::mariadb().await);
    postgres.execute(
        "CREATE TABLE t AS SELECT 'Doc-' || n AS id, CAST(n / 100.0 AS NUMERIC(12, 2)) AS amount,
            CASE WHEN n % 1000 = 0 THEN 'open' ELSE 'paid' END AS status, DATE '2027-01-01' + n % 28 AS day FROM generate_series(1, 1000000) n",
    ).await;
    sqlite.execute(
        "CREATE TABLE t AS WITH RECURSIVE s (n) AS (SELECT 1000000 UNION ALL SELECT n - 1 FROM s WHERE n > 1)
         SELECT 'Doc-' || n AS id, n / 100.0 AS amount, 'paid' AS status, printf('2027-01-%02d', 1 + n % 28) AS day FROM s",
    ).await;
    mariadb.execute(
        "CREATE TABLE t COLLATE utf8mb4_general_ci AS SELECT concat('Doc-', seq) AS id, seq / 100 AS amount, 'paid' AS status,
            DATE '2027-01-01' + INTERVAL (seq % 28) DAY AS day FROM seq_1_to_1000000 ORDER BY 1",
    ).await;
    let file = sqlite.folder.path().join("statement.csv");
    let mut statement = b"Key;Amount;Status;Day\n".to_vec();
    (1..=ROWS).for_each(|n| {
        writeln!(statement, "Doc-{n};{},{:02};paid;{:02}.01.2027", n / 100, n % 100, 1 + n % 28)
            .unwrap()
    });
    fs::write(&file, statement).unwrap();

    let by_query =
        |database: &Database| format!("{{ url = '{}', query = '{QUERY}' }}", database.url);
    let left = async || read::<PgConnection>(&postgres).await;
    beside("MariaDB", &by_query(&postgres), &by_query(&mariadb), async || {
        left().await + read::<MySqlConnection>(&mariadb).await
    })
    .await;
    beside("SQLite", &by_query(&postgres), &by_query(&sqlite), async || {
        left().await + read::<SqliteConnection>(&sqlite).await
    })
    .await;
    let lines = || {
        csv::ReaderBuilder::new().delimiter(b';').from_path(&file).unwrap().into_records().count()
    };
    beside(
        "a CSV file",
        &by_query(&postgres),
        &format!("{{ file = '{}' }}", file.display()),
        async || left().await + lines(),
    )
    .await;
}

/// Counts the rows, and looks at no value.
async fn read<C: Connection>(database: &Database) -> usize
where
    for<'c> &'c mut C: Executor<'c>,
{
    let mut connection = C::connect(&database.url).await.unwrap();
    connection.fetch(QUERY).try_fold(0, async |count, _| Ok(count + 1)).await.unwrap()
}

async fn beside(name: &str, left: &str, right: &str, read_both: impl AsyncFn() -> usize) {
    let database = Database::sqlite();
    let (_broker, server) =
        reconciled(&database, &format!("grace = '0s'\nleft = {left}\nright = {right}")).await;
    let mut turns = Vec::new();
    for _ in 0..3 {
        let started = Instant::now();
        assert_eq!(read_both().await, 2 * ROWS);
        let (reading, run) = (started.elapsed().as_secs_f64(), server.reconcile().await);
        assert_eq!(run.differences, DIFFERENCES, "{run:?}");
        let running =
            (run.finished_at.unwrap().micros() - run.started_at.unwrap().micros()) as f64 / 1e6;
        turns.push((running / reading, running, reading));
    }
    turns.sort_by(|one, other| one.0.total_cmp(&other.0));
    let ((ratio, running, reading), memory) = (turns[1], server.peak_memory_mib());
    println!(
        "  PostgreSQL and {name}: {running:.1} s, {ratio:.2} times the {reading:.1} s of reading them; peak memory {memory} MiB"
    );
}
