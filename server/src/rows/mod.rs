//! The rows of other systems: when two values are the same, and how a message is built from one.

mod mapping;
mod spelling;
mod survey;
mod template;
#[cfg(test)]
mod tests;
mod value;

pub use mapping::Mapping;
pub use spelling::{DateOrder, DecimalMark, Reading};
pub use survey::{Conventions, Survey};
pub use template::{Placeholder, Rows, Template};
pub use value::{Cell, binary, comparable};

pub const KEY: &str = "key";

/// `Order No`, `order_no` and `orderNo` name one column.
pub fn column_identity(name: &str) -> String {
    name.chars().filter(|one| one.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
