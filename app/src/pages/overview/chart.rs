//! Failures above the line and outcomes below it. Dragging across it searches for those failures.

use std::{fmt::Write, ops::RangeInclusive, time::Duration};

use leptos::{
    ev::{KeyboardEvent, PointerEvent},
    html::Div,
    prelude::*,
};
use nixie_api::{
    Activity,
    MessageState::{self, *},
    Problem, Timestamp,
};

use crate::{
    components::{ProblemNote, time::Clock},
    links, words,
};

/// The name, the word that colours it, and the states that it counts.
const OUTCOMES: [(&str, &str, &[MessageState]); 3] = [
    ("Replayed or processed", "done", &[Replayed, Processed]),
    ("Failed again", "failed", &[FailedAgain]),
    ("Set aside", "discarded", &[Discarded, Duplicate, Returned]),
];
/// Each side has a scale of its own, since one replay closes in a minute what took hours to fail.
const ABOVE: i64 = 720;
const BELOW: i64 = 280;
/// Any count shows, however small beside the others.
const LEAST_BAR: i64 = 10;
const TICKS: usize = 6;

#[component]
pub fn Chart(
    activity: Memo<Option<Activity>>,
    problem: RwSignal<Option<Problem>>,
) -> impl IntoView {
    let (clock, plot) = (expect_context::<Clock>(), NodeRef::<Div>::new());
    // The step where a drag began, and the one that is pointed at.
    let (anchor, pointed) = (RwSignal::new(None::<usize>), RwSignal::new(None::<usize>));
    let steps = move || activity.read().as_ref().map_or(1, |activity| activity.arrivals.len());
    let marked = move || {
        let (end, last) = (pointed.get()?, steps() - 1);
        let start = anchor.get().unwrap_or(end);
        Some(start.min(end).min(last)..=start.max(end).min(last))
    };
    let point = move |pointer: &PointerEvent| {
        let bounds = plot.get_untracked()?.get_bounding_client_rect();
        let share = (f64::from(pointer.client_x()) - bounds.left()) / bounds.width();
        Some(((share * untrack(steps) as f64) as usize).min(untrack(steps) - 1))
    };
    let search = move || {
        if let Some((activity, range)) = activity.get_untracked().zip(untrack(marked)) {
            let (from, until) =
                (start_of(&activity, *range.start()), start_of(&activity, range.end() + 1));
            links::go(&links::search(&format!("failed:>={from} failed:<{until}")));
        }
    };
    let press = move |pointer: PointerEvent| {
        if pointer.button() == 0 {
            plot.get_untracked().map(|plot| plot.set_pointer_capture(pointer.pointer_id()));
            anchor.set(point(&pointer));
            pointed.set(point(&pointer));
        }
    };
    let clear = move || {
        anchor.try_set(None);
        pointed.try_set(None);
    };
    let steer = move |press: KeyboardEvent| {
        let (at, last) = (pointed.get_untracked(), untrack(steps) - 1);
        let next = match press.key().as_str() {
            "ArrowLeft" => at.map_or(last, |at| at.saturating_sub(1)),
            "ArrowRight" => at.map_or(last, |at| last.min(at + 1)),
            "Enter" => return search(),
            _ => return,
        };
        anchor.update(|anchor| *anchor = anchor.or(at).filter(|_| press.shift_key()));
        pointed.set(Some(next));
        press.prevent_default();
    };

    let legend = move || {
        let activity = activity.get()?;
        let range = marked().unwrap_or(0..=steps() - 1);
        let entry = |name: &'static str, word: &'static str, count| {
            view! { <span data-word=word>{name}" "<strong>{words::number(count)}</strong></span> }
        };
        let when = marked().map(|range| {
            let [from, until] =
                [*range.start(), range.end() + 1].map(|step| label(clock, &activity, step));
            format!("{from} to {until} {}", clock.zone(activity.from))
        });
        Some(view! {
            <span class="muted">{when.unwrap_or("Drag across it to list what failed".into())}</span>
            <p class="legend">
                {entry("Failed", "open", activity.arrivals[range.clone()].iter().sum())}
                {OUTCOMES.map(|(name, word, states)| entry(name, word, closed(&activity, states, range.clone())))}
            </p>
        })
    };
    let band = move || {
        let (range, steps) = (marked()?, steps() as i64);
        let [left, width] =
            [*range.start(), range.count()].map(|part| words::percent(part as i64, steps));
        Some(view! { <div class="band" style:left=left style:width=width></div> })
    };
    let ticks = move || {
        let activity = activity.get()?;
        Some(
            (0..TICKS)
                .map(
                    |tick| view! { <span>{label(clock, &activity, tick * steps() / TICKS)}</span> },
                )
                .collect_view(),
        )
    };
    view! {
        <section class="card chart">
            <header><h2>"Failures and outcomes"</h2>{legend}</header>
            <ProblemNote problem />
            <div
                node_ref=plot
                class="plot"
                tabindex="0"
                role="group"
                aria-label="Chart. The arrows pick a time, Shift extends it, and Enter lists what failed then."
                on:pointerdown=press
                on:pointermove=move |pointer| pointed.set(point(&pointer))
                on:pointerup=move |_| if anchor.read_untracked().is_some() { search() }
                on:pointerleave=move |_| clear()
                on:blur=move |_| clear()
                on:keydown=steer
            >
                {band}
                {move || activity.read().as_ref().map(bars)}
            </div>
            <p class="ticks" aria-hidden="true">{ticks}</p>
        </section>
    }
}

fn start_of(activity: &Activity, step: usize) -> Timestamp {
    activity.from + Duration::from_mins(activity.step_minutes as u64 * step as u64)
}

fn label(clock: Clock, activity: &Activity, step: usize) -> String {
    let spelled = clock.spell(start_of(activity, step));
    spelled[if activity.step_minutes < 60 { 11 } else { 5 }..16].to_owned()
}

fn closed(activity: &Activity, states: &[MessageState], steps: RangeInclusive<usize>) -> i64 {
    states
        .iter()
        .filter_map(|state| activity.outcomes.get(state))
        .flat_map(|counts| &counts[steps.clone()])
        .sum()
}

fn bars(activity: &Activity) -> AnyView {
    let steps = 0..activity.arrivals.len();
    let outcomes = |step| OUTCOMES.map(|(.., states)| closed(activity, states, step..=step));
    let highest = activity.arrivals.iter().copied().max().unwrap_or(0);
    let lowest = steps.clone().map(|step| outcomes(step).iter().sum::<i64>()).max().unwrap_or(0);
    let scaled = |count: i64, most: i64, room: i64| {
        if count == 0 { 0 } else { (count * room / most).max(LEAST_BAR) }
    };

    let mut paths: [String; 4] = Default::default();
    for step in steps.clone() {
        let mut draw = |path: usize, from: i64, length: i64| {
            write!(paths[path], "M{} {from}v{length}", step * 10 + 5)
        };
        let _ = draw(0, ABOVE, -scaled(activity.arrivals[step], highest, ABOVE));
        let mut from = ABOVE;
        for (index, count) in outcomes(step).into_iter().enumerate() {
            let length = scaled(count, lowest, BELOW);
            let _ = draw(index + 1, from, length);
            from += length;
        }
    }
    let scale =
        |most: i64, what: &str| (most > 0).then(|| format!("{} {what}", words::number(most)));
    let colours = ["open"].into_iter().chain(OUTCOMES.map(|(_, word, _)| word));
    view! {
        <svg viewBox=format!("0 0 {} {}", steps.len() * 10, ABOVE + BELOW) preserveAspectRatio="none" aria-hidden="true">
            {colours.zip(paths).map(|(word, path)| view! { <path data-word=word d=path /> }).collect_view()}
            <path class="line" d=format!("M0 {ABOVE}h{}", steps.len() * 10) />
        </svg>
        <span class="scale" aria-hidden="true">{scale(highest, "failed")}</span>
        <span class="scale below" aria-hidden="true">{scale(lowest, "handled")}</span>
    }
    .into_any()
}
