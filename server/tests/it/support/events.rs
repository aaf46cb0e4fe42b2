//! Reads the stream of `/events`.

use nixie_api::Status;
use reqwest::Response;

/// The next status that is as wanted.
pub async fn status_once(events: &mut Response, wanted: impl Fn(&Status) -> bool) -> Status {
    let reading = async {
        let mut text = String::new();
        loop {
            text += str::from_utf8(&events.chunk().await.unwrap().unwrap()).unwrap();
            let whole = text.split_inclusive("\n\n").filter_map(|event| event.strip_suffix("\n\n"));
            let mut statuses =
                whole.map(|event| serde_json::from_str(&event["data: ".len()..]).unwrap());
            if let Some(status) = statuses.find(&wanted) {
                return status;
            }
        }
    };
    tokio::time::timeout(crate::PATIENCE, reading).await.unwrap()
}
