/// Text to look for, in which an unquoted `*` stands for anything.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// What lies between the stars. Never empty.
    pieces: Vec<String>,
}

impl Pattern {
    pub fn literal(text: &str) -> Self {
        Self { pieces: vec![text.to_owned()] }
    }

    pub fn with_stars(text: &str) -> Self {
        Self { pieces: text.split('*').map(String::from).collect() }
    }

    pub fn to_lowercase(&self) -> Self {
        Self { pieces: self.pieces.iter().map(|piece| piece.to_lowercase()).collect() }
    }

    pub fn as_literal(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Whether the whole of the text fits.
    pub fn matches(&self, text: &str) -> bool {
        match self.pieces.as_slice() {
            [first, middle @ .., last] => (text.strip_prefix(first.as_str()))
                .and_then(|rest| rest.strip_suffix(last.as_str()))
                .is_some_and(|rest| occur_in_order(middle, rest)),
            pieces => pieces == [text],
        }
    }

    /// Whether it occurs in the text: as whole words, or anywhere if it has a star.
    pub fn occurs_in(&self, text: &str) -> bool {
        let Some(words) = self.as_literal() else { return occur_in_order(&self.pieces, text) };
        let joined = |a: Option<char>, b: Option<char>| {
            a.is_some_and(is_word_character) && b.is_some_and(is_word_character)
        };
        let Some(first) = words.chars().next() else { return true };
        let mut from = 0;
        while let Some(start) = text[from..].find(words).map(|offset| from + offset) {
            let (before, after) = (&text[..start], &text[start + words.len()..]);
            if !joined(before.chars().next_back(), Some(first))
                && !joined(words.chars().next_back(), after.chars().next())
            {
                return true;
            }
            from = start + first.len_utf8();
        }
        false
    }
}

fn occur_in_order(pieces: &[String], text: &str) -> bool {
    pieces.iter().try_fold(text, |rest, piece| Some(rest.split_once(piece.as_str())?.1)).is_some()
}

/// Chinese and Japanese have no spaces, so each of their characters is a word by itself.
pub fn is_word_character(c: char) -> bool {
    let is_unspaced = matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}');
    c.is_alphanumeric() && !is_unspaced
}
