//! What an error's text says once the particulars of one occurrence are taken out.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

/// Validators often say only "1 error" on the first line.
const LINES: usize = 2;
const MOST_BYTES: usize = 1000;
/// After these, a number is a code, and tells one fault from another.
const BEFORE_CODES: &str = "code errno error http ora sqlstate status tns";
/// After these, quotes hold a name from the program, not a value from the message.
const BEFORE_NAMES: &str = "argument attribute because class column constraint field host invoke \
    method name named property queue reading relation table type variable";
const NAMES_WITH_DIGITS: &str = "base64 ec2 ipv4 ipv6 oauth2 s3 sha256 utf8";
const DATE_WORDS: &str = "Jan January Feb February Mar March Apr April May Jun June Jul July Aug \
    August Sep September Oct October Nov November Dec December Mon Monday Tue Tuesday Wed Wednesday \
    Thu Thursday Fri Friday Sat Saturday Sun Sunday AM PM";

/// Its words, without ids, amounts, times, addresses and quoted values.
pub fn gist(text: &str) -> String {
    let (text, mut gist) = (&text[..text.floor_char_boundary(MOST_BYTES)], String::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()).take(LINES) {
        let (line, mut previous) = (without_values(line), "");
        let mut words = words(&line).peekable();
        while let Some(word) = words.next() {
            if is_telling(previous, word, words.peek().unwrap_or(&"")) {
                gist.extend([word, " "]);
            }
            previous = word;
        }
    }
    gist
}

/// Takes out what is several words long: quoted values, e-mail addresses and the paths of URLs.
fn without_values(line: &str) -> Cow<'_, str> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#"(?-u:\B)'[^']*'(?-u:\B)|"[^"]*""#;
        Regex::new(&format!(r"(://[^/\s]*)\S*|[\w.+-]+@[\w.-]+|({quoted})")).expect("it is valid")
    });
    if !line.contains(['\'', '"', '@', '/']) {
        return line.into();
    }
    VALUE.replace_all(line, |found: &Captures<'_>| {
        // Python's KeyError says nothing but the name.
        let is_name = |quoted: &regex::Match<'_>| {
            words(&line[..quoted.start()]).next_back().is_none_or(|word| is_in(BEFORE_NAMES, word))
        };
        found.get(1).or(found.get(2).filter(is_name)).map_or(" ", |kept| kept.as_str()).to_owned()
    })
}

/// Other scripts may run up against a number with no space, so each of their letters stands alone.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let pieces = text.split_inclusive(move |c| !is_in_word(c)).flat_map(move |piece| {
        let (word, end) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        [word, end]
    });
    pieces.filter(|word| word.contains(char::is_alphanumeric))
}

fn is_telling(previous: &str, word: &str, next: &str) -> bool {
    let all = |word: &str, test: fn(&u8) -> bool| word.as_bytes().iter().all(test);
    if !word.contains(|c: char| c.is_ascii_digit()) {
        let is_hash = word.len() >= 8 && all(word, u8::is_ascii_hexdigit);
        // As in cus_QxLmTzPaKdWvRe.
        let is_token = word.split_once('_').is_some_and(|(prefix, rest)| {
            let capitals = rest.bytes().filter(u8::is_ascii_uppercase).count();
            all(prefix, u8::is_ascii_lowercase) && rest.len() >= 12 && capitals >= 3
        });
        let is_date = word.starts_with(char::is_uppercase) && is_in(DATE_WORDS, word);
        return !(is_hash || is_token || is_date);
    }
    let (before, code) = word.split_once('-').unwrap_or((previous, word));
    let is_code = (3..=5).contains(&code.len()) && is_in(BEFORE_CODES, before);
    // As in "503 Service Unavailable". A currency is in capitals throughout.
    let is_status = matches!(word.as_bytes(), [b'4' | b'5', b'0'..=b'2', b'0'..=b'9'])
        && matches!(next.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..]);
    is_code || is_status || is_in(NAMES_WITH_DIGITS, word)
}

fn is_in(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|one| one.eq_ignore_ascii_case(word.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::gist;

    #[test]
    fn the_particulars_of_an_occurrence_do_not_count() {
        for (one, other) in [
            ("No order ORD-12 for 4.50", "No order ORD-9f3 for -1,200"),
            ("订单123不存在", "订单4不存在"),
            ("No user alice@example.com", "No user bob.smith@corp.org"),
            ("Can't find 'cus_NffrFeUfNV2Hib'", "Can't find 'O Brien'"),
            ("No customer cus_NffrFeUfNV2Hib", "No customer cus_QxLmTzPaKdWvRe"),
            (r#"For input string: "abc""#, r#"For input string: "N/A""#),
            ("404 for https://x.test/users/alice", "404 for https://x.test/users/bob?x=y"),
            ("Expired at Tue Nov 14 22:13:20 UTC 2023", "Expired at Fri Dec 08 01:46:40 UTC 2023"),
            ("Commit deadbeef is missing", "Commit a1b2c3d4 is missing"),
            ("Missing items [1]", "Missing items [1, 2]"),
            ("Cannot pay 500 EUR", "Cannot pay 401 EUR"),
        ] {
            assert_eq!(gist(one), gist(other));
        }
    }

    #[test]
    fn codes_and_names_tell_faults_apart() {
        for (one, other) in [
            ("No order 1", "No customer 1"),
            ("订单1不存在", "订单1已取消"),
            ("Request failed with status code 401", "Request failed with status code 503"),
            ("404 Client Error", "401 Client Error"),
            ("ORA-00001", "ORA-12541"),
            ("SQLSTATE[23000]", "SQLSTATE[40P01]"),
            ("Cannot connect to s3", "Cannot connect to oauth2"),
            ("Cannot get https://bank.test/1", "Cannot get https://stock.test/1"),
            ("\ndb down", "\nno stock"),
            ("1 validation error\ncurrency", "1 validation error\namount"),
            ("'currency'", "'amount'"),
            ("Cannot read undefined (reading 'id')", "Cannot read undefined (reading 'total')"),
        ] {
            assert_ne!(gist(one), gist(other));
        }
    }
}
