//! The side that faces the internet: it verifies a webhook, and answers 202 once the event is safe.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use reticent_domain::event::Event;
use reticent_domain::identity::digest;
use reticent_github::webhook::{self, MAX_BODY_BYTES, Reduced};
use reticent_queue::{Broker, Message, Queue};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::bus::Bus;

/// GitHub itself gives up after this long at the most.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that never finishes its request must not keep the process alive.
const DRAIN_TIME: Duration = Duration::from_secs(10);
const READY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_GUID_BYTES: usize = 128;

/// Where events are made safe.
pub enum Sink {
    Broker(Arc<Broker>),
    Store(Bus),
}

struct Ingest {
    secret: SecretString,
    sink: Sink,
}

type Answer = (StatusCode, String);

fn answer(status: StatusCode, text: impl std::fmt::Display) -> Answer {
    (status, format!("{text}\n"))
}

pub async fn serve(
    listener: TcpListener,
    secret: SecretString,
    sink: Sink,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let router = Router::new()
        .route("/webhook", post(receive))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(Ingest { secret, sink }));
    tracing::info!(role = "ingest", address = %listener.local_addr()?, "ready");
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(DRAIN_TIME).await;
    };
    tokio::select! {
        served = axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned()) => served,
        () = overdue => Ok(()),
    }
}

async fn ready(State(ingest): State<Arc<Ingest>>) -> Answer {
    let ping = async {
        match &ingest.sink {
            Sink::Broker(broker) => broker.ping().await,
            Sink::Store(bus) => bus.store.ping().await,
        }
    };
    match timeout(READY_TIMEOUT, ping).await {
        Ok(Ok(())) => answer(StatusCode::OK, "ok"),
        _ => answer(StatusCode::SERVICE_UNAVAILABLE, "events cannot be stored"),
    }
}

async fn receive(State(ingest): State<Arc<Ingest>>, request: Request) -> Result<Answer, Answer> {
    let (parts, body) = request.into_parts();
    let header = |name: &str| {
        parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    let too_large = || {
        answer(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_BYTES} bytes"))
    };
    if header("content-length").parse().is_ok_and(|length: usize| length > MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let body = timeout(READ_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await;
    let body = body
        .map_err(|_| answer(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
        .map_err(|_| too_large())?;
    let signature = header("x-hub-signature-256");
    if !webhook::is_signed(ingest.secret.expose_secret(), &body, signature) {
        return Err(answer(StatusCode::UNAUTHORIZED, "the signature does not match"));
    }

    let reduced = webhook::reduce(header("x-github-event"), &body);
    let hint = match reduced.map_err(|error| {
        answer(StatusCode::BAD_REQUEST, format!("the payload cannot be read: {error}"))
    })? {
        Reduced::Relevant(hint) => hint,
        Reduced::Dropped(reason) => {
            return Ok(answer(StatusCode::OK, format!("dropped: {reason}")));
        }
    };
    let delivery = match header("x-github-delivery") {
        guid if (1..=MAX_GUID_BYTES).contains(&guid.len()) => guid.to_owned(),
        _ => digest([signature]),
    };
    let event = Event { delivery, hint };
    let stored = match &ingest.sink {
        Sink::Broker(broker) => broker.send(Queue::Events, &Message::Event(event)).await,
        Sink::Store(bus) => bus.accept(&event).await,
    };
    stored.map(|()| answer(StatusCode::ACCEPTED, "accepted")).map_err(|error| {
        tracing::error!(error = format!("{error:#}"), "cannot store an event");
        answer(StatusCode::SERVICE_UNAVAILABLE, "the event could not be stored; redeliver it")
    })
}
