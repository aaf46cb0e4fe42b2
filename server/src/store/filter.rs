//! As much of a query as SQL can answer.

use nixie_api::MessageId;

use super::sql::{Rows, Sql, sql};
use crate::query::{NameField, NumberField, Query, Term};

/// A condition on `messages m` that every match passes.
pub struct Filter<'a> {
    sql: Sql<'a>,
    exact: bool,
    fits_tallies: bool,
    names_a_source: bool,
}

impl<'a> Filter<'a> {
    pub fn new(query: &'a Query) -> Self {
        let mut exact = true;
        let sql = sql!("(").then(condition(query, true, &mut exact)).then(sql!(")"));
        let names_a_source = query.has_term(|term| !matches!(term, Term::State(_)));
        Self { sql, exact, names_a_source, fits_tallies: !query.has_term(|term| !is_tallied(term)) }
    }

    /// Whether only matches pass it. If not, each row must still be evaluated.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// Whether it is also a condition on `tallies m`.
    pub(super) fn fits_tallies(&self) -> bool {
        self.fits_tallies
    }

    /// Whether it narrows by where messages come from, which their groups tell.
    pub(super) fn picks_groups(&self) -> bool {
        self.fits_tallies && self.names_a_source
    }

    pub(super) fn sql(&self) -> Sql<'a> {
        self.sql.clone()
    }
}

/// A term that SQL cannot answer becomes `benefit`: whichever value lets more rows through.
fn condition<'a>(query: &'a Query, benefit: bool, exact: &mut bool) -> Sql<'a> {
    let mut join = |parts: &'a [Query], operator, if_empty| {
        let parts = parts.iter().map(|part| condition(part, benefit, exact));
        let joined = parts.reduce(|all, part| all.then(sql!(operator)).then(part));
        sql!("(").then(joined.unwrap_or_else(|| sql!(if_empty))).then(sql!(")"))
    };
    match query {
        Query::All(parts) => join(parts, "AND", "true"),
        Query::Any(parts) => join(parts, "OR", "false"),
        // A comparison with NULL is false, and so its negation is true.
        Query::Not(inner) => {
            sql!("(").then(condition(inner, !benefit, exact)).then(sql!(") IS NOT TRUE"))
        }
        Query::Term(term) => term_condition(term).unwrap_or_else(|| {
            *exact = false;
            sql!(if benefit { "true" } else { "false" })
        }),
    }
}

fn is_tallied(term: &Term) -> bool {
    use NameField::{Broker, Origin, Queue, Vhost};
    matches!(
        term,
        Term::State(_)
            | Term::Origins(_)
            | Term::Name(Broker | Vhost | Queue | Origin, _)
            | Term::Number(NumberField::Group, ..)
    )
}

fn term_condition(term: &Term) -> Option<Sql<'_>> {
    match term {
        Term::State(state) => Some(sql!("m.state = ?", *state)),
        Term::Origins(origins) => {
            Some(sql!("m.origin IN (?)", Rows::of(origins).column(|origin| origin)))
        }
        Term::Name(field, pattern) => {
            let equals = match field {
                NameField::Broker => "m.queue_id IN (SELECT id FROM queues WHERE broker = ?)",
                NameField::Vhost => "m.queue_id IN (SELECT id FROM queues WHERE vhost = ?)",
                NameField::Queue => "m.queue_id IN (SELECT id FROM queues WHERE name = ?)",
                NameField::Origin => "m.origin = ?",
                NameField::Key => "m.routing_key = ?",
                NameField::Reason => "m.reason = ?",
                NameField::MessageId => "m.message_id = ?",
                NameField::Type => "m.message_type = ?",
                NameField::Framework => "m.framework = ?",
            };
            Some(sql!(equals, pattern.as_literal()?))
        }
        Term::Number(field, comparison, number) => {
            let column = match field {
                NumberField::Id => "m.id",
                // Not by its index, which only the tallies can tell is the better one.
                NumberField::Group => "m.group_id + 0",
                NumberField::Revision => "m.revision",
                NumberField::Failed => "coalesce(m.failed_at, m.captured_at)",
                NumberField::Captured => "m.captured_at",
                NumberField::Closed => "m.closed_at",
            };
            Some(sql!(column).then(sql!(comparison.symbol())).then(sql!("?", *number)))
        }
        Term::Error(_) | Term::Text(_) | Term::Body(..) | Term::Header(..) => None,
    }
}

/// At most a batch of messages, oldest first.
#[derive(Clone, Copy)]
pub enum Span<'a> {
    Listed(&'a [MessageId]),
    Range { after: MessageId, through: MessageId },
}
