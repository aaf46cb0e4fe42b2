//! A page of a live list. News changes its rows, but never adds, removes or moves one.

use leptos::prelude::*;
use nixie_api::{AuditEntry, Group, Message, Operation, OperationItem, Page};
use serde::de::DeserializeOwned;

use crate::{links, remote::Remote};

const PAGE_SIZE: &str = "50";

pub trait Listed: Clone + PartialEq + DeserializeOwned + Send + Sync + 'static {
    fn id(&self) -> i64;

    /// The highest comes first.
    fn rank(&self) -> i64 {
        self.id()
    }
}

macro_rules! listed {
    ($($type:ty $(, by $rank:expr)?;)+) => {$(
        impl Listed for $type {
            fn id(&self) -> i64 {
                self.id
            }
            $(fn rank(&self) -> i64 {
                $rank(self)
            })?
        }
    )+};
}

listed! {
    AuditEntry;
    Message;
    Operation;
    Group, by |group: &Group| group.count;
    OperationItem, by |item: &OperationItem| -item.id;
}

#[derive(Clone, PartialEq)]
pub struct Row<T> {
    pub item: T,
    /// Whether it has stopped belonging to the list.
    pub is_gone: bool,
}

#[derive(Clone, PartialEq)]
pub struct Shown<T> {
    pub rows: Vec<Row<T>>,
    pub next: Option<String>,
    /// How many more belong on the page by now.
    pub unseen: usize,
    reloads: u32,
}

pub struct List<T: Listed> {
    pub page: Remote<Page<T>>,
    pub shown: Memo<Option<Shown<T>>>,
}

impl<T: Listed> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Listed> Copy for List<T> {}

impl<T: Listed> List<T> {
    /// The page of that list which the URL's `cursor` names.
    pub fn new(path: impl Fn() -> String + Send + Sync + 'static) -> Self {
        let cursor = links::use_parameter("cursor");
        let page = Remote::<Page<T>>::new(move || {
            let paging = links::with(
                "",
                &[("limit", Some(PAGE_SIZE)), ("cursor", cursor.read().as_deref())],
            );
            let path = path();
            format!("{path}{}{}", if path.contains('?') { '&' } else { '?' }, &paging[1..])
        });
        Self { page: page.live(), shown: Shown::steady(page) }
    }

    pub fn ids(self) -> Vec<i64> {
        self.shown.read().iter().flat_map(|shown| &shown.rows).map(|row| row.item.id()).collect()
    }

    pub fn row(self, id: i64) -> Option<Row<T>> {
        self.shown.read().as_ref()?.rows.iter().find(|row| row.item.id() == id).cloned()
    }

    /// Of all its pages, where the list counts that.
    pub fn total(self) -> Option<i64> {
        self.page.value.read().as_ref()?.total.filter(|_| !self.page.outdated.get())
    }

    pub fn unseen(self) -> usize {
        self.shown
            .read()
            .as_ref()
            .filter(|_| !self.page.outdated.get())
            .map_or(0, |shown| shown.unseen)
    }
}

impl<T: Listed> Shown<T> {
    pub fn steady(page: Remote<Page<T>>) -> Memo<Option<Self>> {
        Memo::new(move |before: Option<&Option<Self>>| {
            let (latest, reloads) = (page.value.read(), page.reloads.get());
            // An empty list has no row that could move, so it fills by itself.
            Some(match before.and_then(Option::as_ref) {
                Some(shown) if shown.reloads == reloads && !shown.rows.is_empty() => {
                    shown.updated(latest.as_ref()?)
                }
                _ => Self::of(latest.as_ref()?, reloads),
            })
        })
    }

    fn of(page: &Page<T>, reloads: u32) -> Self {
        let rows = page.items.iter().map(|item| Row { item: item.clone(), is_gone: false });
        Self { rows: rows.collect(), next: page.next.clone(), unseen: 0, reloads }
    }

    fn updated(&self, latest: &Page<T>) -> Self {
        // One that ranks below the end of a page may only be on the next.
        let would_be_on = |item: &T, last: Option<&T>, next: &Option<String>| {
            next.is_none() || last.is_none_or(|last| item.rank() > last.rank())
        };
        let update = |Row { item, is_gone }: &Row<T>| match latest
            .items
            .iter()
            .find(|new| new.id() == item.id())
        {
            Some(new) => Row { item: new.clone(), is_gone: false },
            None => Row {
                item: item.clone(),
                is_gone: *is_gone || would_be_on(item, latest.items.last(), &latest.next),
            },
        };
        let is_unseen = |new: &&T| {
            self.rows.iter().all(|row| row.item.id() != new.id())
                && would_be_on(new, self.rows.last().map(|row| &row.item), &self.next)
        };
        Self {
            rows: self.rows.iter().map(update).collect(),
            next: self.next.clone(),
            unseen: latest.items.iter().filter(is_unseen).count(),
            reloads: self.reloads,
        }
    }
}
