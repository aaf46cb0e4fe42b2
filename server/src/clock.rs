use nixie_api::Timestamp;

pub fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}
