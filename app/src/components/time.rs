use std::time::Duration;

use js_sys::Date;
use leptos::prelude::*;
use nixie_api::Timestamp;

use super::{Button, Glyph};
use crate::words;

const PREFERENCE: &str = "nixie.times";

#[derive(Clone, Copy, Default, PartialEq, strum::EnumString, strum::IntoStaticStr)]
enum Style {
    #[default]
    #[strum(serialize = "relative")]
    Relative,
    #[strum(serialize = "local")]
    Local,
    #[strum(serialize = "UTC")]
    Utc,
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// Fires every second.
    pub tick: Trigger,
    style: RwSignal<Style>,
}

impl Clock {
    pub fn provide() {
        let stored = || window().local_storage().ok()??.get_item(PREFERENCE).ok()??.parse().ok();
        let clock =
            Self { tick: Trigger::new(), style: RwSignal::new(stored().unwrap_or_default()) };
        set_interval(move || clock.tick.notify(), Duration::from_secs(1));
        // A style sheet widens the columns of times by it.
        Effect::new(move || {
            drop(
                document()
                    .document_element()
                    .map(|root| root.set_attribute("data-times", clock.style.get().into())),
            )
        });
        provide_context(clock);
    }

    /// As `2027-01-31 09:00:00`, in the zone that the user chose.
    pub fn spell(self, at: Timestamp) -> String {
        in_zone(at, if self.style.get() == Style::Utc { 0.0 } else { minutes_east(at) })
    }

    pub fn zone(self, at: Timestamp) -> String {
        if self.style.get() == Style::Utc { "UTC".into() } else { local_zone(at) }
    }
}

#[component]
pub fn TimeStyleButton() -> impl IntoView {
    let Clock { style, .. } = expect_context();
    let next = move || {
        style.update(|style| {
            *style = match style {
                Style::Relative => Style::Local,
                Style::Local => Style::Utc,
                Style::Utc => Style::Relative,
            }
        });
        if let Ok(Some(storage)) = window().local_storage() {
            let _ = storage.set_item(PREFERENCE, style.get_untracked().into());
        }
    };
    move || view! { <Button label=format!("Times: {}", <&str>::from(style.get())) glyph=Glyph::Clock class="quiet" key="t" on_press=next /> }
}

fn millis(at: Timestamp) -> f64 {
    (at.micros() / 1000) as f64
}

pub fn is_past(at: Timestamp) -> bool {
    millis(at) < Date::now()
}

fn minutes_east(at: Timestamp) -> f64 {
    -Date::new(&millis(at).into()).get_timezone_offset()
}

fn in_zone(at: Timestamp, minutes_east: f64) -> String {
    let shifted = Date::new(&(millis(at) + minutes_east * 60_000.0).into());
    String::from(shifted.to_iso_string()).split('.').next().unwrap_or_default().replace('T', " ")
}

fn local_zone(at: Timestamp) -> String {
    match minutes_east(at) as i32 {
        0 => "UTC".into(),
        east => format!(
            "{}{:02}:{:02}",
            if east > 0 { '+' } else { '-' },
            east.abs() / 60,
            east.abs() % 60
        ),
    }
}

/// As an input of the type `datetime-local` holds it.
pub fn to_input(at: Timestamp) -> String {
    in_zone(at, minutes_east(at)).replace(' ', "T")
}

/// Also reads RFC 3339.
pub fn from_input(text: &str) -> Option<Timestamp> {
    let millis = Date::parse(text);
    Timestamp::from_micros(millis as i64 * 1000).filter(|_| !millis.is_nan())
}

/// Never relative if `exact`. Its tooltip has both the local time and UTC.
#[component]
pub fn Time(at: Timestamp, #[prop(optional)] exact: bool) -> impl IntoView {
    let clock: Clock = expect_context();
    let title = format!("{} {}\n{at}", in_zone(at, minutes_east(at)), local_zone(at));
    let text = move || {
        if exact {
            return format!("{} {}", clock.spell(at), clock.zone(at));
        } else if clock.style.get() != Style::Relative {
            return clock.spell(at);
        }
        clock.tick.track();
        match ((Date::now() - millis(at)) / 1000.0) as i64 {
            -59..60 => "just now".into(),
            seconds @ 60..2_592_000 => format!("{} ago", words::duration(seconds)),
            _ => clock.spell(at)[..10].to_owned(),
        }
    };
    view! { <time datetime=at.to_string() title=title>{text}</time> }
}
