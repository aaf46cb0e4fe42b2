//! Drives reconciliations.

use std::fs;

use nixie_api::{Discrepancy, Operation, Page, RepairOffer, Run};
use serde_json::{Value, json};

use super::{Api, Broker, Database, Server, eventually};

pub const FILES: &str = "left.file = 'left.csv'\nright.file = 'right.csv'\n";

/// A space ends a line.
pub fn write_sides(database: &Database, left: &str, right: &str) {
    for (name, text) in [("left.csv", left), ("right.csv", right)] {
        // In one step, since a scheduled run may be reading.
        let folder = database.folder.path();
        fs::write(folder.join("new"), text.replace(' ', "\n")).unwrap();
        fs::rename(folder.join("new"), folder.join(name)).unwrap();
    }
}

/// A server with the reconciliation `r`, which has these lines and runs on request.
pub async fn reconciled(database: &Database, lines: &str) -> (Broker, Server) {
    let broker = Broker::new().await;
    let server = Server::configured(
        &broker.url(),
        database,
        &format!("[[reconciliations]]\nname = 'r'\n{lines}"),
    )
    .await;
    (broker, server)
}

impl Api {
    pub async fn reconcile(&self) -> Run {
        self.run_to_its_end("r", json!({})).await
    }

    pub async fn run_to_its_end(&self, name: &str, request: Value) -> Run {
        let asked: Run = self.post(&format!("/reconciliations/{name}/run"), request).await;
        let path = format!("/runs?limit=1&cursor={}", asked.id + 1);
        eventually("the run ends", async || {
            self.get::<Page<Run>>(&path).await.items.pop().filter(|run| run.finished_at.is_some())
        })
        .await
    }

    /// Oldest first.
    pub async fn discrepancies(&self, parameters: &str) -> Vec<Discrepancy> {
        self.oldest_first(&format!("/discrepancies?{parameters}"), &[]).await
    }

    /// Each open one as "key kind columns", sorted.
    pub async fn ledger(&self) -> Vec<String> {
        let line = |one: Discrepancy| {
            format!("{} {} {}", one.key, one.kind, one.columns.join(",")).trim_end().to_owned()
        };
        let mut lines = Vec::from_iter(self.discrepancies("").await.into_iter().map(line));
        lines.sort();
        lines
    }

    pub async fn repair_by_hand(&self, ids: &[i64]) -> Operation {
        self.replay(
            &self.post::<RepairOffer>("/discrepancies/repair", json!({"ids": ids})).await.ids,
        )
        .await
    }
}
