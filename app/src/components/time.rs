use std::time::Duration;

use js_sys::Date;
use leptos::prelude::*;
use nixie_api::Timestamp;

#[derive(Clone, Copy)]
struct Clock(Trigger);

/// Keeps every relative time fresh.
pub fn provide_clock() {
    let tick = Trigger::new();
    set_interval(move || tick.notify(), Duration::from_secs(20));
    provide_context(Clock(tick));
}

/// Relative, or local if `exact`. Its tooltip has both the local time and UTC.
#[component]
pub fn Time(at: Timestamp, #[prop(optional)] exact: bool) -> impl IntoView {
    let Clock(tick) = expect_context();
    let date = Date::new(&((at.micros() / 1000) as f64).into());
    let (millis, utc) = (date.get_time(), String::from(date.to_iso_string()));
    let local = format!(
        "{}-{:02}-{:02} {:02}:{:02}:{:02}",
        date.get_full_year(),
        date.get_month() + 1,
        date.get_date(),
        date.get_hours(),
        date.get_minutes(),
        date.get_seconds(),
    );
    let local = match -date.get_timezone_offset() as i32 {
        0 => format!("{local} UTC"),
        east => format!(
            "{local} {}{:02}:{:02}",
            if east > 0 { '+' } else { '-' },
            east.abs() / 60,
            east.abs() % 60
        ),
    };
    let title = format!("{local}\n{utc}");
    let text = move || {
        tick.track();
        match ((Date::now() - millis) / 60_000.0) as i64 {
            _ if exact => local.clone(),
            0 => "just now".into(),
            minutes @ 1..60 => format!("{minutes} min ago"),
            minutes @ 60..2880 => format!("{} h ago", minutes / 60),
            minutes @ 2880..43_200 => format!("{} days ago", minutes / 1440),
            _ => local[..10].to_owned(),
        }
    };
    view! { <time datetime=utc title=title>{text}</time> }
}
