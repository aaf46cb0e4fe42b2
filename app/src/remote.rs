//! Data from the API as signals, and requests that change it.

use std::time::Duration;

use js_sys::Date;
use leptos::{prelude::*, task::spawn_local};
use nixie_api::Problem;
use serde::de::DeserializeOwned;
use web_sys::AbortController;

use crate::client;

const RETRY: Duration = Duration::from_secs(2);
/// Between an answer and the next request that nobody asked for. A slow one rests for longer.
const LEAST_REST_MILLIS: f64 = 200.0;
const RESTS_PER_ANSWER: f64 = 4.0;

thread_local! {
    static OWN_CHANGES: ArcTrigger = ArcTrigger::new();
    static NEWS: ArcTrigger = ArcTrigger::new();
}

/// After something that this user did: everything on the page loads again, and may move.
pub fn reload_all() {
    OWN_CHANGES.with(Notify::notify);
}

/// After news from the server: what is live loads again, and stays in its place.
pub fn refresh_all() {
    NEWS.with(Notify::notify);
}

/// The latest answer to a GET. It keeps the last one while the next loads, and after an error.
pub struct Remote<T: 'static> {
    pub value: RwSignal<Option<T>>,
    pub problem: RwSignal<Option<Problem>>,
    /// Whether `value` is still that of an earlier path.
    pub outdated: RwSignal<bool>,
    /// How many answers someone has asked for, as opposed to those that news brought.
    pub reloads: RwSignal<u32>,
    loading: StoredValue<Loading, LocalStorage>,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: DeserializeOwned + PartialEq + Send + Sync> Remote<T> {
    /// Loads whenever the path changes. An empty path loads nothing.
    pub fn new(path: impl Fn() -> String + Send + Sync + 'static) -> Self {
        let (value, problem, outdated, reloads) = Default::default();
        let loading = StoredValue::new_local(Loading::default());
        let remote = Self { value, problem, outdated, reloads, loading };
        remote.follow(Memo::new(move |_| path()));
        remote
    }

    fn follow(self, path: Memo<String>) {
        Effect::new(move || {
            OWN_CHANGES.with(Track::track);
            let path = path.get();
            if path != self.loading.read_value().path {
                self.outdated.set(true);
                self.problem.set(None);
            }
            self.load(path, true);
        });
    }

    /// Also follows what others do.
    pub fn live(self) -> Self {
        Effect::watch(|| NEWS.with(Track::track), move |(), _, _| self.refresh(), false);
        self
    }

    pub fn reload(self) {
        let path = self.loading.read_value().path.clone();
        self.load(path, true);
    }

    fn refresh(self) {
        let mut loading = self.loading.write_value();
        loading.has_news = true;
        if !loading.is_busy {
            let path = loading.path.clone();
            drop(loading);
            self.load(path, self.outdated.get_untracked());
        }
    }

    fn load(self, path: String, is_asked_for: bool) {
        let abort = AbortController::new().ok().filter(|_| !path.is_empty());
        let signal = abort.as_ref().map(AbortController::signal);
        self.loading.set_value(Loading {
            path: path.clone(),
            is_busy: abort.is_some(),
            has_news: false,
            abort,
        });
        let (Some(signal), began) = (signal, Date::now()) else { return };
        spawn_local(async move {
            let answer = client::get(&path, Some(&signal)).await;
            if signal.aborted() {
                return;
            }
            let server_was_away =
                matches!(&answer, Err(problem) if !(400..500).contains(&problem.status));
            // The shell already says that the server is away.
            if is_asked_for || !server_was_away {
                self.store(answer, is_asked_for);
            }
            let rest = ((Date::now() - began) * RESTS_PER_ANSWER).max(LEAST_REST_MILLIS);
            let rested = move || {
                if !signal.aborted() {
                    self.loading.write_value().is_busy = false;
                    if server_was_away || self.loading.read_value().has_news {
                        self.refresh();
                    }
                }
            };
            set_timeout(
                rested,
                if server_was_away { RETRY } else { Duration::from_millis(rest as u64) },
            );
        });
    }

    /// An equal answer wakes nobody, and so redraws nothing.
    fn store(self, answer: client::Result<T>, is_asked_for: bool) {
        let problem = answer.as_ref().err().cloned();
        self.problem.maybe_update(|old| std::mem::replace(old, problem.clone()) != problem);
        if let Ok(new) = answer {
            self.outdated.maybe_update(std::mem::take);
            self.value.maybe_update(|old| old.replace(new).as_ref() != old.as_ref());
            if is_asked_for {
                *self.reloads.write() += 1;
            }
        }
    }
}

/// Dropping it hangs up, which also stops a slow search on the server.
#[derive(Default)]
struct Loading {
    path: String,
    /// Until its rest is over.
    is_busy: bool,
    has_news: bool,
    abort: Option<AbortController>,
}

impl Drop for Loading {
    fn drop(&mut self) {
        if let Some(abort) = &self.abort {
            abort.abort();
        }
    }
}

/// A request that a button makes: one at a time, with its error kept to be shown.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub busy: RwSignal<bool>,
    pub problem: RwSignal<Option<Problem>>,
}

impl Task {
    /// `then` runs only on success, and only if the button's page is still there.
    pub fn run<T>(
        self,
        request: impl Future<Output = client::Result<T>> + 'static,
        then: impl FnOnce(T) + 'static,
    ) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        self.problem.set(None);
        spawn_local(async move {
            let answer = request.await;
            if !self.busy.is_disposed() {
                self.busy.set(false);
                answer.map_or_else(|problem| self.problem.set(Some(problem)), then);
            }
        });
    }
}
