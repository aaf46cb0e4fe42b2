//! What surrounds every page.

mod help;
mod keys;
mod palette;
mod publishing;
mod sidebar;

use leptos::prelude::*;
use nixie_api::{Page, SavedSearch};

pub use sidebar::use_sign_out;

use crate::{
    components::{Asking, Glyph, Icon, Toast, time::Clock},
    live::Live,
    pages::drafts,
    plan::{PlanDialog, Plans},
    remote::Remote,
};

#[component]
pub fn Shell(children: Children) -> impl IntoView {
    let (live, toast, asking, plans) =
        (Live::provide(), Toast::default(), Asking::default(), Plans::default());
    provide_context(toast);
    provide_context(asking);
    provide_context(plans);
    Clock::provide();
    let alarm = live.part(|status| status.alarm.clone());
    let last_action = live.part(|status| status.last_audit_id);
    let saved = Remote::<Page<SavedSearch>>::new(|| "/search/saved".into());
    Effect::watch(move || last_action.get(), move |_, _, _| saved.reload(), false);
    provide_context(saved);
    drafts::guard_against_closing();
    let (palette, help) = (RwSignal::new(false), RwSignal::new(false));
    keys::listen(palette);
    view! {
        <div class="shell">
            <sidebar::Sidebar palette help />
            <main>
                <div class="banners">
                    <Show when=move || live.is_lost.get()>
                        <p class="banner warning" role="alert">
                            <Icon glyph=Glyph::Offline />
                            <span><strong>"The connection to Nixie is lost."</strong>" What you see may be out of date. Trying again…"</span>
                        </p>
                    </Show>
                    {move || alarm.get().map(|alarm| view! { <p class="banner danger" role="alert"><Icon glyph=Glyph::Warning /><span>{alarm}</span></p> })}
                    <publishing::StoppedBanner />
                </div>
                <div class="content">{children()}</div>
            </main>
        </div>
        <PlanDialog plans />
        <palette::Palette is_open=palette />
        <help::Help is_open=help />
        {asking.view()}
        {toast.view()}
    }
}
