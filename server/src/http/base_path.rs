//! Serves everything under a path as well, for a proxy that does not strip it.

use std::str::FromStr;

use axum::{Router, response::Redirect, routing::get};

/// The first steps of the server's routes and of the console's pages, which a base path would hide.
const OWN_PATHS: [&str; 16] = [
    "account",
    "admin",
    "api",
    "audit",
    "doctor",
    "groups",
    "healthz",
    "ledger",
    "messages",
    "metrics",
    "operations",
    "queues",
    "readyz",
    "rules",
    "setup",
    "sign-in",
];

/// Empty, or with a slash before it and none after.
#[derive(Clone, Default)]
pub struct BasePath(String);

impl FromStr for BasePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let steps = Vec::from_iter(text.trim().split('/').filter(|step| !step.is_empty()));
        let is_plain = |step: &&str| {
            step.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte))
                && !step.starts_with('.')
        };
        if !steps.iter().all(is_plain) {
            return Err("a base path is like /tools/nixie: letters, digits, - and _".into());
        } else if steps.first().is_some_and(|first| OWN_PATHS.contains(first)) {
            return Err("Nixie has a page of that name; choose another base path".into());
        }
        Ok(Self(steps.iter().flat_map(|step| ["/", step]).collect()))
    }
}

impl BasePath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The bare paths stay, for health checks and for a proxy that strips it after all.
    pub fn serve(self, app: Router) -> Router {
        if self.0.is_empty() {
            return app;
        }
        // The page finds its files by relative links, which need the slash.
        let folder = format!("{}/", self.0);
        let redirect = Redirect::temporary(&folder);
        Router::new()
            .route(&self.0, get(redirect))
            .nest_service(&folder, app.clone())
            .fallback_service(app)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_path_is_tidied_and_hides_no_page() {
        let read = |text: &str| text.parse::<BasePath>().map(|path| path.0);
        assert_eq!(read(" tools//nixie/ ").unwrap(), "/tools/nixie");
        assert_eq!(read("/tools/api").unwrap(), "/tools/api");
        assert!(read("/api/nixie").unwrap_err().contains("a page of that name"));
        assert!(read("/a/../b").unwrap_err().contains("letters, digits"));
    }
}
