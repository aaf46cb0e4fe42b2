//! Who is signed in. Nothing else is shown until someone is.

use leptos::{prelude::*, task::spawn_local};
use nixie_api::{Session, SignInLink};

use crate::{
    client, links,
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

#[derive(Clone, Copy)]
pub struct Actor(pub RwSignal<Option<String>>);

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
    let (actor, link_problem) = (RwSignal::new(None), RwSignal::new(None));
    provide_context(Actor(actor));
    let welcome = Callback::new(move |session: Session| {
        actor.set(Some(session.actor));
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
            <Show when=move || actor.read().is_some()>{children()}</Show>
        </div>
        <Show when=has_expired>
            <SignIn setup_token link_problem welcome />
        </Show>
    }
}
