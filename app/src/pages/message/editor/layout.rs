//! A body as a text area shows it, and back. Bytes that the editor did not touch must not change.

use nixie_api::json;

/// Stands for a carriage return, which a text area would turn into a line feed.
const RETURN_SYMBOL: &str = "␍";

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    AsItIs,
    /// JSON on one line, with this gap after commas and colons. It is edited indented.
    OneLine(&'static str),
    Crlf,
    MixedEndings,
}

impl Layout {
    /// The first layout that gives the body back exactly, and the text to edit.
    pub fn of(body: &str) -> Option<(Self, String)> {
        let layouts =
            [Self::OneLine(""), Self::OneLine(" "), Self::AsItIs, Self::Crlf, Self::MixedEndings];
        layouts.into_iter().find_map(|layout| {
            let text = layout.show(body)?;
            (!text.contains('\r') && layout.restore(&text) == body).then_some((layout, text))
        })
    }

    fn show(self, body: &str) -> Option<String> {
        match self {
            Self::AsItIs => Some(body.to_owned()),
            Self::OneLine(_) => json::pretty(body, 4 * super::MOST_EDITED_BYTES),
            Self::Crlf => Some(body.replace("\r\n", "\n")),
            Self::MixedEndings => Some(body.replace('\r', RETURN_SYMBOL)),
        }
    }

    pub fn restore(self, text: &str) -> String {
        match self {
            Self::AsItIs => text.to_owned(),
            Self::OneLine(gap) => json::one_line(text, gap).unwrap_or_else(|| text.to_owned()),
            Self::Crlf => text.replace('\n', "\r\n"),
            Self::MixedEndings => text.replace(RETURN_SYMBOL, "\r"),
        }
    }

    pub fn explanation(self) -> Option<&'static str> {
        match self {
            Self::AsItIs => None,
            Self::OneLine(_) => Some("Indented for editing, and saved on one line as it came."),
            Self::Crlf => Some("Saved with CRLF line endings, as it came."),
            Self::MixedEndings => Some("␍ stands for a carriage return."),
        }
    }
}
