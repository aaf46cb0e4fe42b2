use std::collections::BTreeMap;

use nixie_api::{
    MessageId, Operation, OperationId, OperationRequest, OperationState, Outcomes, PlanSummary,
    Stop, Timestamp,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Error, Reader, Result, Writer,
    sql::{Sql, sql},
};

pub struct OperationRow {
    pub operation: Operation,
    /// Later messages are not selected.
    pub last_message_id: MessageId,
    /// When it last showed a sign of life.
    pub active_at: Timestamp,
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: OperationId,
    state: OperationState,
    note: Option<String>,
    actor: String,
    request: String,
    summary: String,
    last_message_id: MessageId,
    #[sqlx(flatten)]
    outcome: Outcomes,
    failed_again: i64,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    active_at: Timestamp,
    finished_at: Option<Timestamp>,
}

impl Stored {
    fn decode(self) -> Result<OperationRow> {
        let request: OperationRequest = from_json(&self.request)?;
        let summary: PlanSummary = from_json(&self.summary)?;
        let mut plan = BTreeMap::new();
        for line in &summary.lines {
            *plan.entry(line.verdict).or_default() += line.count;
        }
        let Self { id, state, note, actor, outcome, created_at, started_at, finished_at, .. } =
            self;
        let action = request.action;
        Ok(OperationRow {
            operation: Operation {
                id,
                state,
                note,
                actor,
                action,
                request,
                plan,
                summary,
                outcome,
                failed_again: self.failed_again,
                created_at,
                started_at,
                finished_at,
            },
            last_message_id: self.last_message_id,
            active_at: self.active_at,
        })
    }
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::Decode(error.into()))
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Encode(error.into()))
}

impl Reader {
    pub async fn operation(&mut self, id: OperationId) -> Result<Option<OperationRow>> {
        Ok(self.operations_where(sql!("id = ?", id)).await?.pop())
    }

    pub async fn operation_state(&mut self, id: OperationId) -> Result<OperationState> {
        let row = self.first(sql!("SELECT state FROM operations WHERE id = ?", id)).await?;
        row.map(|(state,)| state).ok_or(Error::RowNotFound)
    }

    /// Newest first. Unless a state is given, without the plans that came to nothing.
    pub async fn operations(
        &mut self,
        state: Option<OperationState>,
        before: OperationId,
        limit: usize,
    ) -> Result<Vec<OperationRow>> {
        let which = state.map_or(
            sql!("(started_at IS NOT NULL OR state IN ('planning', 'planned'))"),
            |state| sql!("state = ?", state),
        );
        self.operations_where(which.then(sql!(
            "AND id < ? ORDER BY id DESC LIMIT ?",
            before,
            limit
        )))
        .await
    }

    pub async fn unstarted_plans(&mut self) -> Result<Vec<OperationId>> {
        self.integers(sql!("SELECT id FROM operations WHERE state = 'planned' ORDER BY id + 0"))
            .await
    }

    pub async fn operations_underway(&mut self) -> Result<Vec<OperationRow>> {
        self.operations_where(sql!("state IN ('planning', 'running', 'paused') ORDER BY id + 0"))
            .await
    }

    async fn operations_where(&mut self, condition: Sql<'_>) -> Result<Vec<OperationRow>> {
        let rows = self.all(sql!("SELECT * FROM operations WHERE").then(condition)).await?;
        rows.into_iter().map(Stored::decode).collect()
    }

    pub async fn publishing_stop(&mut self) -> Result<Option<Stop>> {
        self.first(sql!("SELECT * FROM publishing_stop")).await
    }

    /// Those with work to do, or with attempts that nobody has recorded an outcome for.
    pub async fn operations_needing_a_worker(&mut self) -> Result<Vec<OperationId>> {
        self.integers(sql!(
            "SELECT id FROM operations WHERE state IN ('planning', 'running')
             UNION SELECT operation_id FROM attempts WHERE state <> 'confirmed' AND state = 'pending'"
        ))
        .await
    }
}

impl Writer {
    pub async fn insert_operation(
        &mut self,
        actor: &str,
        request: &OperationRequest,
        now: Timestamp,
    ) -> Result<OperationId> {
        self.integer(sql!(
            "INSERT INTO operations (state, actor, request, summary, created_at, active_at, last_message_id)
             SELECT 'planning', ?, ?, ?, ?, ?, last_id FROM message_sequence RETURNING id",
            actor,
            &to_json(request)?,
            &to_json(&PlanSummary::default())?,
            now,
            now,
        ))
        .await
    }

    pub async fn set_plan(&mut self, id: OperationId, summary: &PlanSummary) -> Result<()> {
        self.run(sql!("UPDATE operations SET summary = ? WHERE id = ?", &to_json(summary)?, id))
            .await
    }

    pub async fn set_request(&mut self, id: OperationId, request: &OperationRequest) -> Result<()> {
        self.run(sql!("UPDATE operations SET request = ? WHERE id = ?", &to_json(request)?, id))
            .await
    }

    pub async fn mark_started(&mut self, id: OperationId, now: Timestamp) -> Result<()> {
        self.run(sql!("UPDATE operations SET started_at = ? WHERE id = ?", now, id)).await
    }

    pub async fn stop_publishing(&mut self, Stop { actor, at, reason }: &Stop) -> Result<()> {
        self.run(sql!("INSERT INTO publishing_stop VALUES (?, ?, ?)", actor, *at, reason.as_ref()))
            .await
    }

    pub async fn resume_publishing(&mut self) -> Result<()> {
        self.run(sql!("DELETE FROM publishing_stop")).await
    }

    /// Also counts as a sign of life.
    pub async fn set_operation_state(
        &mut self,
        id: OperationId,
        state: OperationState,
        note: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        use OperationState::*;
        self.run(sql!(
            "UPDATE operations SET state = ?, note = ?, active_at = ?, finished_at = ? WHERE id = ?",
            state,
            note,
            now,
            matches!(state, Done | Cancelled | Expired).then_some(now),
            id,
        ))
        .await
    }

    pub async fn expire_plans(&mut self, made_before: Timestamp, now: Timestamp) -> Result<()> {
        self.run(sql!(
            "UPDATE operations SET state = 'expired', finished_at = ?
             WHERE state = 'planned' AND active_at < ?",
            now,
            made_before
        ))
        .await
    }
}
