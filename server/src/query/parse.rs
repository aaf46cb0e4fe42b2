//! Text to syntax tree. A mistake is an error that points at its place, never a wider match.

use std::time::Duration;

use jiff::{civil::Date, tz::TimeZone};
use nixie_api::{MessageState, Timestamp};
use strum::VariantArray;

use super::{Comparison, Field, NumberField, Pattern, Query, Term, ValueTest, number};
use crate::payload::path;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 32;
/// SQLite refuses an expression of about a thousand.
const MAX_TERMS: usize = 500;
const FIELDS: &str = "state, origin, queue, error, reason, type, key, message_id, id, group, \
                      revision, failed, captured, closed, broker, vhost, framework, body.PATH and header.NAME";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct QueryError {
    pub problem: String,
    /// How many characters precede the mistake.
    pub position: usize,
}

/// Relative times, such as `-2h`, count from `now`.
pub fn parse(text: &str, now: Timestamp) -> Result<Query, QueryError> {
    parse_unless_masked(text, now, &|_| false)
}

/// A term on a field that is masked could match nothing, and its negation everything.
pub fn parse_unless_masked(
    text: &str,
    now: Timestamp,
    is_masked: &dyn Fn(&Field) -> bool,
) -> Result<Query, QueryError> {
    let mut parser = Parser { text, rest: text, now, terms: 0, is_masked };
    if text.len() > MAX_BYTES {
        return Err(parser.error(text, format!("A search takes at most {MAX_BYTES} bytes.")));
    }
    if text.trim().is_empty() {
        return Ok(Query::All(Vec::new()));
    }
    let query = parser.alternatives(0)?;
    match parser.rest {
        "" => Ok(query),
        rest => Err(parser.error(rest, "This bracket closes nothing.")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    now: Timestamp,
    terms: usize,
    is_masked: &'a dyn Fn(&Field) -> bool,
}

/// A value as it was typed.
struct Typed {
    text: String,
    quoted: bool,
}

impl Typed {
    fn pattern(&self) -> Pattern {
        if self.quoted { Pattern::literal(&self.text) } else { Pattern::with_stars(&self.text) }
    }

    fn comparison(&self) -> (Comparison, &str) {
        (Comparison::SYMBOLS.iter().filter(|_| !self.quoted))
            .find_map(|(symbol, comparison)| Some((*comparison, self.text.strip_prefix(symbol)?)))
            .unwrap_or((Comparison::Equal, &self.text))
    }

    fn test(&self) -> Result<ValueTest, String> {
        let (comparison, operand) = self.comparison();
        match number(operand).filter(|_| !self.quoted) {
            Some(number) => Ok(ValueTest::Compares(comparison, number)),
            None if comparison == Comparison::Equal => Ok(ValueTest::Matches(self.pattern())),
            None => Err(format!("{} needs a number after it.", comparison.symbol())),
        }
    }
}

impl<'a> Parser<'a> {
    fn alternatives(&mut self, depth: usize) -> Result<Query, QueryError> {
        let mut alternatives = vec![self.conjunction(depth)?];
        while self.take_word("OR") {
            alternatives.push(self.conjunction(depth)?);
        }
        Ok(Query::Any(alternatives))
    }

    fn conjunction(&mut self, depth: usize) -> Result<Query, QueryError> {
        let mut parts = vec![self.part(depth)?];
        while !self.at_end_of_terms() {
            self.take_word("AND");
            parts.push(self.part(depth)?);
        }
        Ok(Query::All(parts))
    }

    fn part(&mut self, depth: usize) -> Result<Query, QueryError> {
        if self.at_end_of_terms() {
            return Err(self.error(self.rest, "A term is missing here."));
        }
        let start = self.rest;
        if depth > MAX_DEPTH {
            return Err(self.error(start, format!("A search nests at most {MAX_DEPTH} deep.")));
        }
        if self.take('-') || self.take_word("NOT") {
            return Ok(Query::Not(Box::new(self.part(depth + 1)?)));
        }
        if self.take('(') {
            let inner = self.alternatives(depth + 1)?;
            return match self.take(')') {
                true => Ok(inner),
                false => Err(self.error(start, "This bracket is never closed.")),
            };
        }
        self.terms += 1;
        if self.terms > MAX_TERMS {
            return Err(self.error(start, format!("A search takes at most {MAX_TERMS} terms.")));
        }
        self.term().map(Query::Term)
    }

    fn term(&mut self) -> Result<Term, QueryError> {
        let start = self.rest;
        if let Some(id) = self.word().strip_prefix('#').and_then(|id| id.parse().ok()) {
            self.value()?;
            return Ok(Term::Number(NumberField::Id, Comparison::Equal, id));
        }
        self.check_is_no_slip()?;
        let Some((name, path)) = self.field() else {
            return match self.value()? {
                words if words.text.is_empty() => {
                    Err(self.error(start, "A value is missing here."))
                }
                words => Ok(Term::Text(words.pattern().to_lowercase())),
            };
        };
        let (value_start, value) = (self.rest, self.value());
        let nothing = Typed { text: String::new(), quoted: false };
        let Some(term) = self.field_term(&name, path, value.as_ref().unwrap_or(&nothing)) else {
            let problem = format!(
                "There is no field {name:?}. Put text with a colon in quotes, or use one of {FIELDS}."
            );
            return Err(self.error(start, problem));
        };
        value?;
        let term = term.map_err(|problem| self.error(value_start, problem))?;
        let field = match &term {
            Term::Body(path, _) => Some(Field::Body(path.clone())),
            Term::Header(name, _) => Some(Field::Header(name.clone())),
            _ => None,
        };
        match field.filter(self.is_masked) {
            Some(field) => {
                Err(self.error(start, format!("{field} is masked, so it cannot be searched.")))
            }
            None => Ok(term),
        }
    }

    /// These would be valid as words, and silently match nothing.
    fn check_is_no_slip(&self) -> Result<(), QueryError> {
        let word = self.word();
        let field = word.split(':').next().unwrap_or_default();
        let value = word.split_once(':').map_or(word, |(_, value)| value);
        let problem = if word == "or" {
            "Write OR in capitals. To find the word, put the text in quotes."
        } else if value.starts_with('\'') && value.matches('\'').count() == 1 {
            "Put several words in double quotes."
        } else if (field.starts_with("body.") || field.starts_with("header."))
            && field.contains(['<', '=', '>'])
        {
            "Put a colon after the field, as in body.currency:EUR or body.amount:>100."
        } else {
            return Ok(());
        };
        Err(self.error(self.rest, problem))
    }

    /// Takes a field's name, its path and the colon, if the term starts with those.
    fn field(&mut self) -> Option<(String, Vec<String>)> {
        let (mut path, rest) = path::take(self.rest);
        let is_name = self.rest.starts_with(|c: char| c.is_ascii_alphabetic());
        let is_url = rest.starts_with("://");
        self.rest = rest.strip_prefix(':').filter(|_| is_name && !is_url)?;
        Some((path.remove(0), path))
    }

    fn field_term(
        &self,
        name: &str,
        path: Vec<String>,
        value: &Typed,
    ) -> Option<Result<Term, String>> {
        Some(match (name.to_ascii_lowercase().as_str(), path.is_empty()) {
            ("state", true) => value.text.parse().map(Term::State).map_err(|_| {
                let states: Vec<&str> = MessageState::VARIANTS.iter().map(Into::into).collect();
                format!("There is no state {:?}. Use one of {}.", value.text, states.join(", "))
            }),
            ("error", true) => Ok(Term::Error(value.pattern().to_lowercase())),
            (name, true) => match name.parse() {
                Ok(field) => Ok(Term::Name(field, value.pattern())),
                Err(_) => self.number_term(name.parse().ok()?, value),
            },
            ("body", _) => value.test().map(|test| Term::Body(path, test)),
            ("header", _) => value.test().map(|test| Term::Header(path.join("."), test)),
            _ => return None,
        })
    }

    fn number_term(&self, field: NumberField, value: &Typed) -> Result<Term, String> {
        let (comparison, operand) = value.comparison();
        let number = match field {
            NumberField::Failed | NumberField::Captured | NumberField::Closed => (self
                .instant(operand))
            .filter(|_| comparison != Comparison::Equal)
            .ok_or("Give < or > and a time, such as >-2h, <2027-01-31 or >2027-01-31T09:00:00Z.")?
            .micros(),
            _ => operand.trim_start_matches('#').parse().map_err(|_| "Give a whole number.")?,
        };
        Ok(Term::Number(field, comparison, number))
    }

    fn instant(&self, text: &str) -> Option<Timestamp> {
        if let Some(ago) = text.strip_prefix('-') {
            let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
            let (count, seconds) = units
                .iter()
                .find_map(|(unit, seconds)| Some((ago.strip_suffix(*unit)?, seconds)))?;
            return Some(
                self.now - Duration::from_secs(count.parse::<u64>().ok()?.checked_mul(*seconds)?),
            );
        }
        // A time of day without a zone is ambiguous, so only a plain date is taken as UTC.
        let hour =
            self.rest.trim_start().split_once(':').filter(|(hour, _)| hour.parse::<u8>().is_ok());
        let midnight = || {
            let date: Date = Some(text)
                .filter(|text| hour.is_none() && !text.contains(['T', 't']))?
                .parse()
                .ok()?;
            TimeZone::UTC.to_timestamp(date.into()).ok()
        };
        text.parse::<jiff::Timestamp>().ok().or_else(midnight).map(Into::into)
    }

    fn value(&mut self) -> Result<Typed, QueryError> {
        let start = self.rest;
        // Chat programs and word processors curl quotes.
        let closing = if self.take('“') { '”' } else { '"' };
        if closing == '"' && !self.take('"') {
            let word = self.word();
            self.rest = &start[word.len()..];
            return match word {
                "" => Err(self.error(start, "A value is missing here.")),
                word => Ok(Typed { text: word.to_owned(), quoted: false }),
            };
        }
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            match characters.next() {
                Some(character) if character == closing => break,
                Some('\\') if characters.as_str().starts_with(['"', '\\']) => {
                    text.extend(characters.next());
                }
                Some(character) => text.push(character),
                None => return Err(self.error(start, "This quote is never closed.")),
            }
        }
        self.rest = characters.as_str();
        Ok(Typed { text, quoted: true })
    }

    fn word(&self) -> &'a str {
        let ends = |c: char| c.is_whitespace() || "()\"".contains(c);
        self.rest.split(ends).next().unwrap_or_default()
    }

    fn at_end_of_terms(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.is_empty() || self.rest.starts_with(')') || self.word() == "OR"
    }

    fn take(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn take_word(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.rest = &self.rest[word.len()..];
        }
        found
    }

    fn error(&self, from: &str, problem: impl Into<String>) -> QueryError {
        let position = self.text[..self.text.len() - from.len()].chars().count();
        QueryError { problem: problem.into(), position }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_mean_the_same() {
        let parse = |text| parse(text, Timestamp::from_micros(0).unwrap()).unwrap();
        assert_eq!(parse("body.items[0].sku:A"), parse("body.items.0.sku:A"));
        assert_eq!(parse(r#"body."to".city:“New York”"#), parse(r#"body.to.city:"New York""#));
        assert_ne!(parse(r#"body."a.b":1"#), parse("body.a.b:1"));
        assert_eq!(parse("https://x.test/a?b=1"), parse(r#""https://x.test/a?b=1""#));
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        let deep = "(".repeat(40);
        for (text, position, words) in [
            ("state:opne", 6, "There is no state \"opne\""),
            ("订单 orgin:x", 3, "There is no field \"orgin\""),
            ("a (b OR c", 2, "never closed"),
            ("a b)", 3, "closes nothing"),
            ("a OR", 4, "term is missing"),
            ("a -", 3, "term is missing"),
            ("()", 1, "term is missing"),
            ("origin: x", 7, "value is missing"),
            ("a \"\"", 2, "value is missing"),
            ("error:\"oops", 6, "never closed"),
            ("failed:-2h", 7, "Give < or >"),
            ("failed:>2027-01-02T09:00", 7, "Give < or >"),
            ("body.amount:>ten", 12, "needs a number"),
            ("failed:>2027-01-02 09:00", 7, "Give < or >"),
            ("a or b", 2, "OR in capitals"),
            ("error:'no stock'", 0, "double quotes"),
            ("body.amount>100", 0, "colon after the field"),
            ("Connection refused: x", 11, "There is no field \"refused\""),
            ("id:x", 3, "whole number"),
            (&deep, 33, "nests at most"),
            (&"a ".repeat(501), 1000, "at most 500 terms"),
        ] {
            let error = parse(text, Timestamp::from_micros(0).unwrap()).unwrap_err();
            assert!(error.problem.contains(words), "{text}: {}", error.problem);
            assert_eq!(error.position, position, "{text}");
        }
    }

    #[test]
    fn any_text_is_a_search_or_a_mistake_inside_it() {
        let searches = [
            r#"ORD-1 "connection \" refused" state:open origin:pay* -group:12 #7"#,
            r#"(body.a."b c".0:>=1.5e3 OR -header.x:"*") failed:>-2h captured:<2027-01-01T00:00Z error:*订单*"#,
        ];
        crate::mutations::each_text(&searches, |text| match parse(text, crate::now()) {
            Ok(query) => drop(query.lookups()),
            Err(mistake) => assert!(
                mistake.position <= text.chars().count() && !searches.contains(&text),
                "{mistake}"
            ),
        });
    }
}
