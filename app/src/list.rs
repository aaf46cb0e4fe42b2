//! A page of a live list. News changes its rows, but never adds, removes or moves one.

use leptos::prelude::*;
use nixie_api::{
    Alert, AuditEntry, Discrepancy, Group, Message, Operation, OperationItem, Page, Queue, Run,
};
use serde::de::DeserializeOwned;

use crate::{links, remote::Remote, search::terms};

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
    Alert;
    AuditEntry;
    Discrepancy;
    Run;
    Message;
    Operation;
    Queue;
    Group, by |group: &Group| group.count;
    OperationItem, by |item: &OperationItem| -item.id;
}

#[derive(Clone, PartialEq)]
pub struct Row<T> {
    pub item: T,
    /// Whether it has stopped belonging to the list.
    pub is_gone: bool,
}

pub struct List<T: Listed> {
    pub page: Remote<Page<T>>,
    /// The page as it was when someone last asked for it.
    pub asked: Memo<Option<(u32, Page<T>)>>,
    pub rows: Memo<Vec<Row<T>>>,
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
        Self::of(paged(path), |_| None)
    }

    /// The same for a search, which can be asked about the very rows that have left the page: `field`
    /// is the one that holds their ids.
    pub fn searching(
        query: Memo<String>,
        field: &'static str,
        path: impl Fn(&str) -> String + Copy + Send + Sync + 'static,
    ) -> Self {
        let page = paged(move || path(&query.read()));
        Self::of(page, move |ids| Some(path(&only(&query.read_untracked(), field, ids))))
    }

    /// `recheck` gives the path of a list of just these rows, if there is one.
    pub fn of(
        page: Remote<Page<T>>,
        recheck: impl Fn(&[i64]) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let asked = Memo::new(move |before: Option<&Option<(u32, Page<T>)>>| {
            let (latest, reloads) = (page.value.get(), page.reloads.get());
            // An empty list has no row that could move, so it fills by itself.
            let stands =
                |(then, shown): &(u32, Page<T>)| *then == reloads && !shown.items.is_empty();
            before.cloned().flatten().filter(stands).or(Some((reloads, latest?)))
        });
        let rechecking = Memo::new(move |_| {
            let (latest, asked) = (page.value.read(), asked.read());
            let (latest, (_, asked)) =
                (latest.as_ref().filter(|_| !page.outdated.get())?, asked.as_ref()?);
            let ids = Vec::from_iter(asked.items.iter().map(T::id));
            ids.iter().any(|id| find(latest, *id).is_none()).then(|| recheck(&ids))?
        });
        let rechecked = Remote::<Page<T>>::new(move || rechecking.get().unwrap_or_default()).live();

        let rows = Memo::new(move |before: Option<&Vec<Row<T>>>| {
            let (latest, asked, answer) = (page.value.read(), asked.read(), rechecked.value.read());
            let (Some(latest), Some((_, asked))) = (latest.as_ref(), asked.as_ref()) else {
                return Vec::new();
            };
            let is_rechecked = rechecking.read().is_some();
            let answer = answer.as_ref().filter(|_| is_rechecked && !rechecked.outdated.get());
            let row = |first: &T| {
                let last =
                    before.and_then(|rows| rows.iter().find(|row| row.item.id() == first.id()));
                let now = find(latest, first.id()).or_else(|| find(answer?, first.id()));
                let is_gone = match is_rechecked {
                    true => answer.is_some() || last.is_some_and(|last| last.is_gone),
                    false => would_be_on(latest, first),
                };
                Row {
                    item: now.or(last.map(|last| &last.item)).unwrap_or(first).clone(),
                    is_gone: now.is_none() && is_gone,
                }
            };
            asked.items.iter().map(row).collect()
        });
        Self { page: page.live(), asked, rows }
    }

    pub fn ids(self) -> Vec<i64> {
        self.rows.read().iter().map(|row| row.item.id()).collect()
    }

    pub fn row(self, id: i64) -> Option<Row<T>> {
        self.rows.read().iter().find(|row| row.item.id() == id).cloned()
    }

    /// Of all its pages, where the list counts that.
    pub fn total(self) -> Option<i64> {
        self.page.value.read().as_ref()?.total.filter(|_| !self.page.outdated.get())
    }

    /// How many more belong on the page by now.
    pub fn unseen(self) -> Signal<i64> {
        Signal::derive(move || match (&*self.page.value.read(), &*self.asked.read()) {
            (Some(latest), Some((_, shown))) if !self.page.outdated.get() => {
                let is_unseen =
                    |new: &&T| find(shown, new.id()).is_none() && would_be_on(shown, new);
                latest.items.iter().filter(is_unseen).count() as i64
            }
            _ => 0,
        })
    }
}

/// The query, for just these values of the field.
pub fn only(query: &str, field: &str, ids: &[i64]) -> String {
    let any = Vec::from_iter(ids.iter().map(|id| format!("{field}:{id}")));
    terms::narrowed(query, &format!("({})", any.join(" OR ")))
}

fn paged<T: Listed>(path: impl Fn() -> String + Send + Sync + 'static) -> Remote<Page<T>> {
    let cursor = links::use_parameter("cursor");
    Remote::new(move || {
        links::with(&path(), &[("limit", Some(PAGE_SIZE)), ("cursor", cursor.read().as_deref())])
    })
}

fn find<T: Listed>(page: &Page<T>, id: i64) -> Option<&T> {
    page.items.iter().find(|item| item.id() == id)
}

/// One that ranks below the end of a page may only be on the next.
fn would_be_on<T: Listed>(page: &Page<T>, item: &T) -> bool {
    page.next.is_none() || page.items.last().is_none_or(|last| item.rank() > last.rank())
}
