//! Finds secrets in text that is not JSON: a stack trace, XML, a form, a body that is cut short.

use std::{cell::OnceCell, collections::HashMap, ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use super::names::Names;

/// A part of each of the [`SHAPES`].
pub const SHAPE_HINT: &str = r"(?i-u:bearer )|://[^/\s:@]*:[^/\s]*@|eyJ|PRIVATE KEY";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// Secrets that need no name: a bearer token, a URL's password, a JWT and a private key.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i-u:bearer) ([A-Za-z0-9._~+/=-]{16,})",
        r#"|://[^/\s:@"]*:([^/\s"]+)@"#,
        r"|(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.*?))(?:-----END|\z)",
    ))
});

/// What leads from a name to its value: `=`, `": `, PHP's `";s:6:`, or the `", "value":` of a pair.
static JOINT: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"\A(?<closed>\\{0,15}["']|&quot;)?\]?"#,
        r#"(?:;(?:s:[0-9]+|i|a:[0-9]+):|(?:[,\s]{1,80}\\{0,15}["']?[Vv]alue\\{0,15}["']?)?[ \t]{0,80}(?<sign>=>|[:=：]))"#,
        r#"\s{0,80}?(?:[bu]?(?<quote>\\{0,15}["']|&quot;)|(?<bare>\S))"#,
    ))
});

static CLOSING_TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"</(?:[\w.-]+:)?([\w-]+)"));

const SCHEMES: [&str; 5] = ["basic ", "bearer ", "digest ", "negotiate ", "token "];

/// In no order. They may overlap.
pub fn secrets(text: &str, names: &Names) -> Vec<Range<usize>> {
    let shaped = |found: Captures<'_>| Some(found.iter().skip(1).flatten().next()?.range());
    let mut places = Vec::from_iter(SHAPES.captures_iter(text).filter_map(shaped));
    let (finder, mut from) = (Finder { text, names, last_closing_tags: OnceCell::new() }, 0);
    while let Some(hint) = names.hint().find_at(text, from) {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let start = from + text[from..hint.start()].trim_end_matches(is_in_name).len();
        from = text.len() - text[hint.end()..].trim_start_matches(is_in_name).len();
        if let Some(value) = finder.value_of(start..from) {
            from = value.end;
            places.push(value);
        }
    }
    places.retain(|place| !text[place.clone()].trim().is_empty());
    places
}

struct Finder<'a> {
    text: &'a str,
    names: &'a Names,
    /// So that many tags that are never closed do not each cost a search to the end.
    last_closing_tags: OnceCell<HashMap<&'a str, usize>>,
}

impl Finder<'_> {
    fn value_of(&self, name: Range<usize>) -> Option<Range<usize>> {
        let Self { text, names, .. } = self;
        let (before, word, after) = (&text[..name.start], &text[name.clone()], &text[name.end..]);
        if is_tag(before, after) && names.is_secret_in_text(word, true) {
            return self.element(name);
        }
        let joint = JOINT.captures(after)?;
        let is_quoted = joint.name("closed").is_some();
        if !names.is_secret_in_text(word, is_quoted) {
            return None;
        }
        let end = name.end + joint.get_match().end();
        if let Some(quote) = joint.name("quote") {
            return Some(end..end + quoted_length(&text[end..], quote.as_str()));
        }
        let start = end - joint["bare"].len();
        let starts_line =
            before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n');
        let sign = joint.name("sign").map_or("", |sign| sign.as_str());
        let rest = &text[start..];
        // `Auth::login`, `token == other`, and a heading with nothing after it.
        if rest.starts_with([':', '=']) && after[..start - name.end].ends_with(sign)
            || (!is_quoted && joint[0].contains('\n'))
        {
            return None;
        }
        let length = match rest.as_bytes()[0] {
            b'{' | b'[' => bracketed_length(rest),
            _ if starts_line && !is_quoted && sign != "=" => line_length(rest),
            _ => bare_length(rest, is_quoted),
        };
        let value = &rest[..length];
        let is_literal = ["true", "false", "null", "none", "nil", "undefined"]
            .iter()
            .any(|one| value.eq_ignore_ascii_case(one));
        // "Invalid token: expired" is a sentence. After "password:", a plain word may well be one.
        let is_prose = !is_quoted
            && sign == ":"
            && !starts_line
            && value.len() < 16
            && value.trim_end_matches('.').chars().all(char::is_alphabetic)
            && !["pass", "pwd", "secret"].iter().any(|one| word.to_ascii_lowercase().contains(one));
        let is_code = sign == "="
            && joint[0].starts_with(' ')
            && value.contains('(')
            && !value.starts_with(['{', '[']);
        (!is_literal && !is_prose && !is_code).then_some(start..start + length)
    }

    /// All that is in it. One that is never closed was cut short, and holds what follows it.
    fn element(&self, name: Range<usize>) -> Option<Range<usize>> {
        let (text, word) = (self.text, &self.text[name.clone()]);
        let tag_end = name.end + text[name.end..].find(['<', '>'])?;
        let start = Some(tag_end + 1).filter(|_| text[tag_end..].starts_with('>'))?;
        if text[..tag_end].ends_with('/') {
            return text[name.end..tag_end].contains('=').then_some(name.end + 1..tag_end - 1);
        }
        let closings = |from| {
            CLOSING_TAG
                .captures_iter(&text[from..])
                .filter_map(move |tag| Some((tag.get(1)?.as_str(), from + tag.get_match().start())))
        };
        let last = self.last_closing_tags.get_or_init(|| closings(0).collect());
        let is_generic_type = text[..name.start]
            .strip_suffix('<')
            .is_some_and(|before| before.ends_with(|c: char| c.is_alphanumeric() || c == '.'));
        match last.get(word) {
            Some(last) if *last >= start => {
                Some(start..closings(start).find(|(tag, _)| *tag == word)?.1)
            }
            _ if is_generic_type => None,
            _ => Some(start..start + text[start..].find(['<', '\n']).unwrap_or(text.len() - start)),
        }
    }
}

/// With or without a namespace.
fn is_tag(before: &str, after: &str) -> bool {
    let before = before
        .strip_suffix(':')
        .map_or(before, |rest| rest.trim_end_matches(char::is_alphanumeric));
    before.ends_with('<') && after.starts_with(|c: char| c == '>' || c.is_whitespace())
}

fn line_length(text: &str) -> usize {
    text.find(['\r', '\n']).unwrap_or(text.len())
}

/// Up to the same quote, escaped just as deeply, or to the end of the line.
fn quoted_length(text: &str, quote: &str) -> usize {
    let (escapes, mark) = quote.split_at(quote.len() - quote.trim_start_matches('\\').len());
    let ends = text.match_indices(['\n', mark.chars().next().unwrap_or('"')]);
    let closing = |(at, found): (usize, &str)| {
        let backslashes = at - text[..at].trim_end_matches('\\').len();
        // Each level of quoting doubles the value's own backslashes.
        let closes =
            text[at..].starts_with(mark) && backslashes % (2 * escapes.len() + 2) == escapes.len();
        if found == "\n" { Some(at) } else { closes.then(|| at - escapes.len()) }
    };
    ends.filter_map(closing).next().unwrap_or(text.len())
}

fn bracketed_length(text: &str) -> usize {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i32::from(matches!(byte, b'{' | b'[')) - i32::from(matches!(byte, b'}' | b']'));
        depth == 0
    };
    text.bytes().position(closes).map_or(text.len(), |at| at + 1)
}

/// A password may hold any punctuation, so that ends it only where another field could begin.
fn bare_length(text: &str, is_in_json: bool) -> usize {
    let is_scheme = |scheme: &&str| {
        text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    let skipped = SCHEMES.into_iter().find(is_scheme).map_or(0, str::len);
    let ends = |(at, c): &(usize, char)| {
        let is_in_name = |c: char| c.is_alphanumeric() || "_-. ".contains(c);
        let starts_field = || text[at + 1..].trim_start_matches(is_in_name).starts_with('=');
        c.is_whitespace()
            || "\"'<".contains(*c)
            || (is_in_json && ",;}]".contains(*c))
            || ("&;,".contains(*c) && starts_field())
    };
    let length = text.char_indices().skip(skipped).find(ends).map_or(text.len(), |(at, _)| at);
    text[..length].trim_end_matches([',', ';', ')', '}', ']', '\\']).len()
}
