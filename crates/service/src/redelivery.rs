//! GitHub never retries a webhook, so we ask for the ones that the database lacks.

use std::time::Duration;

use reticent_domain::settings::ServiceSettings;
use reticent_forge::Forge;
use reticent_store::Store;
use reticent_telemetry::metrics::REDELIVERIES;

use crate::failure::Failure;

/// GitHub lists a delivery a little late, and by its own clock. In milliseconds.
const OVERLAP: i64 = 120_000;

pub async fn ask_for_missed(
    forge: &dyn Forge,
    store: &Store,
    settings: &ServiceSettings,
) -> Result<(), Failure> {
    let interval = Duration::from_secs(settings.redelivery_sweep_seconds.get().into());
    let now = jiff::Timestamp::now().as_millisecond();
    let since = store.deliveries.deliveries_read_until().await? - OVERLAP;
    let sent = forge.webhooks_since(since).await?;
    let (turned_down, expected): (Vec<_>, Vec<_>) =
        sent.into_iter().partition(|sent| sent.was_turned_down);
    let expected: Vec<_> = expected.into_iter().map(|sent| (sent.guid, sent.id)).collect();
    let turned_down: Vec<_> = turned_down.into_iter().map(|sent| sent.guid).collect();
    // One that is only waiting on the queue has until the next sweep to arrive.
    store.deliveries.note_deliveries(&expected, &turned_down, now, interval / 2).await?;

    for (guid, id) in store.deliveries.missed_deliveries().await? {
        match forge.redeliver(id).await {
            Ok(()) => REDELIVERIES.count(&[]),
            Err(error) if error.is_a_refusal() => {
                tracing::warn!(guid, %error, "a webhook cannot be sent again")
            }
            Err(error) => return Err(error.into()),
        }
        store.deliveries.asked_for_delivery(&guid, interval).await?;
    }
    Ok(())
}
