//! How many messages failed, and were closed, in each minute.

use nixie_api::MessageState;

use super::{
    Reader, Result, Writer,
    sql::{Rows, sql},
};

impl Reader {
    /// For each step of so many minutes from that minute on: its number, a state and the count.
    pub async fn activity(
        &mut self,
        from: i64,
        step: i64,
    ) -> Result<Vec<(i64, MessageState, i64)>> {
        self.all(sql!(
            "SELECT (minute - ?) / ?, state, CAST(sum(count) AS BIGINT) FROM activity
             WHERE minute >= ? GROUP BY 1, 2",
            from,
            step,
            from
        ))
        .await
    }
}

impl Writer {
    /// Takes a minute, a state and a count for each.
    pub(super) async fn count_activity(
        &mut self,
        counts: impl Iterator<Item = (i64, MessageState, i64)>,
    ) -> Result<()> {
        let counts = Vec::from_iter(counts);
        if counts.is_empty() {
            return Ok(());
        }
        let rows = Rows::of(&counts).column(|row| row.0).column(|row| row.1).column(|row| row.2);
        self.run(sql!(
            "WITH more (minute, state, count) AS (?)
             INSERT INTO activity (minute, state, count)
             SELECT minute, state, sum(count) FROM more GROUP BY 1, 2
             ON CONFLICT (minute, state) DO UPDATE SET count = activity.count + excluded.count",
            rows
        ))
        .await
    }
}
