use leptos::prelude::*;

#[derive(Clone, Copy)]
pub enum Glyph {
    Audit,
    Check,
    Discard,
    Download,
    Edit,
    Groups,
    Messages,
    Operations,
    Queues,
    Repair,
    Replay,
    Restore,
    Search,
    SignOut,
    Stop,
    Warning,
    Close,
}

/// Strokes on a grid of 16.
#[component]
pub fn Icon(glyph: Glyph) -> impl IntoView {
    let strokes = match glyph {
        Glyph::Audit => "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2",
        Glyph::Check => "M3 8.5l3.2 3L13 4.5",
        Glyph::Close => "M4 4l8 8M12 4l-8 8",
        Glyph::Discard => "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
        Glyph::Download => "M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10",
        Glyph::Edit => "M2.5 13.5l.7-3L11 2.7l2.3 2.3-7.8 7.8zM9.5 4.2l2.3 2.3",
        Glyph::Groups => "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
        Glyph::Messages => "M2 3.5h12v9H2zM2 4l6 5 6-5",
        Glyph::Operations => "M1.5 8h3l2-5 3 10 2-5h3",
        Glyph::Queues => "M2 4v8h12V4M5 6v3.5M8 6v3.5M11 6v3.5",
        Glyph::Repair => {
            "M10.5 2.3a3.5 3.5 0 0 0-3.2 4.9L2.5 12 4 13.5l4.8-4.8a3.5 3.5 0 0 0 4.8-4L11.3 7 9 4.7z"
        }
        Glyph::Stop => "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM5.5 8h5",
        Glyph::Replay => "M13.5 8A5.5 5.5 0 1 1 11.7 3.9L13.5 5.5M13.5 2.2v3.3h-3.3",
        Glyph::Restore => "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H6",
        Glyph::Search => "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0zM10.3 10.3L14 14",
        Glyph::SignOut => "M6.5 2.5h-4v11h4M6.5 8h7M10.5 5l3 3-3 3",
        Glyph::Warning => "M8 2l6.5 11.5h-13zM8 6.5v3.2M8 11.6v.1",
    };
    view! {
        <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path d=strokes />
        </svg>
    }
}
