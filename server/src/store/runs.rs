//! The runs of reconciliations.

use nixie_api::{Run, RunCause, RunId, Timestamp};

use super::{Error, Reader, Result, Writer, sql::sql};

/// Of each reconciliation.
const RUNS_KEPT: usize = 1000;

impl Reader {
    /// Newest first.
    pub async fn runs(
        &mut self,
        name: Option<&str>,
        before: RunId,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let runs = sql!("SELECT * FROM runs WHERE id < ?", before)
            .then(name.map(|name| sql!("AND reconciliation = ?", name)));
        self.all(runs.then(sql!("ORDER BY id DESC LIMIT ?", limit))).await
    }

    pub async fn waiting_run(&mut self, name: &str) -> Result<Option<Run>> {
        self.first(sql!("SELECT * FROM runs WHERE reconciliation = ? AND finished_at IS NULL AND state = 'waiting' ORDER BY id LIMIT 1", name)).await
    }

    pub async fn last_finished_run(&mut self, name: &str) -> Result<Option<Run>> {
        self.first(sql!("SELECT * FROM runs WHERE reconciliation = ? AND finished_at IS NOT NULL ORDER BY id DESC LIMIT 1", name)).await
    }

    pub async fn last_scheduled_run(&mut self, name: &str) -> Result<Option<Timestamp>> {
        let last = sql!(
            "SELECT created_at FROM runs WHERE reconciliation = ? AND cause = 'schedule' ORDER BY id DESC LIMIT 1",
            name
        );
        Ok(self.first(last).await?.map(|(at,)| at))
    }

    /// Those of the last run that did not fail.
    pub async fn usual_row_counts(&mut self, name: &str) -> Result<Option<[usize; 2]>> {
        let last = self.first::<(i64, i64)>(sql!(
            "SELECT left_rows, coalesce(right_rows, 0) FROM runs WHERE reconciliation = ? AND state = 'done' ORDER BY id DESC LIMIT 1",
            name
        ));
        Ok(last.await?.map(|(left, right)| [left as usize, right as usize]))
    }

    /// It changes whenever a run is asked for or ends.
    pub async fn run_activity(&mut self) -> Result<i64> {
        self.integer(sql!("SELECT 2 * coalesce(max(id), 0) - (SELECT count(*) FROM runs WHERE finished_at IS NULL) FROM runs")).await
    }
}

impl Writer {
    pub async fn insert_run(
        &mut self,
        name: &str,
        cause: RunCause,
        actor: Option<&str>,
        now: Timestamp,
    ) -> Result<Run> {
        let insert = "INSERT INTO runs (reconciliation, state, cause, actor, created_at) VALUES (?, 'waiting', ?, ?, ?) RETURNING *";
        self.first(sql!(insert, name, cause, actor, now)).await?.ok_or(Error::RowNotFound)
    }

    pub async fn save_run(&mut self, run: &Run) -> Result<()> {
        self.run(sql!(
            "UPDATE runs SET state = ?, problem = ?, left_rows = ?, right_rows = ?, compared = ?, differences = ?, pending = ?, opened = ?,
                resolved = ?, operation_id = ?, started_at = ?, finished_at = ? WHERE id = ?",
            run.state, run.problem.as_ref(), run.left_rows, run.right_rows, run.compared.as_ref(), run.differences, run.pending, run.opened,
            run.resolved, run.operation_id, run.started_at, run.finished_at, run.id
        ))
        .await
    }

    /// Those that a server left unfinished begin again. What they saw no longer counts as seen.
    pub async fn requeue_runs(&mut self, name: &str) -> Result<()> {
        self.run(sql!(
            "UPDATE discrepancies SET last_run_id = 0 WHERE reconciliation = ? AND closed_at IS NULL
             AND last_run_id IN (SELECT id FROM runs WHERE finished_at IS NULL)",
            name
        ))
        .await?;
        self.run(sql!(
            "UPDATE runs SET state = 'waiting' WHERE reconciliation = ? AND finished_at IS NULL",
            name
        ))
        .await
    }

    /// The last good run stays, since the next is measured against it.
    pub async fn trim_runs(&mut self, name: &str) -> Result<()> {
        self.run(sql!(
            "DELETE FROM runs WHERE reconciliation = ?
             AND id <= (SELECT id FROM runs WHERE reconciliation = ? ORDER BY id DESC LIMIT 1 OFFSET ?)
             AND id <> (SELECT coalesce(max(id), 0) FROM runs WHERE reconciliation = ? AND state = 'done')",
            name, name, RUNS_KEPT, name
        ))
        .await
    }
}
