use std::collections::BTreeMap;

use nixie_api::{
    Action, MessageId, Operation, OperationId, OperationRequest, OperationState, Outcomes,
    PlanSummary, Stop, Timestamp, Underway,
};

use super::{
    Error, Reader, Result, Sight, Writer,
    json::{from_json, to_json},
    sql::{Sql, sql},
};
use crate::query::Scope;

pub struct NewOperation<'a> {
    pub person: &'a str,
    pub sight: &'a Sight,
    pub request: &'a OperationRequest,
}

pub struct OperationRow {
    pub operation: Operation,
    /// Who planned it and who asked for its start, by whatever token.
    pub people: Vec<String>,
    /// Messages outside it are not selected.
    pub scope: Scope,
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
    person: String,
    requested_by: Option<String>,
    requesting_person: Option<String>,
    approved_by: Option<String>,
    request: String,
    fixes: Option<String>,
    scope: Option<String>,
    summary: String,
    last_message_id: MessageId,
    #[sqlx(flatten)]
    outcome: Outcomes,
    closed: i64,
    failed_again: i64,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    active_at: Timestamp,
    finished_at: Option<Timestamp>,
}

impl Stored {
    fn decode(self) -> Result<OperationRow> {
        let fixes = self.fixes.as_deref().map(from_json).transpose()?.unwrap_or_default();
        let request = OperationRequest { fixes, ..from_json(&self.request)? };
        let summary: PlanSummary = from_json(&self.summary)?;
        let mut plan = BTreeMap::new();
        for line in &summary.lines {
            *plan.entry(line.verdict).or_default() += line.count;
        }
        let Self { id, state, note, actor, outcome, created_at, started_at, finished_at, .. } =
            self;
        let action = request.action;
        Ok(OperationRow {
            people: [self.person].into_iter().chain(self.requesting_person).collect(),
            scope: Scope::new(self.scope.as_deref().map(from_json).transpose()?),
            operation: Operation {
                id,
                state,
                note,
                actor,
                requested_by: self.requested_by,
                approved_by: self.approved_by,
                action,
                request,
                plan,
                summary,
                outcome,
                closed: self.closed,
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
        sight: &Sight,
        state: Option<OperationState>,
        before: OperationId,
        limit: usize,
    ) -> Result<Vec<OperationRow>> {
        let which = state.map_or(
            sql!("(requested_by IS NOT NULL OR state IN ('planning', 'planned'))"),
            |state| sql!("state = ?", state),
        );
        self.operations_where(which.then(sight.of_operation()).then(sql!(
            "AND id < ? ORDER BY id DESC LIMIT ?",
            before,
            limit
        )))
        .await
    }

    /// With the plans that await a start.
    pub async fn operations_underway(&mut self, sight: &Sight) -> Result<Vec<Underway>> {
        let underway = sql!(
            "SELECT id, action, state, note, query, done, skipped, failed, in_doubt, pending, failed_again
             FROM operations o WHERE state IN ('planning', 'planned', 'awaiting_approval', 'running', 'paused')"
        );
        self.all(underway.then(sight.of_operation()).then(sql!("ORDER BY id + 0"))).await
    }

    /// Of all that were ever started.
    pub async fn outcomes_by_action(&mut self) -> Result<Vec<(Action, Outcomes, i64)>> {
        let sums = self.all(sql!(
            "SELECT action, CAST(sum(done) AS BIGINT), CAST(sum(skipped) AS BIGINT), CAST(sum(failed) AS BIGINT),
                    CAST(sum(in_doubt) AS BIGINT), CAST(sum(failed_again) AS BIGINT)
             FROM operations WHERE started_at IS NOT NULL GROUP BY 1"
        ));
        let named = |(action, done, skipped, failed, in_doubt, failed_again)| {
            (action, Outcomes { done, skipped, failed, in_doubt, pending: 0 }, failed_again)
        };
        Ok(sums.await?.into_iter().map(named).collect())
    }

    async fn operations_where(&mut self, condition: Sql<'_>) -> Result<Vec<OperationRow>> {
        let rows = self.all(sql!("SELECT * FROM operations o WHERE").then(condition)).await?;
        rows.into_iter().map(Stored::decode).collect()
    }

    pub async fn salt(&mut self, id: OperationId) -> Result<Vec<u8>> {
        Ok(self
            .first(sql!("SELECT salt FROM operations WHERE id = ?", id))
            .await?
            .map(|(salt,)| salt)
            .unwrap_or_default())
    }

    pub async fn publishing_stop(&mut self) -> Result<Option<Stop>> {
        self.first(sql!("SELECT * FROM publishing_stop")).await
    }

    /// Those with work to do, those cancelled in their run, and those with attempts that nobody has recorded an outcome for.
    pub async fn operations_needing_a_worker(&mut self) -> Result<Vec<OperationId>> {
        self.integers(sql!(
            "SELECT id FROM operations WHERE state IN ('planning', 'running')
             UNION SELECT id FROM operations WHERE needs_ending = 1 AND finished_at IS NOT NULL
             UNION SELECT operation_id FROM attempts WHERE state <> 'confirmed' AND state = 'pending'"
        ))
        .await
    }
}

fn without_fixes(request: &OperationRequest) -> Result<String> {
    to_json(&OperationRequest { fixes: Vec::new(), ..request.clone() })
}

impl Writer {
    pub async fn insert_operation(
        &mut self,
        NewOperation { person, sight, request }: NewOperation<'_>,
        now: Timestamp,
    ) -> Result<OperationId> {
        let mut salt = [0; 16];
        getrandom::fill(&mut salt).map_err(|error| Error::Encode(error.into()))?;
        let fixes = (!request.fixes.is_empty()).then(|| to_json(&request.fixes)).transpose()?;
        let scope = sight.scope.origins().map(|origins| to_json(&origins)).transpose()?;
        self.integer(sql!(
            "INSERT INTO operations (state, action, actor, person, request, fixes, scope, query, summary, salt,
                                     created_at, active_at, last_message_id)
             SELECT 'planning', ?, ?, ?, ?, ?, ?, coalesce(?, (SELECT query FROM operations WHERE id = ?)), ?, ?, ?, ?, last_id
             FROM message_sequence RETURNING id",
            request.action,
            &sight.actor, person,
            &without_fixes(request)?,
            fixes.as_ref(),
            scope.as_ref(),
            request.query.as_ref(),
            request.operation,
            &to_json(&PlanSummary::default())?, &salt,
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
        let update = "UPDATE operations SET request = ?, query = CASE WHEN action <> 'erase' THEN query END WHERE id = ?";
        self.run(sql!(update, &without_fixes(request)?, id)).await
    }

    pub async fn mark_requested(
        &mut self,
        id: OperationId,
        actor: &str,
        person: &str,
    ) -> Result<()> {
        let update = "UPDATE operations SET requested_by = ?, requesting_person = ? WHERE id = ?";
        self.run(sql!(update, actor, person, id)).await
    }

    pub async fn mark_approved(&mut self, id: OperationId, actor: &str) -> Result<()> {
        self.run(sql!("UPDATE operations SET approved_by = ? WHERE id = ?", actor, id)).await
    }

    /// For a plan that came to nothing. What was typed for it may hold payload.
    pub async fn forget_request(&mut self, id: OperationId, action: Action) -> Result<()> {
        let update = "UPDATE operations SET request = ?, fixes = NULL, query = NULL WHERE id = ?";
        self.run(sql!(update, &to_json(&OperationRequest::new(action))?, id)).await
    }

    pub async fn mark_started(&mut self, id: OperationId, now: Timestamp) -> Result<()> {
        self.run(sql!(
            "UPDATE operations SET started_at = ?, needs_ending = 1 WHERE id = ?",
            now,
            id
        ))
        .await
    }

    /// Says whether that was still to be done.
    pub async fn mark_ended(&mut self, id: OperationId) -> Result<bool> {
        Ok(self
            .change(sql!(
                "UPDATE operations SET needs_ending = 0 WHERE id = ? AND needs_ending = 1",
                id
            ))
            .await?
            > 0)
    }

    pub async fn stop_publishing(&mut self, Stop { actor, at, reason }: &Stop) -> Result<()> {
        self.resume_publishing().await?;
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

    /// Those that have been in that state since before that time.
    pub async fn expire_plans(
        &mut self,
        state: OperationState,
        before: Timestamp,
        now: Timestamp,
    ) -> Result<()> {
        let expire = "UPDATE operations SET state = 'expired', finished_at = ? WHERE state = ? AND active_at < ?";
        self.run(sql!(expire, now, state, before)).await
    }
}
