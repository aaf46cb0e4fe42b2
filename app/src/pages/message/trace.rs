use leptos::prelude::*;

#[component]
pub fn Trace(trace: Option<String>) -> impl IntoView {
    let Some(trace) = trace else {
        return view! {
            <p class="muted">
                "There is no stack trace. To get one, have the consumer republish a failed message with the headers "
                <code>"x-exception-message"</code> " and " <code>"x-exception-stacktrace"</code> "."
            </p>
        }
        .into_any();
    };
    // Frames are indented, in every language. What is not is an exception or a cause.
    let line = |line: &str| view! { <span class:cause=!line.starts_with(char::is_whitespace)>{line.to_owned()}</span> };
    view! {
        <pre class="code trace" tabindex="0" aria-label="Stack trace">{trace.split_inclusive('\n').map(line).collect_view()}</pre>
    }
    .into_any()
}
