//! Calls of the APIs: KX's `(name; args; callback; opts)`, and TorQ's `(name; args)` or its q text.

use serde_json::Value as Json;
use ticklake::ipc::{self, Body, Mode, Object};
use ticklake::{Answer, Error, Result};

use super::inbox::in_place;
use super::reply::{Form, Payload};
use super::{Session, Unreported};
use crate::access::Rights;
use crate::api::Api;
use crate::call::Call;
use crate::failure::Failure;
use crate::header::Header;
use crate::meta;

/// How many times the size of its message a request can be, as a boolean becomes a JSON value, and the most that it can.
const PARSED_GROWTH: (usize, usize) = (128, 256 << 20);

/// What a message asks for.
struct Asked {
    api: Result<Api, Failure>,
    /// How to answer, if anyone is listening.
    form: Option<Form>,
    /// The arguments, and KX's options.
    request: Result<(Json, Json)>,
}

impl Asked {
    /// Reads a message. One that only waits for those before it asks for nothing.
    fn read(mode: Mode, body: &Body) -> Result<Option<Self>> {
        let mut call = ipc::Call::read(body.object()?)?;
        let api = match call.name {
            "" => return Ok(None),
            "getMeta" | ".kxi.getMeta" => Ok(Api::GET_META),
            name => Api::find(name),
        };
        let is_bare = match &api {
            Ok(api) => api.vendor_name.starts_with(".dataaccess.") || *api == Api::LOG,
            Err(_) => call.name.starts_with(".dataaccess.") || !matches!(call.arguments(), [Object::Dictionary(_), ..]),
        };
        let (arguments, callback, options) = (call.request(), call.argument(), call.argument());
        let form = match mode {
            Mode::Sync => Some(if is_bare { Form::Bare } else { Form::Pair }),
            _ => callback.text().filter(|name| !name.is_empty()).map(|name| Form::Callback(name.to_owned())),
        };
        let request = match call.arguments() {
            [] if callback.text().is_some() || callback.is_nothing() => {
                arguments.and_then(|arguments| Ok((arguments, read_options(options)?)))
            }
            _ => Err(Error::invalid(format!("{:.100} takes a dictionary, a callback's name and options", call.name))),
        };
        Ok(Some(Self { api, form, request }))
    }
}

fn read_options(options: Object<'_>) -> Result<Json> {
    let options = options.into_request().map_err(|error| error.about("opts"))?;
    options.is_object().then_some(options).ok_or_else(|| Error::invalid("opts: expected a dictionary"))
}

impl Session {
    pub(super) async fn query(&mut self, mode: Mode, body: Body) {
        let memory = self.service.memory.claim();
        let asked = memory
            .raise_to(body.size() + body.size().saturating_mul(PARSED_GROWTH.0).min(PARSED_GROWTH.1))
            .and_then(|()| in_place(body.size(), || Asked::read(mode, &body)));
        match asked {
            Err(error) => self.refuse(mode, error.into()).await,
            Ok(Some(Asked { api: Err(failure), form: None, .. })) => self.refuse(mode, failure).await,
            Ok(Some(Asked { api: Err(failure), form: Some(form), .. })) => {
                self.service.turn_away(self.caller.peer, &failure);
                self.fail(&form, &Header::new("").failed(&failure)).await;
            }
            Ok(Some(Asked { api: Ok(api), form, request })) => self.call(api, form, request).await,
            Ok(None) if mode == Mode::Sync => self.outbox.acknowledge(self.unreported.take()).await,
            Ok(None) => {}
        }
    }

    async fn call(&mut self, api: Api, form: Option<Form>, request: Result<(Json, Json)>) {
        let mut call = Call::new(&self.service, self.caller.clone(), api);
        if self.outbox.is_broken() {
            return;
        }
        let Some(outcome) = self.inbox.while_connected(work(&mut call, api, request)).await else { return };
        let Some(form) = form else {
            call.finish(outcome.as_ref().err());
            let unseen = outcome.err().filter(|_| api.needs == Rights::Write);
            return self.unreported.add(unseen.map(|failure| Unreported::of(1, failure)).unwrap_or_default());
        };
        match outcome.and_then(|payload| Ok(form.write(call.header(), Some(payload))?)) {
            Err(failure) => self.fail(&form, &call.finish(Some(&failure))).await,
            Ok(pieces) => {
                // The call keeps its place and its memory while it sends, yet is in the log before its client can look.
                let (most, last) = pieces.split_at(pieces.len() - 1);
                self.outbox.send(most).await;
                if !self.outbox.is_broken() {
                    call.finish(None);
                    self.outbox.send(last).await;
                }
            }
        }
    }

    async fn fail(&mut self, form: &Form, header: &Header) {
        self.outbox.send(&form.write(header, None).unwrap_or_default()).await;
    }
}

async fn work(call: &mut Call, api: Api, request: Result<(Json, Json)>) -> Result<Payload, Failure> {
    let (arguments, options) = request?;
    options.as_object().map_or(Ok(()), |options| call.follow(options))?;
    if api == Api::GET_META {
        return call.work(meta::get_meta).await.map(Payload::Meta);
    }
    let table = call.query(arguments, Answer::into_q).await?;
    Ok(Payload::Table(if api == Api::STATS || api == Api::LOG { table.keyed(1) } else { table }))
}
