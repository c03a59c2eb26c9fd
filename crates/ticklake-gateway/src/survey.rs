//! Opens a gateway's back ends, all at once. A request waits for a slow one only if it needs it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use ticklake_api::BackendSettings;
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Context, Error, ErrorKind, Result};

use crate::feed::{Errand, receive};
use crate::layout::{Place, blame};
use crate::routes::Absent;
use crate::{Backend, Routes, Site, Trail};

/// How long every back end is waited for, before a request is planned with those that have answered.
const PATIENCE: Duration = Duration::from_millis(250);

type Opened = Result<Arc<dyn Site>>;

/// The back ends' answers so far.
pub struct Survey {
    own: Arc<Place>,
    answers: Vec<(BackendSettings, Option<Opened>)>,
    receiver: Receiver<(usize, Opened)>,
    gateways: usize,
    _errands: Vec<Errand>,
}

impl Survey {
    /// Opens the back ends, and gives them a moment to answer.
    pub fn start(
        own: Arc<dyn Site>,
        backends: &[(BackendSettings, Arc<dyn Backend>)],
        trail: &Trail,
        context: &Context,
    ) -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let open = |(place, (_, backend)): (usize, &(_, Arc<dyn Backend>))| {
            let (sender, backend, trail) = (sender.clone(), backend.clone(), trail.clone());
            Errand::start(context, move |context| drop(sender.send((place, backend.open(&trail, context)))))
        };
        let mut survey = Self {
            _errands: backends.iter().enumerate().map(open).collect::<Result<_>>()?,
            own: Arc::new(Place::local(own)),
            answers: backends.iter().map(|(settings, _)| (settings.clone(), None)).collect(),
            receiver,
            gateways: trail.gateways(),
        };
        let started = Instant::now();
        while let Some(left) = PATIENCE.checked_sub(started.elapsed()).filter(|_| !survey.is_complete()) {
            let Ok((place, answer)) = survey.receiver.recv_timeout(left) else { break };
            survey.answers[place].1 = Some(answer);
        }
        Ok(survey)
    }

    /// Whether each back end has answered or failed.
    pub fn is_complete(&self) -> bool {
        self.answers.iter().all(|(_, answer)| answer.is_some())
    }

    /// Waits for one more back end.
    pub fn wait(&mut self, context: &Context) -> Result<()> {
        let (place, answer) = receive(&self.receiver, context)?;
        self.answers[place].1 = Some(answer);
        Ok(())
    }

    /// The routes so far. Whatever needs a back end that has yet to answer fails as [`ErrorKind::TimedOut`].
    pub fn routes(&self) -> Routes {
        let (mut places, mut absent) = (vec![self.own.clone()], Vec::new());
        for (BackendSettings { name, window, sharded, .. }, answer) in &self.answers {
            let late = || Err(Error::new(ErrorKind::TimedOut, "timeout: it has not answered"));
            let (name, window) = (name.clone(), window.clone());
            match answer.clone().unwrap_or_else(late) {
                Ok(site) => places.push(Arc::new(Place { name, site, window, sharded: *sharded })),
                Err(error) => {
                    absent.push(Absent { error: blame(&name, error), name, limits: window.unwrap_or(ALL_TIME) })
                }
            }
        }
        Routes::new(places, absent, self.gateways)
    }
}
