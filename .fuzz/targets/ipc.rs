//! kdb+ IPC: a handshake, and a message as a call, a request and an update. An update is also written back and read again.

#![no_main]

use ticklake::Batch;
use ticklake::ipc::{Body, Call, Encoded, Greeting, Header, Mode, Object, Rows, Table, Writer};
use ticklake::time::Zone;
use ticklake_fuzz::or_refused;

const LIMIT: usize = 1 << 20;

/// The header's length is not held to, so that a mutation may change the body's.
fn body(message: &[u8]) -> Option<Body> {
    let (header, body) = message.split_first_chunk()?;
    or_refused(or_refused(Header::read(*header, usize::MAX))?.body(body.to_vec().into(), LIMIT))
}

fn batch(data: Object<'_>) -> Option<Batch> {
    let rows = [or_refused(Rows::read(data))?];
    or_refused(Rows::batch(&rows, rows[0].names().unwrap_or(&vec!["x"; rows[0].width()])))
}

fn round_trip(batch: &Batch) -> Option<Vec<u8>> {
    let mut table = Table::new(batch.schema().clone(), 0);
    table.push(or_refused(Encoded::new(batch, &vec![Zone::UTC; batch.columns().len()]))?).unwrap();
    let mut writer = Writer::default();
    writer.table(&table);
    Some(writer.finish(Mode::Response).unwrap().iter().flat_map(|piece| piece.to_vec()).collect())
}

libfuzzer_sys::fuzz_target!(|message: &[u8]| {
    or_refused(Greeting::read(message));
    let Some(read) = body(message) else { return };
    read.callee();
    let Some(object) = or_refused(read.object()) else { return };
    or_refused(Call::read(object.clone()).and_then(|mut call| call.request()));
    or_refused(object.clone().into_request());
    if let Some(sent) = batch(object).as_ref().and_then(round_trip) {
        let again = batch(body(&sent).unwrap().object().unwrap()).unwrap();
        assert_eq!(round_trip(&again), Some(sent));
    }
});
