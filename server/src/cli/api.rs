//! `nixie api`, for all that has no command of its own.

use anyhow::Context;
use clap::Args;
use reqwest::{Method, header::CONTENT_TYPE};

use super::client::Server;

/// Make any request of the API, and print the reply. /api/v1/docs on the server lists them all.
#[derive(Args)]
#[command(after_help = r#"Examples:
  nixie api get /status
  nixie api post /publishing/stop '{"reason": "Incident 7"}'
  nixie api post /reconciliations/todos/run"#)]
pub struct Api {
    #[arg(value_parser = ["get", "post", "put", "patch", "delete"], ignore_case = true)]
    method: String,
    /// Under /api/v1, with any parameters.
    path: String,
    /// JSON.
    body: Option<String>,
    #[command(flatten)]
    server: Server,
}

impl Api {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.server.connect()?;
        let method: Method = self.method.to_uppercase().parse().context("that is no method")?;
        let path = self.path.trim_start_matches('/').trim_start_matches("api/v1/");
        let mut request = client.request(method, &format!("/{path}"));
        if let Some(body) = self.body {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        client.print(client.send(request).await?).await
    }
}
