//! The queues. Every process declares all of them, from this one definition, when it connects.

use lapin::Channel;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use reticent_domain::job::Role;

/// A message that keeps killing its consumers goes to the dead letters after this many tries.
const DELIVERY_LIMIT: i32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Events,
    Jobs(Role),
    Dead,
}

impl Queue {
    pub const ALL: [Self; 4] =
        [Self::Dead, Self::Events, Self::Jobs(Role::Worker), Self::Jobs(Role::Publisher)];

    pub fn name(self, namespace: &str) -> String {
        match self {
            Self::Events => format!("{namespace}.events"),
            Self::Jobs(role) => format!("{namespace}.jobs.{}", role.name()),
            Self::Dead => format!("{namespace}.dead"),
        }
    }
}

pub async fn declare(channel: &Channel, namespace: &str) -> lapin::Result<()> {
    for queue in Queue::ALL {
        let mut arguments = FieldTable::default();
        let mut set = |name: &str, value: &str| {
            arguments.insert(name.into(), AMQPValue::LongString(value.into()));
        };
        set("x-queue-type", "quorum");
        if queue != Queue::Dead {
            set("x-dead-letter-exchange", "");
            set("x-dead-letter-routing-key", &Queue::Dead.name(namespace));
            // Without both of these, RabbitMQ may lose a message on its way to the dead letters.
            set("x-dead-letter-strategy", "at-least-once");
            set("x-overflow", "reject-publish");
            arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(DELIVERY_LIMIT));
        }
        let options = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
        channel.queue_declare(queue.name(namespace).into(), options, arguments).await?;
    }
    Ok(())
}
