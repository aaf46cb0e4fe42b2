//! The server's status, by server-sent events. Each change also refreshes whatever is live.

use std::time::Duration;

use js_sys::Date;
use leptos::{ev, prelude::*, task::spawn_local};
use nixie_api::Status;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{AbortSignal, EventSource, MessageEvent};

use crate::{
    client,
    remote::refresh_all,
    session::{self, Me},
};

const TICK: Duration = Duration::from_secs(1);
/// The server repeats itself every five seconds.
const SILENCE_MILLIS: f64 = 12_000.0;
const PATIENCE_MILLIS: u32 = 5000;

#[derive(Clone, Copy)]
pub struct Live {
    pub status: RwSignal<Option<Status>>,
    pub is_lost: RwSignal<bool>,
    line: StoredValue<Line, LocalStorage>,
    me: Me,
}

enum Line {
    Down,
    Dialling,
    Up { stream: Stream, heard_at: f64 },
}

struct Stream {
    source: EventSource,
    _listener: Closure<dyn Fn(MessageEvent)>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.source.close();
    }
}

pub fn use_live() -> Live {
    expect_context()
}

impl Live {
    pub fn provide() -> Self {
        let (status, is_lost) = Default::default();
        let live = Self {
            status,
            is_lost,
            line: StoredValue::new_local(Line::Down),
            me: session::use_me(),
        };
        provide_context(live);
        live.tend();
        set_interval(move || live.tend(), TICK);
        window_event_listener(ev::visibilitychange, move |_| live.tend());
        live
    }

    /// A part of the status, which wakes its readers only when it changes.
    pub fn part<T: Default + PartialEq + Send + Sync + 'static>(
        self,
        of: impl Fn(&Status) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| self.status.read().as_ref().map(&of).unwrap_or_default())
    }

    fn tend(self) {
        // A browser has six connections for a host, so a few tabs that nobody sees would take them all.
        let is_unwanted = untrack(session::has_expired)
            || (document().hidden() && self.status.read_untracked().is_some());
        let is_down = match &*self.line.read_value() {
            Line::Dialling => return,
            Line::Down => true,
            Line::Up { stream, heard_at } => {
                stream.source.ready_state() == EventSource::CLOSED
                    || Date::now() - heard_at > SILENCE_MILLIS
            }
        };
        if is_unwanted {
            self.line.set_value(Line::Down);
        } else if is_down {
            self.line.set_value(Line::Dialling);
            spawn_local(self.dial());
        }
    }

    /// A plain request goes first, since a stream that fails does not tell why.
    async fn dial(self) {
        let status =
            client::get("/status", Some(&AbortSignal::timeout_with_u32(PATIENCE_MILLIS))).await;
        let is_lost = status.as_ref().is_err_and(|problem| problem.status != client::UNAUTHORIZED);
        self.is_lost.maybe_update(|old| std::mem::replace(old, is_lost) != is_lost);
        let stream = status.ok().and_then(|status| {
            self.hear(status);
            // The server ends the stream when one's rights change.
            spawn_local(self.me.refresh());
            self.open()
        });
        self.line.set_value(
            stream.map_or(Line::Down, |stream| Line::Up { stream, heard_at: Date::now() }),
        );
    }

    fn open(self) -> Option<Stream> {
        let source = EventSource::new(&client::url("/events")).ok()?;
        let own = source.clone();
        let listener = Closure::new(move |event: MessageEvent| {
            // An error has no data.
            let Some(Ok(status)) = event.data().as_string().map(|json| client::from_json(&json))
            else {
                return own.close();
            };
            self.hear(status);
            if let Line::Up { heard_at, .. } = &mut *self.line.write_value() {
                *heard_at = Date::now();
            }
        });
        source.set_onmessage(Some(listener.as_ref().unchecked_ref()));
        source.set_onerror(Some(listener.as_ref().unchecked_ref()));
        Some(Stream { source, _listener: listener })
    }

    fn hear(self, status: Status) {
        if self.status.read_untracked().as_ref() != Some(&status) {
            self.status.set(Some(status));
            refresh_all();
        }
    }
}
