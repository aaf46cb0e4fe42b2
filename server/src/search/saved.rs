//! Searches that the team keeps under a name.

use nixie_api::{AuditAction, SavedSearch};

use super::fields;
use crate::{Error, Nixie, Result, access::Caller, now, store::NewAuditEntry};

const MOST_NAME_CHARS: usize = 60;

pub async fn list(nixie: &Nixie) -> Result<Vec<SavedSearch>> {
    let mut searches = nixie.store.read().await?.saved_searches().await?;
    searches.sort_by_cached_key(|search| search.name.to_lowercase());
    Ok(searches)
}

pub async fn save(nixie: &Nixie, caller: &Caller, mut search: SavedSearch) -> Result<()> {
    search.name = search.name.trim().to_owned();
    if !(1..=MOST_NAME_CHARS).contains(&search.name.chars().count()) {
        return Err(Error::Invalid(format!(
            "A search's name takes 1 to {MOST_NAME_CHARS} characters."
        )));
    }
    caller.query(nixie, &search.query)?;
    search.query = nixie.mask.text(&search.query).into();
    fields::columns(&search.columns)?;
    let mut writer = nixie.store.write().await?;
    writer.save_search(&search).await?;
    let summary = format!("Saved the search {:?}", search.name);
    writer
        .record(NewAuditEntry::new(&caller.actor, AuditAction::SaveSearch, summary), now())
        .await?;
    Ok(writer.commit().await?)
}

/// Deleting it again does nothing more.
pub async fn delete(nixie: &Nixie, actor: &str, name: &str) -> Result<()> {
    let mut writer = nixie.store.write().await?;
    if writer.delete_search(name).await? {
        let summary = format!("Deleted the saved search {name:?}");
        writer.record(NewAuditEntry::new(actor, AuditAction::DeleteSearch, summary), now()).await?;
    }
    Ok(writer.commit().await?)
}
