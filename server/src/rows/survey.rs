//! Finds how the author of a CSV column spelled its amounts or dates.
//!
//! `1.234` and `01/02/2027` mean nothing alone. So a [`Survey`] first looks at the whole column, and
//! where that leaves a doubt, the config must tell.

use std::collections::BTreeSet;

use super::{Cell, DateOrder, DecimalMark, Reading, spelling::CURRENCIES};

/// The lead, in values, by which a column is known to hold text, amounts or dates.
const ENOUGH: usize = 100;

/// What the config tells of a file.
#[derive(Clone, Copy, Default)]
pub struct Conventions {
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
}

/// Between two readings of which only one can be meant.
#[derive(Clone)]
struct Contest {
    rivals: [Reading; 2],
    advice: &'static str,
    fitting: usize,
    /// For each: whether some value fits only the other.
    is_ruled_out: [bool; 2],
    /// A value that they read differently.
    doubt: Option<String>,
}

impl Contest {
    fn new(rivals: [Reading; 2], advice: &'static str) -> Self {
        Self { rivals, advice, fitting: 0, is_ruled_out: [false; 2], doubt: None }
    }

    /// Says whether either can read it.
    fn add(&mut self, text: &str) -> bool {
        let [one, other] = self.rivals.map(|reading| reading.read(text));
        if one.is_none() && other.is_none() {
            return false;
        } else if one != other && self.doubt.is_none() {
            self.doubt = Some(text.into());
        }
        self.fitting += 1;
        self.is_ruled_out[0] |= one.is_none();
        self.is_ruled_out[1] |= other.is_none();
        true
    }

    fn winner(&self, is_plainly_the_first: impl Fn(&str) -> bool) -> Result<Reading, String> {
        let advice = self.advice;
        match (self.is_ruled_out, &self.doubt) {
            ([true, true], _) => Err(format!(
                "spells its values in two ways that contradict each other. Set {advice}."
            )),
            ([true, false], _) => Ok(self.rivals[1]),
            ([false, false], Some(value)) if !is_plainly_the_first(value) => {
                // The column may be one that is masked.
                let shape = value.replace(char::is_numeric, "#");
                Err(format!(
                    "has values like {shape:?}, which can be read in two ways. Set {advice}."
                ))
            }
            _ => Ok(self.rivals[0]),
        }
    }
}

/// What one column's values allow.
#[derive(Clone)]
pub struct Survey {
    amounts: Contest,
    dates: Contest,
    others: usize,
    currencies: BTreeSet<char>,
}

impl Default for Survey {
    fn default() -> Self {
        Self {
            amounts: Contest::new(
                [DecimalMark::Point, DecimalMark::Comma].map(Reading::Amount),
                r#"decimal = "." or decimal = ",""#,
            ),
            dates: Contest::new(
                [DateOrder::DayFirst, DateOrder::MonthFirst].map(Reading::Date),
                r#"dates = "day_first" or dates = "month_first""#,
            ),
            others: 0,
            currencies: BTreeSet::new(),
        }
    }
}

impl Survey {
    pub fn add(&mut self, text: &str) {
        if text.is_empty() || self.is_of_text() {
            return;
        }
        // No date is an amount, so a column of dates need not try each as one.
        if self.dates.fitting > self.amounts.fitting && self.dates.add(text) {
            return;
        }
        if self.amounts.add(text) {
            self.currencies.extend(text.chars().filter(|one| CURRENCIES.contains(one)));
        } else if !self.dates.add(text) {
            self.others += 1;
        }
    }

    fn is_of_text(&self) -> bool {
        self.others > ENOUGH + self.amounts.fitting + self.dates.fitting
    }

    /// Whether more values could only contradict its reading, and not choose another.
    pub fn is_settled(&self) -> bool {
        let is_won = |contest: &Contest| {
            contest.is_ruled_out.contains(&true) && contest.fitting > ENOUGH + self.others
        };
        self.is_of_text() || is_won(&self.amounts) || is_won(&self.dates)
    }

    /// Once it has settled, only a value that stays unread or names a currency can tell more.
    pub fn add_if_odd(&mut self, text: &str, cell: &Cell<'_>) {
        let names_a_currency =
            text.bytes().any(|byte| byte == b'$' || !byte.is_ascii()) && text.contains(CURRENCIES);
        if matches!(cell, Cell::Text(same) if same == text) || names_a_currency {
            self.add(text);
        }
    }

    /// `None` for a column of text. The error completes "The column …".
    pub fn reading(&self, told: Conventions, separator: u8) -> Result<Option<Reading>, String> {
        let (amounts, dates) = (self.amounts.fitting, self.dates.fitting);
        let reading = if amounts.max(dates) < self.others.max(1) {
            return Ok(None);
        } else if dates > amounts {
            told.dates
                .map_or_else(|| self.dates.winner(|_| false), |order| Ok(Reading::Date(order)))
        } else if self.currencies.len() > 1 {
            Err("has amounts in more than one currency. Give the currency a column of its own."
                .into())
        } else {
            // Who writes a decimal comma does not separate by commas.
            let has_a_point = |value: &str| separator == b',' && !value.contains(',');
            told.decimal
                .map_or_else(|| self.amounts.winner(has_a_point), |mark| Ok(Reading::Amount(mark)))
        };
        reading.map(Some)
    }
}
