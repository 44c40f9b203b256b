//! Confirmed publishing and consuming, both of which connect again by themselves.
//!
//! A lost connection is replaced whole, which also mends a closed channel and a wiped broker.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryFutureExt};
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, BasicQosOptions, BasicRejectOptions,
    ConfirmSelectOptions,
};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};
use reticent_telemetry::trace;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use crate::message::Message;
use crate::spans;
use crate::topology::{self, Queue};

/// Two tries fit into the ten seconds that GitHub waits for an answer to a webhook.
const SEND_TIMEOUT: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const PERSISTENT: u8 = 2;

pub struct Broker {
    url: String,
    pub(crate) namespace: String,
    /// Apart from the consumers' connections, since RabbitMQ blocks publishers when it is short of room.
    sender: Mutex<Option<Arc<Link>>>,
}

pub(crate) struct Link {
    pub channel: Channel,
    _connection: Connection,
}

/// A message that RabbitMQ delivers again unless it is acknowledged.
pub struct Received {
    pub message: Message,
    delivery: Delivery,
    queue: String,
    _link: Arc<Link>,
}

impl Received {
    /// The span in which to handle it. It goes on from the sender's, unless given another parent.
    pub fn span(&self, other_parent: Option<&str>) -> Span {
        let sender = spans::parent(&self.delivery.properties);
        let span = spans::process(&self.queue, self.delivery.delivery_tag);
        trace::continuing(other_parent.or(sender.as_deref()), span)
    }

    pub async fn acknowledge(self) {
        if let Err(error) = self.delivery.ack(BasicAckOptions::default()).await {
            tracing::debug!(%error, "a message will be delivered again");
        }
    }
}

impl Broker {
    pub async fn connect(url: &str, namespace: &str) -> Result<Self> {
        let broker = Self::on_demand(url, namespace)?;
        broker.ping().await?;
        Ok(broker)
    }

    /// Connects when it is first used.
    pub fn on_demand(url: &str, namespace: &str) -> Result<Self> {
        ensure!(
            url.starts_with("amqp://") || url.starts_with("amqps://"),
            "the broker's URL must start with amqp:// or amqps://"
        );
        // Its errors would quote the URL, password and all.
        ensure!(url.parse::<lapin::uri::AMQPUri>().is_ok(), "the broker's URL is not valid");
        // RabbitMQ's operator writes URLs that end so, and no virtual host has an empty name.
        let url = if url.ends_with('/') { format!("{url}%2f") } else { url.to_owned() };
        Ok(Self { url, namespace: namespace.to_owned(), sender: Mutex::default() })
    }

    pub async fn ping(&self) -> Result<()> {
        self.sender().await.map(drop)
    }

    async fn link(&self) -> Result<Arc<Link>> {
        let connect = async {
            let properties =
                ConnectionProperties::default().with_connection_name("reticent".into());
            let connection = Connection::connect(&self.url, properties).await?;
            let channel = connection.create_channel().await?;
            topology::declare(&channel, &self.namespace).await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            lapin::Result::Ok(Arc::new(Link { channel, _connection: connection }))
        };
        timeout(CONNECT_TIMEOUT, connect)
            .await
            .context("RabbitMQ does not answer")?
            .context("cannot reach RabbitMQ")
    }

    pub(crate) async fn sender(&self) -> Result<Arc<Link>> {
        let mut sender = self.sender.lock().await;
        match &*sender {
            Some(link) if link.channel.status().connected() => Ok(link.clone()),
            _ => Ok(sender.insert(self.link().await?).clone()),
        }
    }

    /// Returns once the broker has the message on disk. It may then be there twice.
    pub async fn send(&self, queue: Queue, message: &Message) -> Result<()> {
        self.send_in_trace(queue, message, None).await
    }

    /// As [`Self::send`], going on from this `traceparent` in place of the current span.
    pub async fn send_in_trace(
        &self,
        queue: Queue,
        message: &Message,
        parent: Option<&str>,
    ) -> Result<()> {
        let payload = message.encode();
        let send = self.send_once(queue, &payload).or_else(|_| self.send_once(queue, &payload));
        let span = trace::continuing(parent, spans::send(&queue.name(&self.namespace)));
        send.instrument(span.clone()).await.inspect_err(|_| trace::fail(&span, "unconfirmed"))
    }

    pub(crate) async fn send_once(&self, queue: Queue, payload: &[u8]) -> Result<()> {
        let mut used = None;
        let publish = async {
            let link = used.insert(self.sender().await?);
            // Without `mandatory`, a message that reaches no queue is confirmed all the same.
            let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
            let properties = BasicProperties::default()
                .with_delivery_mode(PERSISTENT)
                .with_headers(spans::headers())
                .with_content_type("application/json".into());
            let queue = queue.name(&self.namespace).into();
            match link
                .channel
                .basic_publish("".into(), queue, options, payload, properties)
                .await?
                .await?
            {
                Confirmation::Ack(None) => Ok(()),
                _ => bail!("RabbitMQ did not take the message"),
            }
        };
        let sent = timeout(SEND_TIMEOUT, publish)
            .await
            .context("RabbitMQ did not confirm in time")
            .flatten();
        if let (Err(_), Some(used), Ok(mut sender)) = (&sent, used, self.sender.try_lock()) {
            sender.take_if(|link| Arc::ptr_eq(link, &used));
        }
        sent
    }

    /// Hands over messages until `stop`, at most `prefetch` of them unacknowledged. One that cannot
    /// be read goes to the dead letters.
    pub async fn consume(
        &self,
        queue: Queue,
        prefetch: u16,
        stop: &CancellationToken,
        handle: impl Fn(Received),
    ) {
        let forever = async {
            loop {
                let Err(error) = self.consume_until_cut(queue, prefetch, &handle).await;
                tracing::warn!(error = format!("{error:#}"), "connecting to RabbitMQ again");
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
        };
        stop.run_until_cancelled::<_>(forever).await.unwrap_or(());
    }

    async fn consume_until_cut(
        &self,
        queue: Queue,
        prefetch: u16,
        handle: impl Fn(Received),
    ) -> Result<std::convert::Infallible> {
        let link = self.link().await?;
        link.channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
        let name = queue.name(&self.namespace).into();
        let mut deliveries = link
            .channel
            .basic_consume(name, "".into(), BasicConsumeOptions::default(), FieldTable::default())
            .await?;
        loop {
            let delivery = deliveries.next().await.context("RabbitMQ ended the subscription")??;
            match Message::decode(&delivery.data) {
                Ok(message) => handle(Received {
                    message,
                    delivery,
                    queue: queue.name(&self.namespace),
                    _link: link.clone(),
                }),
                Err(error) => {
                    tracing::error!(%error, "an unreadable message goes to the dead letters");
                    delivery.reject(BasicRejectOptions { requeue: false }).await?;
                }
            }
        }
    }
}
