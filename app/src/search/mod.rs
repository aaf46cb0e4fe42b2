//! Writing a search: the box, its facets, and the searches that are saved.

mod complete;
mod facets;
mod input;
pub mod saved;
pub mod terms;

pub use facets::Facets;
pub use input::SearchBox;
