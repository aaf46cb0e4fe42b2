//! How fast an operation is going, and how long it has left.

use std::collections::VecDeque;

use js_sys::Date;
use leptos::prelude::*;
use nixie_api::Outcomes;

use crate::{components::time::Clock, words};

const REMEMBERED_SECONDS: usize = 6;

/// Make it anew after a pause.
#[component]
pub fn Speed(#[prop(into)] outcome: Signal<Outcomes>) -> impl IntoView {
    let (clock, mut samples) = (expect_context::<Clock>(), VecDeque::new());
    move || {
        clock.tick.track();
        let (now, pending) = (Date::now(), outcome.get_untracked().pending);
        samples.push_front((now, pending));
        samples.truncate(REMEMBERED_SECONDS);
        let (then, before) = samples.back().filter(|(_, before)| *before > pending)?;
        let rate = (before - pending) as f64 * 1000.0 / (now - then).max(1.0);
        let left = words::duration((pending as f64 / rate).ceil() as i64);
        Some(
            view! { <span class="muted speed">{format!("{} a second, about {left} left", words::number(rate.ceil() as i64))}</span> },
        )
    }
}
