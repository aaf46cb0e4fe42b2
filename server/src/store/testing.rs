//! Empty databases for tests. `scripts/test` starts the PostgreSQL server.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use uuid::Uuid;

use super::Location;

/// Runs each of the tests, which take a store, on SQLite and on PostgreSQL.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                let location = $crate::store::Location::Sqlite(folder.path().join("nixie.db"));
                super::$test(location.open().await.unwrap()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test($crate::store::testing::new_postgres().await.open().await.unwrap()).await;
            }
        }
    )+};
}
pub(crate) use on_both_databases;

pub async fn new_postgres() -> Location {
    let server = std::env::var("NIXIE_TEST_POSTGRES").expect("run `scripts/test cargo test`");
    let name = format!("store_{}", Uuid::now_v7().simple());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut connection)
        .await
        .unwrap();
    format!("{}/{name}", server.rsplit_once('/').unwrap().0).parse().unwrap()
}
