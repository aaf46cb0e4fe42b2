//! Data from the API as signals, and requests that change it.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use nixie_api::Problem;
use serde::de::DeserializeOwned;
use web_sys::AbortController;

use crate::{client, session};

const RETRY: Duration = Duration::from_secs(2);

thread_local! {
    static CHANGES: ArcTrigger = ArcTrigger::new();
}

/// Makes everything on the page load again.
pub fn reload_all() {
    CHANGES.with(Notify::notify);
}

/// The latest answer to a GET. It keeps the last one while the next loads, and after an error.
pub struct Remote<T: 'static> {
    pub value: RwSignal<Option<T>>,
    pub problem: RwSignal<Option<Problem>>,
    /// Whether `value` is still that of an earlier path.
    pub outdated: RwSignal<bool>,
    busy: StoredValue<bool>,
    again: Trigger,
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
        let (value, problem, outdated, busy, again) = Default::default();
        let remote = Self { value, problem, outdated, busy, again };
        let path = Memo::new(move |_| path());
        Effect::new(move |last: Option<Loading>| {
            CHANGES.with(Track::track);
            remote.again.track();
            let path = path.get();
            if last.is_none_or(|last| last.path != path) {
                remote.outdated.set(true);
                remote.problem.set(None);
            }
            remote.load(path)
        });
        let server_was_away = |problem: &Problem| !(400..500).contains(&problem.status);
        remote.polled(RETRY, move |remote| {
            remote.problem.read().as_ref().is_some_and(server_was_away)
        })
    }

    /// Also loads again at this interval, while the condition holds and someone is looking.
    pub fn polled(self, every: Duration, condition: impl Fn(Self) -> bool + 'static) -> Self {
        let tick = move || {
            let wanted = untrack(|| !session::has_expired() && condition(self));
            if wanted && !document().hidden() && !self.busy.get_value() {
                self.reload();
            }
        };
        if let Ok(timer) = set_interval_with_handle(tick, every) {
            on_cleanup(move || timer.clear());
        }
        self
    }

    pub fn reload(self) {
        self.again.notify();
    }

    fn load(self, path: String) -> Loading {
        let loading = Loading { path: path.clone(), abort: AbortController::new().ok() };
        let signal = loading.abort.as_ref().map(AbortController::signal);
        self.busy.set_value(!path.is_empty());
        if !path.is_empty() {
            spawn_local(async move {
                let answer = client::get(&path, signal.as_ref()).await;
                if !signal.is_some_and(|signal| signal.aborted()) {
                    self.store(answer);
                }
            });
        }
        loading
    }

    /// An equal answer wakes nobody, so polling redraws nothing.
    fn store(self, answer: client::Result<T>) {
        self.busy.try_set_value(false);
        let problem = answer.as_ref().err().cloned();
        self.problem.maybe_update(|old| std::mem::replace(old, problem.clone()) != problem);
        if let Ok(new) = answer {
            self.outdated.maybe_update(std::mem::take);
            self.value.maybe_update(|old| old.replace(new).as_ref() != old.as_ref());
        }
    }
}

/// Dropping it hangs up, which also stops a slow search on the server.
struct Loading {
    path: String,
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
