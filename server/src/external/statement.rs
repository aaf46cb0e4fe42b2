//! A user's SQL with `{parameters}`, which are bound as values and never become part of its text.

use std::{fmt::Display, str::FromStr};

use anyhow::{anyhow, bail};
use sqlx::{
    AssertSqlSafe, Connection, Either, Executor, PgConnection, SqlSafeStr, Statement as _, TypeInfo,
};

/// The text around the parameters.
pub struct Statement(Vec<String>);

impl Statement {
    pub fn parse<P: FromStr<Err = String> + Display>(text: &str) -> anyhow::Result<(Self, Vec<P>)> {
        let (mut pieces, mut parameters) = (vec![String::new()], Vec::new());
        let mut rest = text.trim().trim_end_matches(';');
        let mut in_string = false;
        while let Some(next) = rest.chars().next() {
            let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            match braced.map(|(name, after)| (name.parse::<P>(), after)) {
                Some((Ok(parameter), _)) if in_string => {
                    bail!(
                        "{{{parameter}}} stands inside quotes; it is bound as a value, so remove them"
                    )
                }
                Some((parameter, after)) if !in_string => {
                    parameters.push(parameter.map_err(|problem| anyhow!(problem))?);
                    pieces.push(String::new());
                    rest = after;
                }
                _ if !in_string && rest.starts_with("--") => {
                    rest = rest.trim_start_matches(|c| c != '\n');
                }
                _ => {
                    in_string ^= next == '\'';
                    pieces[parameters.len()].push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        Ok((Self(pieces), parameters))
    }

    /// One spelling for all of its parameters, with `#` for each one's number.
    pub fn each(&self, spelling: &str) -> Vec<String> {
        vec![spelling.to_owned(); self.0.len() - 1]
    }

    pub fn spelled(&self, parameters: &[String], first_number: usize) -> String {
        let numbered = parameters
            .iter()
            .zip(first_number..)
            .map(|(one, number)| one.replace('#', &number.to_string()));
        self.0
            .iter()
            .zip(numbered.chain([String::new()]))
            .map(|(piece, one)| format!("{piece}{one}"))
            .collect()
    }
}

/// The spelling that casts each parameter, which is bound as text, to the type that PostgreSQL expects.
pub async fn postgres_casts(
    connection: &mut PgConnection,
    untyped: String,
) -> sqlx::Result<Vec<String>> {
    let prepared = connection.prepare(AssertSqlSafe(untyped).into_sql_str()).await?;
    let types = prepared.parameters().and_then(Either::left).unwrap_or_default();
    let casts = types.iter().map(|kind| cast_to(kind.name())).collect();
    connection.clear_cached_statements().await?;
    Ok(casts)
}

/// As text, a value would miss a padded or a case-blind column, and compare with no number.
fn cast_to(postgres_type: &str) -> String {
    match postgres_type {
        "CHAR" => "CAST($# AS bpchar)".into(),
        // So that one which is out of range is simply not found.
        "INT2" | "INT4" => "CAST($# AS int8)".into(),
        name => format!("CAST($# AS {name})"),
    }
}
