use super::{Query, Term};

/// The origins whose messages someone may see. By default there is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope(Option<Vec<String>>);

impl Scope {
    pub fn new(origins: Option<Vec<String>>) -> Self {
        Self(origins)
    }

    /// `None` without a limit.
    pub fn origins(&self) -> Option<&[String]> {
        self.0.as_deref()
    }

    /// An unknown origin could be any, so it is outside every limit.
    pub fn has(&self, origin: Option<&String>) -> bool {
        self.origins().is_none_or(|origins| origin.is_some_and(|origin| origins.contains(origin)))
    }

    pub fn narrow(&self, query: Query) -> Query {
        match &self.0 {
            Some(origins) => query.and(Term::Origins(origins.clone())),
            None => query,
        }
    }
}
