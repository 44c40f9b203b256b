//! The side that faces the internet: it verifies a webhook, and answers 202 once the event is safe.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use futures::StreamExt;
use reticent_domain::event::Event;
use reticent_forge::{Incoming, Webhooks};
use reticent_queue::{Broker, Message, Queue};
use reticent_telemetry::metrics::WEBHOOKS;
use reticent_telemetry::trace;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use crate::bus::Bus;
use crate::operations::Needs;

/// GitHub itself gives up after this long at the most.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that never finishes its request must not keep the process alive.
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;
const USUAL_BODY_BYTES: usize = 256 << 10;
/// Shared by all bodies, for what they have beyond the usual.
const SPARE_BYTES: usize = 2 * MAX_BODY_BYTES;

/// Where events are made safe.
pub enum Sink {
    Broker(Arc<Broker>),
    Store(Box<Bus>),
}

struct Ingest {
    webhooks: Box<dyn Webhooks>,
    sink: Sink,
    spare_bytes: Semaphore,
}

type Answer = (StatusCode, String);

fn answer(status: StatusCode, text: impl std::fmt::Display) -> Answer {
    (status, format!("{text}\n"))
}

pub async fn serve(
    webhooks: Box<dyn Webhooks>,
    listener: TcpListener,
    sink: Sink,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let router = Router::new()
        .route("/webhook", post(receive_and_count))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::new(Ingest { webhooks, sink, spare_bytes: Semaphore::new(SPARE_BYTES) }));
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

async fn ready(State(ingest): State<Arc<Ingest>>) -> (StatusCode, &'static str) {
    let needs = match &ingest.sink {
        Sink::Broker(broker) => Needs { store: None, broker: Some(broker.clone()) },
        Sink::Store(bus) => Needs { store: Some(bus.store.clone()), broker: None },
    };
    needs.readiness().await
}

async fn receive_and_count(State(ingest): State<Arc<Ingest>>, request: Request) -> Answer {
    let (Ok(answer) | Err(answer)) = receive(&ingest, request).await;
    WEBHOOKS.count(&[("code", answer.0.as_str())]);
    answer
}

async fn receive(ingest: &Ingest, request: Request) -> Result<Answer, Answer> {
    let (parts, body) = request.into_parts();
    let header = |name: &str| {
        parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    if header("content-length").parse().is_ok_and(|length: usize| length > MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let body = timeout(READ_TIMEOUT, read(body, &ingest.spare_bytes)).await;
    let (body, _room) =
        body.map_err(|_| answer(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))??;
    let (kind, event) = match ingest.webhooks.read(&parts.headers, &body) {
        Incoming::Unsigned => {
            return Err(answer(StatusCode::UNAUTHORIZED, "the signature does not match"));
        }
        Incoming::Unreadable(why) => {
            return Err(answer(
                StatusCode::BAD_REQUEST,
                format!("the payload cannot be read: {why}"),
            ));
        }
        Incoming::Dropped(reason) => {
            return Ok(answer(StatusCode::OK, format!("dropped: {reason}")));
        }
        Incoming::Relevant(kind, event) => (kind, event),
    };
    // Only an event that is kept starts a trace, so strangers cannot fill the collector.
    let span = tracing::info_span!(
        "webhook",
        otel.name = "POST /webhook",
        otel.kind = "server",
        http.request.method = "POST",
        http.route = "/webhook",
        event = kind,
        delivery = event.delivery,
        trace_id = tracing::field::Empty,
    );
    keep(&ingest.sink, event).instrument(trace::continuing(None, span)).await
}

fn too_large() -> Answer {
    answer(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_BYTES} bytes"))
}

/// Nobody has been verified yet, so memory is only lent for bytes that have come. A usual body needs none.
async fn read(
    body: Body,
    spare_bytes: &Semaphore,
) -> Result<(Vec<u8>, SemaphorePermit<'_>), Answer> {
    let borrow = |bytes: usize| {
        spare_bytes.try_acquire_many(bytes as u32).map_err(|_| {
            // Not 503, which pages the operator: any stranger can cause this.
            answer(StatusCode::TOO_MANY_REQUESTS, "too many large bodies at once; redeliver it")
        })
    };
    let (mut pieces, mut bytes, mut room) = (body.into_data_stream(), Vec::new(), borrow(0)?);
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|_| answer(StatusCode::BAD_REQUEST, "the body broke off"))?;
        let length = bytes.len() + piece.len();
        if length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        room.merge(borrow(length.saturating_sub(USUAL_BODY_BYTES) - room.num_permits())?);
        bytes.extend_from_slice(&piece);
    }
    Ok((bytes, room))
}

async fn keep(sink: &Sink, event: Event) -> Result<Answer, Answer> {
    let stored = match sink {
        Sink::Broker(broker) => broker.send(Queue::Events, &Message::Event(event)).await,
        Sink::Store(bus) => bus.accept(&event).await,
    };
    stored.map(|()| answer(StatusCode::ACCEPTED, "accepted")).map_err(|error| {
        tracing::error!(error = format!("{error:#}"), "cannot store an event");
        trace::fail(&Span::current(), "503");
        answer(StatusCode::SERVICE_UNAVAILABLE, "the event could not be stored; redeliver it")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_bodies_share_the_spare_bytes_and_a_usual_one_needs_none() {
        let spare = Semaphore::new(10);
        let over_by = async |bytes| read(vec![0; USUAL_BODY_BYTES + bytes].into(), &spare).await;

        let held = [over_by(4).await.unwrap(), over_by(6).await.unwrap()];
        assert_eq!(over_by(1).await.unwrap_err().0, StatusCode::TOO_MANY_REQUESTS);
        assert!(over_by(0).await.is_ok());

        drop(held);
        assert!(over_by(10).await.is_ok());
    }
}
