//! Finds the root cause in a stack trace, for the frameworks that send nothing but the trace.

use nixie_api::Failure;

/// Fills in the type and the text, where the headers gave none.
pub fn complete(failure: &mut Failure) {
    let Some((kind, text)) = failure.trace.as_deref().and_then(root_cause) else { return };
    failure.kind.get_or_insert_with(|| kind.to_owned());
    if !text.is_empty() {
        failure.message.get_or_insert_with(|| text.to_owned());
    }
}

/// The first line usually names only a wrapper, such as Spring's listener exception.
fn root_cause(trace: &str) -> Option<(&str, &str)> {
    let mut lines = trace.lines().filter(|line| !line.trim().is_empty());
    let line = if trace.starts_with("Traceback") {
        lines.rfind(|line| !line.starts_with(' '))?
    } else if let Some(java) = lines.clone().rev().find_map(|line| line.strip_prefix("Caused by: "))
    {
        java
    } else {
        // .NET names the inner exceptions before the first frame.
        let heading = lines.clone().take_while(|line| !line.trim_start().starts_with("at "));
        heading
            .filter_map(|line| Some(line.rsplit_once("---> ")?.1))
            .last()
            .or_else(|| lines.next())?
    };
    // Rebus puts a count and a time before the type.
    let mut rest = line.trim_end();
    loop {
        let (piece, text) = rest.split_once(": ").unwrap_or((rest.trim_end_matches(':'), ""));
        let is_first = rest.len() == line.trim_end().len();
        let is_name =
            piece.starts_with(char::is_alphabetic) && !piece.contains(char::is_whitespace);
        if is_name && (is_first || piece.ends_with("Exception") || piece.ends_with("Error")) {
            return Some((piece, text));
        }
        rest = Some(text).filter(|text| !text.is_empty())?;
    }
}
