//! Reaches models through the Pi coding agent, with its providers and logins.
//!
//! Pi's own agent loop is not used. Its tools take any path on the machine, and it retries and
//! compacts with calls that no budget has reserved. So Pi gets no tools and no files, and makes one
//! call at a time for the same loop that drives every other provider.

mod process;
mod route;
mod wire;

use std::time::Duration;

pub use process::PiProcess;
use reticent_domain::settings::ModelName;
pub use route::Route;

use crate::client::Models;
use crate::conversation::{Reply, Request};
use crate::failure::CallError;

impl Models {
    /// `kept` holds the pass's process between its calls. A call that breaks off kills it.
    pub(crate) async fn call_pi(
        &self,
        model: &ModelName,
        request: &Request<'_>,
        kept: &mut Option<PiProcess>,
    ) -> Result<Reply, CallError> {
        let refused = |why: String| CallError::Rejected(self.quotable(&why));
        let route = Route::new(model, &self.operator, &self.environment).map_err(refused)?;
        let mut process = match kept.take() {
            Some(process) => process,
            None => PiProcess::start(&self.operator.pi, &self.environment, &route)
                .await
                .map_err(refused)?,
        };
        let limit = Duration::from_secs(self.operator.service.model_timeout_seconds.get().into());
        let answer = tokio::time::timeout(limit, process.ask(&wire::call(&route, request)))
            .await
            .map_err(|_| CallError::TimedOut)?
            .map_err(|why| CallError::Interrupted(self.quotable(&why)))?;
        *kept = Some(process);
        wire::reply(&answer, |text| self.quotable(text), self.first_retry * 10)
    }
}
