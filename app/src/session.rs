//! Who is signed in. Nothing else is shown until someone is.

use leptos::{prelude::*, task::spawn_local};
use nixie_api::{Right, Role, Session, SignInLink};

use crate::{
    client,
    components::{Empty, Glyph},
    links,
    pages::{SignIn, drafts},
    remote::reload_all,
};

thread_local! {
    static SIGNED_IN: ArcRwSignal<Option<bool>> = ArcRwSignal::new(None);
}

pub fn expired() {
    SIGNED_IN.with(|signed_in| signed_in.maybe_update(|old| old.replace(false) != Some(false)));
}

pub fn has_expired() -> bool {
    SIGNED_IN.with(|signed_in| signed_in.get() == Some(false))
}

/// The server decides what one may do. This only lets a button say so beforehand.
#[derive(Clone, Copy)]
pub struct Me(pub RwSignal<Option<Session>>);

pub const UNLIMITED_VIEWER: Right = Right::Unlimited(Role::Viewer);
pub const OPERATOR: Right = Right::Role(Role::Operator);
pub const UNLIMITED_OPERATOR: Right = Right::Unlimited(Role::Operator);
pub const ADMIN: Right = Right::Unlimited(Role::Admin);

pub fn use_me() -> Me {
    expect_context()
}

impl Me {
    pub fn actor(self) -> String {
        self.0.read().as_ref().map(|session| session.actor.clone()).unwrap_or_default()
    }

    pub fn why_not(self, need: Right) -> Option<String> {
        let grant = self.0.get()?.grant;
        need.why_not(grant.role, !grant.origins.is_empty())
    }

    pub fn may(self, need: Right) -> bool {
        self.why_not(need).is_none()
    }

    /// An administrator may have changed the role.
    pub async fn refresh(self) {
        if let Ok(session) = client::get("/session", None).await {
            self.0.maybe_update(|old| old.replace(session).as_ref() != old.as_ref());
        }
    }
}

pub fn sign_out() {
    spawn_local(async {
        let _ = client::tell("/sign-out").await;
        drafts::forget_all();
        // A fresh page, so that no payload stays in this one.
        let _ = location().assign(&links::to("/"));
    });
}

/// A session that ends covers the console and leaves it as it is, so that no edit is lost.
#[component]
pub fn SessionGate(children: ChildrenFn) -> impl IntoView {
    let signed_in = RwSignal::from(SIGNED_IN.with(Clone::clone));
    let (me, link_problem) = (RwSignal::new(None::<Session>), RwSignal::new(None));
    provide_context(Me(me));
    let welcome = Callback::new(move |session: Session| {
        // What is on the page was for the one before.
        if me.read_untracked().as_ref().is_some_and(|before| before.actor != session.actor) {
            drafts::forget_all();
            return drop(location().reload());
        }
        me.set(Some(session));
        signed_in.set(Some(true));
        reload_all();
    });

    // The token is in the fragment, which no server or proxy logs.
    let token = location_hash().map(|hash| hash.trim_start_matches('#').to_owned());
    let token = token.filter(|token| !token.is_empty());
    let token_for = |path| token.clone().filter(|_| location_pathname() == Some(links::to(path)));
    let (setup_token, link_token) = (RwSignal::new(token_for("/setup")), token_for("/sign-in"));
    spawn_local(async move {
        if setup_token.read_untracked().is_some() {
            return expired();
        }
        let linked = match link_token {
            Some(token) => Some(client::post("/sign-in-link", &SignInLink { token }).await),
            None => None,
        };
        link_problem.set(linked.clone().and_then(Result::err));
        let session = match linked {
            Some(Ok(session)) => Ok(session),
            _ => client::get("/session", None).await,
        };
        session.map_or_else(|_| expired(), |session| welcome.run(session));
    });

    view! {
        <div inert=has_expired>
            <Show when=move || me.read().is_some()>{children()}</Show>
        </div>
        <Show when=has_expired>
            <SignIn setup_token link_problem welcome />
        </Show>
    }
}

/// The content, or why it is not for this user.
pub fn only_with(need: Right, title: &'static str, content: fn() -> AnyView) -> AnyView {
    let me = use_me();
    let why_not = Memo::new(move |_| me.why_not(need));
    let refusal = move |why| view! { <Empty glyph=Glyph::Admin title>{why}</Empty> }.into_any();
    (move || why_not.get().map_or_else(|| untrack(content), refusal)).into_any()
}

pub fn unless_limited(content: fn() -> AnyView) -> AnyView {
    only_with(UNLIMITED_VIEWER, "This page spans all origins", content)
}
