//! What a batch will take once it is unpacked.
//!
//! Arrow's readers allocate whatever a file declares, and a few kilobytes can declare terabytes. So the sizes are read
//! first, and compared with the file's own and with the memory.

use std::io::{BufReader, Read, Seek, SeekFrom};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_ipc::reader::read_footer_length;
use arrow_ipc::{root_as_footer, root_as_message};
use ticklake_core::{Context, Result};

use super::{Framing, check_not_joined, joined};
use crate::file::{InputFile, read_up_to, unreadable};
use crate::piece::check_fits;

/// A batch is held once as Arrow has it, and once as columns.
const COPIES: usize = 2;
const CONTINUATION: [u8; 4] = [0xff; 4];

/// Refuses Arrow IPC in which a batch, with the dictionaries before it, would not fit in memory.
pub(super) fn check_ipc(file: &InputFile, framing: Framing, context: &Context) -> Result<()> {
    let mut messages = Messages { file: BufReader::new(file.open_at(0)?), length: file.bytes, dictionaries: 0 };
    if framing == Framing::Stream {
        let mut at = 0;
        while let Some(next) = messages.check(at, context)? {
            at = next;
        }
        // The reader stops at the first mark of an end.
        return if file.bytes - at <= 8 { Ok(()) } else { Err(joined()) };
    }
    let ending = file.end(10)?.try_into().map_err(|_| unreadable("it has no footer"))?;
    let length = read_footer_length(ending).map_err(unreadable)?;
    let footer = messages.read(file.bytes.wrapping_sub(length as u64 + 10), length as u64)?;
    let footer = root_as_footer(&footer).map_err(unreadable)?;
    let mut end = 0;
    for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
        let (at, parts) = (block.offset() as u64, [block.metaDataLength() as u64, block.bodyLength() as u64]);
        let declared_end = parts.into_iter().fold(at, u64::saturating_add);
        if messages.check(at, context)? != Some(declared_end) {
            return Err(unreadable("its footer and its batches disagree"));
        }
        end = end.max(declared_end);
    }
    check_not_joined(file, end, b"ARROW1")
}

/// Refuses a batch whose text would not fit once each row has its own copy. Views may all be of the same bytes.
pub(super) fn check_views(batch: &RecordBatch, context: &Context) -> Result<()> {
    let views = batch.columns().iter().filter_map(|column| column.as_string_view_opt());
    check_fits(views.map(|views| views.total_bytes_len()).sum::<usize>() * COPIES, "the text of a batch", context)
}

struct Messages {
    file: BufReader<std::fs::File>,
    length: u64,
    /// The unpacked bytes of the dictionaries so far, which a reader keeps.
    dictionaries: usize,
}

impl Messages {
    fn end(&self, at: u64, bytes: u64) -> Result<u64> {
        at.checked_add(bytes)
            .filter(|end| *end <= self.length)
            .ok_or_else(|| unreadable("a part of it is past its end"))
    }

    fn read(&mut self, at: u64, bytes: u64) -> Result<Vec<u8>> {
        self.end(at, bytes)?;
        self.file.seek(SeekFrom::Start(at)).map_err(unreadable)?;
        read_up_to(&mut self.file, bytes as usize)
    }

    fn word<const N: usize>(&mut self, at: u64) -> Result<[u8; N]> {
        let mut word = [0; N];
        self.file.seek(SeekFrom::Start(at)).and_then(|_| self.file.read_exact(&mut word)).map_err(unreadable)?;
        Ok(word)
    }

    /// Checks the message at an offset, and gives its end, unless it is the mark that ends a stream.
    fn check(&mut self, at: u64, context: &Context) -> Result<Option<u64>> {
        context.check()?;
        let at = at + if self.word(at)? == CONTINUATION { 4 } else { 0 };
        let length = u32::from_le_bytes(self.word(at)?).into();
        if length == 0 {
            return Ok(None);
        }
        check_fits(self.end(at, length).map(|_| length as usize)?, "the description of a batch", context)?;
        let metadata = self.read(at + 4, length)?;
        let message = root_as_message(&metadata).map_err(unreadable)?;
        let (body, mut bytes) = (at + 4 + length, message.bodyLength() as usize);
        let end = self.end(body, bytes as u64)?;

        let dictionary = message.header_as_dictionary_batch();
        let batch = message.header_as_record_batch().or_else(|| dictionary?.data());
        let packed = batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers());
        // A packed buffer starts with its own size, or with -1 if it was left as it is.
        for buffer in packed.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
            let at = self.end(body, buffer.offset() as u64)?;
            bytes = bytes.saturating_add(i64::from_le_bytes(self.word(at)?).max(0) as usize);
        }
        check_fits(bytes.saturating_mul(COPIES).saturating_add(self.dictionaries), "a batch, unpacked,", context)?;
        match dictionary {
            Some(dictionary) if dictionary.isDelta() => self.dictionaries += bytes,
            Some(_) => self.dictionaries = self.dictionaries.max(bytes),
            None => {}
        }
        Ok(Some(end))
    }
}
