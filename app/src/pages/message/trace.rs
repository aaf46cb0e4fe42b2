use leptos::prelude::*;
use nixie_api::{Cause, Failure, Frame, Message};

use crate::{
    components::{CopyButton, text_at_hand},
    words,
};

/// Why it failed.
#[component]
pub fn Trace(message: Message) -> impl IntoView {
    let (kind, text) = words::failure(&message);
    let copy = message.failure.trace.clone().map(|trace| {
        let text = text_at_hand(trace);
        view! { <CopyButton what="stack trace" text /> }
    });
    view! {
        <section class="card headline">
            <header><h2>{kind}</h2><div class="controls">{copy}</div></header>
            <p tabindex=(text.len() > 400).then_some("0")>{text.clone()}</p>
            {frames(message.failure)}
        </section>
    }
}

fn frames(failure: Failure) -> AnyView {
    let Some(trace) = failure.trace else {
        return view! {
            <p class="muted">
                "There is no stack trace. To get one, have the consumer republish a failed message with the headers "
                <code>"x-exception-message"</code> " and " <code>"x-exception-stacktrace"</code> "."
            </p>
        }
        .into_any();
    };
    let parsed = failure.causes.iter().any(|cause| !cause.frames.is_empty());
    let causes = failure.causes.into_iter().enumerate().map(|(index, each)| cause(each, index > 0));
    view! {
        {parsed.then(|| view! { <div class="code trace" tabindex="0" role="group" aria-label="Causes">{causes.collect_view()}</div> })}
        <details open=!parsed>
            <summary>"The trace as it was sent"</summary>
            <pre class="code trace" tabindex="0" aria-label="Stack trace">{trace}</pre>
        </details>
    }
    .into_any()
}

fn cause(Cause { kind, message, frames }: Cause, is_wrapper: bool) -> impl IntoView {
    let line = |Frame { function, place, .. }: &Frame| view! { <div class="frame"><span>{function.clone()}</span>" "{place.clone()}</div> };
    let run = |frames: &[Frame]| {
        let lines = frames.iter().map(line).collect_view();
        match frames[0].library {
            true => view! { <details><summary>{words::count(frames.len() as i64, "library frame")}</summary>{lines}</details> }.into_any(),
            false => lines.into_any(),
        }
    };
    let heading = [kind, message].into_iter().flatten().collect::<Vec<_>>().join(": ");
    view! {
        <div class="cause">{is_wrapper.then_some("Wrapped in ")}{heading}</div>
        {frames.chunk_by(|a, b| a.library == b.library).map(run).collect_view()}
    }
}
