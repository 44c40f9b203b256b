//! Lets any model at hand answer Reticent's requests, through files in the folder that is named.

use anyhow::{Context, Result};
use reticent_testkit::Relay;

#[tokio::main]
async fn main() -> Result<()> {
    let folder =
        std::env::args_os().nth(1).context("name a folder for the requests and their answers")?;
    let relay = Relay::start(folder.as_ref()).await;
    println!(
        "RETICENT_MODEL=anthropic/relay ANTHROPIC_API_KEY=not-a-real-key RETICENT_MODEL_URL={}",
        relay.origin
    );
    Ok(tokio::signal::ctrl_c().await?)
}
