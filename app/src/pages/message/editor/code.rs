//! The text area, which `editor.js` makes a code editor of once it has loaded.

use leptos::prelude::*;
use nixie_api::{BodyFormat, json};

use crate::{dom, links};

#[component]
pub fn Code(
    text: RwSignal<String>,
    format: BodyFormat,
    xml_mistake: RwSignal<Option<(usize, String)>>,
) -> impl IntoView {
    let mistake = Memo::new(move |_| {
        // The server finds these, so that the first load need not carry a parser.
        if format == BodyFormat::Xml {
            return xml_mistake.get();
        }
        let text = text.read();
        let error = (format == BodyFormat::Json).then(|| json::check(&text).err())??;
        let line_start: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let before =
            &text[..text.floor_char_boundary((line_start + error.column()).saturating_sub(1))];
        Some((before.encode_utf16().count(), error.to_string()))
    });
    // Setting a value fires no event, so this tells the script of it.
    let mut version = 0;
    let version = move || {
        text.track();
        version += 1;
        version
    };
    view! {
        <code-editor language=format.to_string() version=version error-at=move || mistake.get().map(|(at, _)| at)>
            <textarea aria-label="Body" wrap="off" spellcheck="false" autocapitalize="none" bind:value=text></textarea>
        </code-editor>
        <div role="status">
            {move || mistake.get().map(|(_, why)| view! { <p class="note warning">{format!("This is no longer {}: {why}.", format.name())}</p> })}
        </div>
    }
}

pub fn load_script() -> Option<()> {
    if dom::find("script#editor").is_none() {
        let script = document().create_element("script").ok()?;
        for (name, value) in
            [("id", "editor"), ("type", "module"), ("src", &links::to("/editor.js"))]
        {
            script.set_attribute(name, value).ok()?;
        }
        document().head()?.append_child(&script).ok()?;
    }
    Some(())
}
