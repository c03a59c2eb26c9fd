//! Delimited text with a header.

mod blocks;
mod header;
mod records;
mod scan;

use std::io::{Read, Seek};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
pub(crate) use records::Records;
use ticklake_core::{Context, Result};

use self::blocks::Blocks;
use self::header::{Header, Shape};
use crate::file::{InputFile, unreadable};
use crate::piece::{Format, Piece, Pieces, Rows};
use crate::source::{Contents, SourceColumn, TextFile, is_varied};

/// How much text the header is looked for in, and the types are guessed from.
const SAMPLE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Compression {
    None,
    Gzip,
}

struct Csv {
    file: InputFile,
    compression: Compression,
    header: Header,
}

/// A file's text, as UTF-8 with no byte-order mark.
fn text(file: std::fs::File, compression: Compression) -> impl Read + Send {
    let bytes: Box<dyn Read + Send> = match compression {
        Compression::None => Box::new(file),
        Compression::Gzip => Box::new(MultiGzDecoder::new(file)),
    };
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) fn open(file: &InputFile, compression: Compression, context: &Context) -> Result<Contents> {
    let mut start = Vec::new();
    text(file.open_at(0)?, compression).take(SAMPLE_BYTES as u64).read_to_end(&mut start).map_err(unreadable)?;
    let header = Header::find(&start, start.len() < SAMPLE_BYTES)?;
    let csv = Csv { file: file.clone(), compression, header };

    let column = |name: &String| SourceColumn { name: name.clone(), ..SourceColumn::default() };
    let mut columns: Vec<SourceColumn> = csv.header.names.iter().map(column).collect();
    let first = csv.pieces(SAMPLE_BYTES, context)?.next().map(|piece| (piece?.decode)()).transpose()?;
    if let Some([Rows::Text(records)]) = first.as_deref() {
        for (place, (column, evidence)) in columns.iter_mut().zip(records.evidence()).enumerate() {
            (column.evidence, column.is_varied) = (evidence, is_varied(records.cells(place)));
        }
    }
    let Header { shape: Shape { separator, .. }, is_padded, line_below_title, .. } = csv.header;
    let text = TextFile { separator, is_padded, line_below_title, is_sampled: start.len() == SAMPLE_BYTES };
    Ok(Contents { format: Box::new(csv), columns, text: Some(text) })
}

impl Format for Csv {
    fn pieces(&self, bytes: usize, _: &Context) -> Result<Pieces> {
        let file = self.file.open_at(0)?;
        // The clone shares its position, which tells the progress through a compressed file too.
        let mut watched = file.try_clone().map_err(unreadable)?;
        let shape = self.header.shape;
        let blocks = Blocks::new(text(file, self.compression), &self.header, bytes)?;
        Ok(Box::new(blocks.map(move |block| {
            let block = block?;
            Ok(Piece {
                position: watched.stream_position().map_err(unreadable)?,
                bytes: block.text.len(),
                decode: Box::new(move || Ok(vec![Rows::Text(Records::split(block, shape)?)])),
            })
        })))
    }
}
