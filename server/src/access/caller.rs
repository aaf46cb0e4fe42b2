use std::collections::BTreeSet;

use nixie_api::{Grant, PasswordState, Right, Role, Session};

use crate::{
    Error, Nixie, Result, now,
    query::{self, Pattern, Query, Scope},
    store::{Reader, Sight},
};

/// Who makes a request, and what they may do.
#[derive(Clone, PartialEq)]
pub struct Caller {
    /// As the audit names it.
    pub actor: String,
    pub role: Role,
    /// The same for a user and for the user's tokens.
    pub person: String,
    pub sight: Sight,
    pub credential: Credential,
    /// A queue must fit a pattern of each: a token has its owner's limit as well as its own.
    limits: Vec<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Credential {
    Session(PasswordState),
    UsersToken,
    /// A token of the environment, or one that was made with it. Anyone may be behind it.
    NobodysToken,
    /// A rule or a reconciliation. It needs approval as a person does.
    Automation,
    /// Nixie itself.
    None,
}

impl Caller {
    pub fn unlimited(actor: &str, role: Role, credential: Credential) -> Self {
        let sight = Sight { actor: actor.into(), scope: Scope::default() };
        Self {
            actor: actor.into(),
            person: actor.into(),
            role,
            sight,
            credential,
            limits: Vec::new(),
        }
    }

    /// `author` set it up, and so cannot be its second person.
    pub fn automation(actor: String, author: Option<String>) -> Self {
        let caller = Self::unlimited(&actor, Role::Operator, Credential::Automation);
        Self { person: author.unwrap_or(actor), ..caller }
    }

    /// It may do what all of the grants allow.
    pub(super) async fn new(
        reader: &mut Reader,
        actor: String,
        person: String,
        credential: Credential,
        grants: Vec<Grant>,
    ) -> Result<Self> {
        let role = grants.iter().map(|grant| grant.role).min().unwrap_or(Role::Viewer);
        let limits = Vec::from_iter(
            grants.into_iter().map(|grant| grant.origins).filter(|origins| !origins.is_empty()),
        );
        let sight = Sight { actor: actor.clone(), scope: Scope::default() };
        let mut caller = Self { actor, role, sight, person, credential, limits };
        if caller.is_limited() {
            // As plain names, the limit costs a search nothing.
            let known = BTreeSet::from_iter(
                reader.origin_counts().await?.into_iter().filter_map(|one| one.origin),
            );
            caller.sight.scope = Scope::new(Some(
                known.into_iter().filter(|origin| caller.may_reach(origin)).collect(),
            ));
        }
        Ok(caller)
    }

    pub fn is_limited(&self) -> bool {
        !self.limits.is_empty()
    }

    pub fn may_reach(&self, queue: &str) -> bool {
        self.limits.iter().all(|patterns| {
            patterns.iter().any(|pattern| Pattern::with_stars(pattern).matches(queue))
        })
    }

    pub fn require(&self, right: Right) -> Result<()> {
        right.why_not(self.role, self.is_limited()).map_or(Ok(()), |why| Err(Error::Forbidden(why)))
    }

    pub fn is_api_token(&self) -> bool {
        self.actor != self.person
    }

    /// A search that was typed, within the caller's origins.
    pub fn query(&self, nixie: &Nixie, text: &str) -> Result<Query> {
        let query = query::parse_unless_masked(text, now(), &|field| nixie.mask.hides(field))?;
        Ok(self.sight.scope.narrow(query))
    }

    pub fn session(&self) -> Session {
        let password = match self.credential {
            Credential::Session(password) => password,
            _ => PasswordState::Elsewhere,
        };
        let grant =
            Grant { role: self.role, origins: self.limits.first().cloned().unwrap_or_default() };
        Session { actor: self.actor.clone(), grant, password }
    }
}
