//! A statement that is written once and runs on both databases.
//!
//! Its text is always a literal. Each `?` stands for a bound value, or for a whole batch of
//! [`Rows`], so a batch costs one round trip and no user's text ever becomes SQL.

use std::borrow::Cow;

use nixie_api::{
    Action, AlertEvent, AuditAction, DeliveryState, DiscrepancyKind, DiscrepancyState, Fidelity,
    Health, MessageState, OperationState, Outcome, Role, RunCause, RunState, Timestamp, Verdict,
};
use uuid::Uuid;

use super::TicketKind;
use crate::message::state::{AttemptState, Finding};

/// `sql!("… ? … ?", first, second)`
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::sql::Sql::new($text, vec![$($crate::store::sql::IntoParam::into_param($argument)),*])
    };
}
pub(super) use sql;

#[derive(Clone, Default)]
pub struct Sql<'a> {
    pub text: String,
    pub params: Vec<Param<'a>>,
}

impl<'a> Sql<'a> {
    pub fn new(text: &'static str, params: Vec<Param<'a>>) -> Self {
        // SQLite would silently take a missing value as NULL.
        assert_eq!(text.matches('?').count(), params.len(), "the values do not fit {text}");
        Self { text: text.to_owned(), params }
    }

    pub fn then(mut self, more: impl Into<Option<Self>>) -> Self {
        if let Some(more) = more.into() {
            self.text.extend([" ", &more.text]);
            self.params.extend(more.params);
        }
        self
    }
}

#[derive(Clone)]
pub enum Param<'a> {
    /// A column of length one.
    Value(Column<'a>),
    Rows {
        count: usize,
        columns: Vec<Column<'a>>,
    },
}

/// Typed even where it is NULL, as PostgreSQL requires.
#[derive(Clone)]
pub enum Column<'a> {
    Integers(Vec<Option<i64>>),
    Texts(Vec<Option<Cow<'a, str>>>),
    Bytes(Vec<Option<&'a [u8]>>),
}

/// A table made from a slice. It can stand wherever a `SELECT` could.
pub struct Rows<'a, T> {
    items: &'a [T],
    columns: Vec<Column<'a>>,
}

impl<'a, T> Rows<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        Self { items, columns: Vec::new() }
    }

    pub fn column<V: Bind<'a>>(self, value: impl FnMut(&'a T) -> V) -> Self {
        let values = self.items.iter().map(value);
        self.values(values)
    }

    /// A column of the first values, one for each row.
    pub fn values<V: Bind<'a>>(mut self, values: impl Iterator<Item = V>) -> Self {
        self.columns.push(V::column(values.take(self.items.len()).map(Some)));
        self
    }
}

/// The values for an `IN (?)`.
pub fn list<'a, T: Bind<'a> + Copy>(values: &'a [T]) -> Rows<'a, T> {
    Rows::of(values).column(|value| *value)
}

pub trait IntoParam<'a> {
    fn into_param(self) -> Param<'a>;
}

impl<'a, T: Bind<'a>> IntoParam<'a> for T {
    fn into_param(self) -> Param<'a> {
        Param::Value(T::column([Some(self)].into_iter()))
    }
}

impl<'a, T> IntoParam<'a> for Rows<'a, T> {
    fn into_param(self) -> Param<'a> {
        Param::Rows { count: self.items.len(), columns: self.columns }
    }
}

pub trait Bind<'a>: Sized {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a>;
}

impl<'a, T: Bind<'a>> Bind<'a> for Option<T> {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a> {
        T::column(values.map(Option::flatten))
    }
}

macro_rules! bind {
    ($column:ident: $($type:ty),+ => $convert:expr) => {$(
        impl<'a> Bind<'a> for $type {
            fn column(values: impl Iterator<Item = Option<Self>>) -> Column<'a> {
                Column::$column(values.map(|value| value.map($convert)).collect())
            }
        }
    )+};
}

bind!(Integers: i64, bool => i64::from);
bind!(Integers: usize => |count| i64::try_from(count).unwrap_or(i64::MAX));
bind!(Integers: Timestamp => Timestamp::micros);
bind!(Bytes: &'a [u8], &'a Vec<u8>, &'a [u8; 16], &'a [u8; 32] => AsRef::as_ref);
bind!(Bytes: &'a Uuid => |id| &id.as_bytes()[..]);
bind!(Texts: &'a str, &'a String => |text| without_nul(text));
bind!(
    Texts: Action, AlertEvent, AttemptState, AuditAction, DeliveryState, DiscrepancyKind, DiscrepancyState, Fidelity, Finding,
    Health, MessageState, OperationState, Outcome, Role, RunCause, RunState, TicketKind, Verdict
    => |word| Cow::Borrowed(word.into())
);

/// PostgreSQL's text cannot hold NUL. What must be exact is stored as bytes.
pub fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}
