//! The one background task: it flushes the log, merges segments, refreshes bars and removes unused files.

use std::sync::Arc;
use std::time::Duration;

use ticklake::{Cancel, Upkeep};

use crate::service::Service;

/// At a million rows a second, the log grows by a tenth of its bound in this time.
const REST: Duration = Duration::from_millis(100);

/// A full disk stays full for a while, and need not fill the log as well.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Keeps the database up until the server is stopping. Work that is cut short then leaves nothing behind.
pub(crate) async fn keep_up(service: Arc<Service>) {
    let cancel = Cancel::default();
    let mut upkeep = Upkeep::new(service.database.with_cancel(cancel.clone()), Upkeep::QUIET);
    let steps = async {
        while let Ok((same, outcome)) = service.tasks.spawn_blocking(move || step(upkeep)).await {
            upkeep = same;
            match outcome {
                Ok(true) => {}
                Ok(false) => tokio::time::sleep(REST).await,
                Err(error) => {
                    tracing::error!(%error, "upkeep");
                    tokio::time::sleep(REST_AFTER_FAILURE).await;
                }
            }
        }
        tracing::error!("upkeep has stopped on an internal error; appends now flush the log themselves");
    };
    service.stopping.run_until_cancelled(steps).await;
    cancel.cancel();
}

fn step(mut upkeep: Upkeep) -> (Upkeep, ticklake::Result<bool>) {
    let outcome = upkeep.step();
    (upkeep, outcome)
}
