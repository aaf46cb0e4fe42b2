//! Reads JSON as text. A parsed value would round `10000000000000001`, shorten `1.10` and reorder
//! keys; tokens cannot.

use serde::de::IgnoredAny;

/// Past this, indentation would outgrow the text many times over.
pub const MAX_DEPTH: usize = 64;

/// Says what is wrong with the text as JSON, and where.
pub fn check(text: &str) -> Result<(), serde_json::Error> {
    serde_json::from_str::<IgnoredAny>(text).map(drop)
}

/// Splits JSON into strings, literals, punctuation and runs of white space. Joined again they are
/// the same text, even if it is not valid.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_punctuation = |c| "{}[],:".contains(c);
    let mut rest = text;
    std::iter::from_fn(move || {
        let length = match rest.chars().next()? {
            '"' => string_length(rest),
            first if is_punctuation(first) => Some(1),
            first if first.is_whitespace() => rest.find(|c: char| !c.is_whitespace()),
            _ => rest.find(|c: char| c == '"' || c.is_whitespace() || is_punctuation(c)),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}

fn string_length(text: &str) -> Option<usize> {
    let mut length = 1;
    loop {
        length += memchr::memchr2(b'"', b'\\', text.as_bytes().get(length..)?)? + 1;
        if text.as_bytes()[length - 1] == b'"' {
            return Some(length);
        }
        length += 1;
    }
}

/// Indents JSON, changing nothing but the white space between tokens. It can grow many times over,
/// so the result stops at the first token past `most_bytes`.
pub fn pretty(text: &str, most_bytes: usize) -> Option<String> {
    check(text).ok()?;
    let mut pretty = String::new();
    let (mut depth, mut previous) = (0, "");
    for token in tokens(text).filter(|token| !token.trim().is_empty()) {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = depth + usize::from(opened) - usize::from(closes);
        if depth > MAX_DEPTH {
            return None;
        }
        if opened != closes || previous == "," {
            pretty.push('\n');
            pretty.extend(std::iter::repeat_n("  ", depth));
        } else if previous == ":" {
            pretty.push(' ');
        }
        pretty.push_str(token);
        previous = token;
        if pretty.len() > most_bytes {
            break;
        }
    }
    Some(pretty)
}

/// Puts JSON on one line, with `gap` after each comma and colon.
pub fn one_line(text: &str, gap: &str) -> Option<String> {
    check(text).ok()?;
    let tokens = tokens(text).filter(|token| !token.trim().is_empty());
    Some(
        tokens
            .flat_map(|token| [token, if matches!(token, "," | ":") { gap } else { "" }])
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pretty_keeps_every_token() {
        let compact = r#"{"z":10000000000000001,"a":[1.10,{},[]],"z":"x\\\", {y"}"#;
        let expected = r#"{
  "z": 10000000000000001,
  "a": [
    1.10,
    {},
    []
  ],
  "z": "x\\\", {y"
}"#;
        assert_eq!(pretty(compact, 999).unwrap(), expected);
        assert_eq!(pretty(expected, 999).unwrap(), expected);
        assert_eq!(pretty(compact, 3).unwrap(), "{\n  \"z\"");
        assert_eq!(one_line(expected, "").unwrap(), compact);
    }

    #[test]
    fn pretty_leaves_broken_and_bottomless_json_alone() {
        assert_eq!(pretty("{\"a\":}", 999), None);
        assert_eq!(pretty(&format!("{}{}", "[".repeat(9000), "]".repeat(9000)), 99_999), None);
    }

    #[test]
    fn tokens_of_cut_text_still_join_up() {
        let cut = "{\"名\": tru, \"unfinished \\";
        assert_eq!(tokens(cut).collect::<String>(), cut);
    }
}
