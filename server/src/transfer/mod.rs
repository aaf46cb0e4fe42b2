//! Messages out to a file, and in from one.

mod export;
mod import;
mod place;
mod spool;

pub use export::export;
pub use import::{MAX_FILE_BYTES, import};
pub use place::Place;
