//! What travels on the queues.

use reticent_domain::event::Event;
use reticent_domain::ids::JobId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Event(Event),
    Job(JobId),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "version", content = "message")]
enum Envelope<T> {
    #[serde(rename = "1")]
    V1(T),
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Envelope::V1(self)).expect("plain data")
    }

    pub fn decode(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes).map(|Envelope::V1(message)| message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_one_is_read_and_written_unchanged() {
        let event = r#"{"version":"1","message":{"event":{"delivery":"d","hint":{"kind":"pull_changed","pull":{"repo":{"id":1,"name":"a/b","installation":2},"number":3}}}}}"#;
        for json in [event, r#"{"version":"1","message":{"job":7}}"#] {
            assert_eq!(Message::decode(json.as_bytes()).unwrap().encode(), json.as_bytes());
        }
        assert!(Message::decode(br#"{"version":"2","message":{"job":7}}"#).is_err());
    }
}
