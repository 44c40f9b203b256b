//! The App's one installation, and the record of its webhooks.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::server::{Answer, Request, refuse};
use super::state::State;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Installation {
    #[default]
    Active,
    Suspended,
    Removed,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub guid: String,
    pub event: String,
    pub payload: Value,
    /// 0 when nobody answered.
    pub status: u16,
    pub at: jiff::Timestamp,
}

pub fn installation(state: &State) -> Answer {
    let suspended_at =
        (state.installation == Installation::Suspended).then_some("2027-01-01T00:00:00Z");
    match state.installation {
        Installation::Removed => refuse(404, "Not Found"),
        _ => Ok((200, json!({"id": state.installation_id(), "suspended_at": suspended_at}))),
    }
}

pub fn repositories(state: &State, request: &Request) -> Answer {
    let all: Vec<_> = state.repos.iter().filter(|(_, repo)| repo.is_installed).collect();
    let size = request.number("per_page", 30).min(100);
    let page = all.iter().skip((request.number("page", 1) - 1) * size).take(size);
    let page: Value = page.map(|(name, repo)| json!({"id": repo.id, "full_name": name})).collect();
    Ok((200, json!({"total_count": all.len(), "repositories": page})))
}

/// The ids on this page, newest first. An id is a place in the list, from 1.
fn page(state: &State, request: &Request) -> Vec<usize> {
    let cursor = request.query.get("cursor").map(|cursor| cursor["v1_".len()..].parse().unwrap());
    (1..=cursor.unwrap_or(state.deliveries.len()))
        .rev()
        .take(request.number("per_page", 30).min(100))
        .collect()
}

pub fn deliveries(state: &State, request: &Request) -> Answer {
    let describe = |id: usize| {
        let Delivery { guid, event, payload, status, at } = &state.deliveries[id - 1];
        json!({
            "id": id, "guid": guid, "event": event, "action": payload["action"], "status_code": status,
            "delivered_at": at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        })
    };
    Ok((200, page(state, request).into_iter().map(describe).collect()))
}

/// The `Link` header of a page of deliveries.
pub fn next_page(state: &State, request: &Request) -> Option<String> {
    let next = page(state, request).pop().filter(|&last| last > 1)? - 1;
    Some(format!(
        "<https://github.invalid/app/hook/deliveries?per_page=100&cursor=v1_{next}>; rel=\"next\""
    ))
}

pub fn redeliver(state: &mut State, id: &str) -> Answer {
    let delivery = id.parse().ok().and_then(|id: usize| state.deliveries.get(id.checked_sub(1)?));
    let Some(delivery) = delivery.cloned() else { return refuse(422, "Validation Failed") };
    state.to_redeliver.push(delivery);
    Ok((202, json!({})))
}

/// Sends what has been asked for, after the answer to the asking.
pub async fn send_redeliveries(state: Arc<Mutex<State>>) {
    let due = std::mem::take(&mut state.lock().unwrap().to_redeliver);
    due.into_iter().for_each(|delivery| drop(tokio::spawn(send(state.clone(), delivery))));
}

pub async fn send(state: Arc<Mutex<State>>, delivery: Delivery) {
    let (url, body) = (state.lock().unwrap().webhook_url.clone(), delivery.payload.to_string());
    let status = super::deliver(&url, &delivery.event, &delivery.guid, body.into()).await;
    let at = jiff::Timestamp::now();
    state.lock().unwrap().deliveries.push(Delivery { status, at, ..delivery });
}
