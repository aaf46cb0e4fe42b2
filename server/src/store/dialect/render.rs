//! Turns a statement into each database's text and arguments.

use std::fmt::Write;

use sqlx::{
    Arguments, AssertSqlSafe, error::BoxDynError, postgres::PgArguments, sqlite::SqliteArguments,
};

use crate::store::{
    ROUND_BATCH,
    sql::{Column, Param, Sql},
};

type Prepared<A> = sqlx::Result<(AssertSqlSafe<String>, A)>;

/// Rows become a `VALUES` list. Numbered parameters would take SQLite quadratic time to parse.
pub fn for_sqlite(sql: Sql<'_>) -> Prepared<SqliteArguments> {
    let mut arguments = SqliteArguments::default();
    let mut add = |column: &Column<'_>, row: usize| match column {
        Column::Integers(values) => arguments.add(values[row]),
        Column::Texts(values) => arguments.add(values[row].as_deref()),
        Column::Bytes(values) => arguments.add(values[row]),
    };
    let text = fill(sql, |text, param| match param {
        Param::Value(column) => {
            text.push('?');
            add(&column, 0)
        }
        Param::Rows { count: 0, columns } => {
            Ok(write!(text, "SELECT {} WHERE false", vec!["NULL"; columns.len()].join(","))?)
        }
        Param::Rows { count, columns } => {
            let row = format!("({})", vec!["?"; columns.len()].join(","));
            write!(text, "VALUES {}", vec![row.as_str(); count].join(","))?;
            (0..count).try_for_each(|row| columns.iter().try_for_each(|column| add(column, row)))
        }
    })?;
    Ok((text, arguments))
}

/// On SQLite each size of batch is a statement of its own, and a large one takes megabytes to keep.
/// Full batches have round sizes.
pub fn may_recur(sql: &Sql<'_>) -> bool {
    let is_odd = |param: &Param<'_>| matches!(param, Param::Rows { count: count @ 100.., .. } if count % ROUND_BATCH != 0);
    !sql.params.iter().any(is_odd)
}

/// Rows become one array for each column.
pub fn for_postgres(sql: Sql<'_>) -> Prepared<PgArguments> {
    let mut arguments = PgArguments::default();
    let text = fill(sql, |text, param| match param {
        Param::Value(column) => {
            match column {
                Column::Integers(values) => arguments.add(values[0]),
                Column::Texts(values) => arguments.add(values[0].as_deref()),
                Column::Bytes(values) => arguments.add(values[0]),
            }?;
            Ok(write!(text, "${}", arguments.len())?)
        }
        Param::Rows { columns, .. } => {
            let mut arrays = Vec::new();
            for column in columns {
                match column {
                    Column::Integers(values) => arguments.add(values),
                    Column::Texts(values) => {
                        arguments.add(values.iter().map(Option::as_deref).collect::<Vec<_>>())
                    }
                    Column::Bytes(values) => arguments.add(values),
                }?;
                arrays.push(format!("${}", arguments.len()));
            }
            // As a join, a list could be the inner side, and be read again for each row of a table.
            match text.strip_suffix("IN (") {
                Some(operand) => *text = format!("{operand}= ANY({}", arrays.join(",")),
                // In a FROM, each array would first be copied to a table.
                None => write!(text, "SELECT unnest({})", arrays.join("), unnest("))?,
            }
            Ok(())
        }
    })?;
    Ok((text, arguments))
}

/// Replaces each `?`. The result is safe because only literals and placeholders go into it.
fn fill<'a>(
    sql: Sql<'a>,
    mut placeholder: impl FnMut(&mut String, Param<'a>) -> Result<(), BoxDynError>,
) -> sqlx::Result<AssertSqlSafe<String>> {
    let (mut text, mut params) = (String::new(), sql.params.into_iter());
    for piece in sql.text.split('?') {
        text.push_str(piece);
        if let Some(param) = params.next() {
            placeholder(&mut text, param).map_err(sqlx::Error::Encode)?;
        }
    }
    Ok(AssertSqlSafe(text))
}
