//! How many messages failed, and were closed, in each minute.

use nixie_api::MessageState;

use super::{
    Reader, Result, Writer,
    shares::origins,
    sql::{Rows, sql},
    tallies::Tally,
};
use crate::query::Scope;

impl Reader {
    /// For each step of so many minutes from that minute on: its number, a state and the count.
    pub async fn activity(
        &mut self,
        scope: &Scope,
        from: i64,
        step: i64,
    ) -> Result<Vec<(i64, MessageState, i64)>> {
        let select = "SELECT (minute - ?) / ?, state, CAST(sum(count) AS BIGINT) FROM activity WHERE minute >= ?";
        let in_scope = origins(scope).map(|origins| sql!("AND origin IN (?)", origins));
        self.all(sql!(select, from, step, from).then(in_scope).then(sql!("GROUP BY 1, 2"))).await
    }
}

impl Writer {
    /// Counts each under that state and, if one is given, that minute.
    pub(super) async fn count_activity(
        &mut self,
        tallies: &[Tally],
        state: MessageState,
        minute: Option<i64>,
    ) -> Result<()> {
        if tallies.is_empty() {
            return Ok(());
        }
        let rows = (Rows::of(tallies).column(|tally| minute.unwrap_or(tally.minute)))
            .column(|_| state)
            .column(|tally| tally.origin.as_deref().unwrap_or_default())
            .column(|tally| tally.count);
        self.run(sql!(
            "WITH more (minute, state, origin, count) AS (?)
             INSERT INTO activity (minute, state, origin, count)
             SELECT minute, state, origin, sum(count) FROM more GROUP BY 1, 2, 3
             ON CONFLICT (minute, state, origin) DO UPDATE SET count = activity.count + excluded.count",
            rows
        ))
        .await
    }
}
