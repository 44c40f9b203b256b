//! The port for the platform team: metrics and probes. It is never the one that faces the internet.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use reticent_queue::Broker;
use reticent_store::Store;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const READY_TIMEOUT: Duration = Duration::from_secs(3);

/// What a process cannot work without. Redis, GitHub and the model are not among them: taking a
/// process out of service would not help when one of those is away.
#[derive(Clone)]
pub struct Needs {
    pub store: Option<Store>,
    pub broker: Option<Arc<Broker>>,
}

impl Needs {
    pub(crate) async fn readiness(&self) -> (StatusCode, &'static str) {
        if let Some(store) = &self.store
            && !matches!(timeout(READY_TIMEOUT, store.ping()).await, Ok(Ok(())))
        {
            return (
                StatusCode::SERVICE_UNAVAILABLE,
                "the database does not answer, or takes no writes\n",
            );
        }
        if let Some(broker) = &self.broker
            && !matches!(timeout(READY_TIMEOUT, broker.ping()).await, Ok(Ok(())))
        {
            return (StatusCode::SERVICE_UNAVAILABLE, "the broker does not answer\n");
        }
        (StatusCode::OK, "ok\n")
    }
}

pub struct Operations {
    pub scrape: Box<dyn Fn() -> anyhow::Result<String> + Send + Sync>,
    /// Empty until the process has started.
    pub needs: OnceLock<Needs>,
    pub stop: CancellationToken,
}

impl Operations {
    /// Goes on while the process drains, so that its last calls are counted.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        let router = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .with_state(self);
        tracing::info!(metrics_address = %listener.local_addr()?, "serving metrics and probes");
        axum::serve(listener, router).await
    }
}

async fn metrics(
    State(operations): State<Arc<Operations>>,
) -> Result<impl IntoResponse, StatusCode> {
    let text = (operations.scrape)().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

async fn ready(State(operations): State<Arc<Operations>>) -> impl IntoResponse {
    match operations.needs.get() {
        _ if operations.stop.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        Some(needs) => needs.readiness().await,
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
    }
}
