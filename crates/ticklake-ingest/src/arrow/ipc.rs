//! Arrow IPC, as a file (Feather) or a stream.

use std::io::{BufReader, Seek};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use ticklake_core::{Context, Result};

use super::{BATCH_ROWS, contents, decoded, serial_pieces, sizes};
use crate::file::{InputFile, unreadable};
use crate::piece::{Format, Pieces};
use crate::source::Contents;

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    File,
    Stream,
}

struct Ipc {
    file: InputFile,
    framing: Framing,
}

impl Ipc {
    fn reader(&self, file: std::fs::File) -> Result<Box<dyn RecordBatchReader + Send>> {
        let file = BufReader::new(file);
        Ok(match self.framing {
            Framing::File => Box::new(decoded(|| FileReader::try_new(file, None))?),
            Framing::Stream => Box::new(decoded(|| StreamReader::try_new(file, None))?),
        })
    }
}

pub(crate) fn open_ipc(file: &InputFile, framing: Framing, context: &Context) -> Result<Contents> {
    // Arrow's reader takes a stream that is cut between two batches for a whole one.
    if framing == Framing::Stream && file.end(END_OF_STREAM.len())? != END_OF_STREAM {
        return Err(unreadable("the Arrow stream has no end marker"));
    }
    sizes::check_ipc(file, framing, context)?;
    let ipc = Ipc { file: file.clone(), framing };
    let mut reader = ipc.reader(file.open_at(0)?)?;
    let first = decoded(|| reader.next().transpose())?;
    first
        .iter()
        .try_for_each(|batch| sizes::check_views(&batch.slice(0, batch.num_rows().min(BATCH_ROWS)), context))?;
    Ok(contents(ipc, &reader.schema(), first.as_ref()))
}

impl Format for Ipc {
    fn pieces(&self, _: usize, context: &Context) -> Result<Pieces> {
        let file = self.file.open_at(0)?;
        let mut watched = file.try_clone().map_err(unreadable)?;
        Ok(serial_pieces(self.reader(file)?.map(move |batch| Ok((batch?, watched.stream_position()?))), 0, context))
    }
}
