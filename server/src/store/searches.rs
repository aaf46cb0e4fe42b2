use nixie_api::SavedSearch;

use super::{
    Reader, Result, Writer,
    json::{from_json, to_json},
    sql::sql,
};

impl Reader {
    pub async fn saved_searches(&mut self) -> Result<Vec<SavedSearch>> {
        let rows = self.all(sql!("SELECT name, query, columns FROM saved_searches")).await?;
        let search = |(name, query, columns): (_, _, String)| {
            Ok(SavedSearch { name, query, columns: from_json(&columns)? })
        };
        rows.into_iter().map(search).collect()
    }
}

impl Writer {
    pub async fn save_search(&mut self, search: &SavedSearch) -> Result<()> {
        self.run(sql!(
            "INSERT INTO saved_searches VALUES (?, ?, ?)
             ON CONFLICT (name) DO UPDATE SET query = excluded.query, columns = excluded.columns",
            &search.name,
            &search.query,
            &to_json(&search.columns)?
        ))
        .await
    }

    /// Says whether there was one.
    pub async fn delete_search(&mut self, name: &str) -> Result<bool> {
        Ok(self.change(sql!("DELETE FROM saved_searches WHERE name = ?", name)).await? > 0)
    }
}
