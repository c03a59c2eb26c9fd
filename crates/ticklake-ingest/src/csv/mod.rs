//! Delimited text, and what every format of text cells shares.

mod blocks;
mod header;
mod records;
mod scan;

use std::sync::Arc;

pub(crate) use blocks::{Block, Blocks};
use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use records::Records;
use ticklake_core::{Context, Result};

use self::header::Header;
use crate::cell::epoch_unit;
use crate::file::{Bytes, InputFile, Position, read_up_to, unreadable};
use crate::piece::{Format, Piece, Pieces, Rows};
use crate::preset::Recipe;
use crate::source::{self, Contents, SourceColumn, TextFile, is_varied};

/// How much text the header is looked for in, and the types are guessed from.
pub(crate) const SAMPLE_BYTES: usize = 256 << 10;

/// The start of a file's text.
pub(crate) struct Sample {
    pub(crate) file: InputFile,
    pub(crate) text: Vec<u8>,
}

impl Sample {
    pub(crate) fn of(file: InputFile) -> Result<Self> {
        Ok(Self { text: read_up_to(text(&file)?.0, SAMPLE_BYTES)?, file })
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.text.len() == SAMPLE_BYTES
    }
}

/// A file's text, as UTF-8 with no byte-order mark.
pub(crate) fn text(file: &InputFile) -> Result<(Bytes, Position)> {
    let (bytes, position) = file.open()?;
    Ok((Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)), position))
}

struct Csv {
    file: InputFile,
    header: Header,
    nulls: Arc<[Option<String>]>,
    trailer: Option<String>,
}

pub(crate) fn open(sample: Sample, recipe: &Recipe, context: &Context) -> Result<Contents> {
    let (options, is_sampled) = (&recipe.options, sample.is_partial());
    let header = match &options.columns[..] {
        [] => Header::find(&sample.text, !is_sampled)?,
        names => Header::given(names, &sample.text, !is_sampled, options.reference)?,
    };
    let text = TextFile {
        separator: header.shape.separator,
        is_padded: header.is_padded,
        note: header.note.clone(),
        is_sampled,
    };
    let (names, trailer) = (header.names.clone(), options.trailer.clone());
    let csv = Csv { file: sample.file, nulls: source::nulls(&names, recipe).into(), header, trailer };
    contents(csv, names, text, context)
}

impl Format for Csv {
    fn pieces(&self, bytes: usize, _: &Context) -> Result<Pieces> {
        let ((text, position), shape, trailer) = (text(&self.file)?, self.header.shape, self.trailer.clone());
        Ok(pieces(Blocks::new(text, &self.header, bytes)?, position, self.nulls.clone(), move |mut block| {
            trailer.iter().for_each(|trailer| block.blank_rows_of(trailer.as_bytes(), shape.separator));
            Records::split(block, shape)
        }))
    }
}

/// Learns what the first rows tell of each column.
pub(crate) fn contents(
    format: impl Format + 'static,
    names: Vec<String>,
    text: TextFile,
    context: &Context,
) -> Result<Contents> {
    let mut columns: Vec<SourceColumn> =
        names.into_iter().map(|name| SourceColumn { name, ..SourceColumn::default() }).collect();
    let first = format.pieces(SAMPLE_BYTES, context)?.next().map(|piece| (piece?.decode)()).transpose()?;
    if let Some([Rows::Text(records)]) = first.as_deref() {
        for (place, (column, evidence)) in columns.iter_mut().zip(records.evidence()).enumerate() {
            let cells = records.cells(place, 0..records.len());
            (column.evidence, column.is_varied) = (evidence, is_varied(cells.clone()));
            column.epoch_unit = cells.take(1).find_map(epoch_unit).map(Into::into).unwrap_or_default();
        }
    }
    Ok(Contents { format: Box::new(format), columns, text: Some(text) })
}

/// A piece for each block, which `split` makes into rows. Cells that are their column's null are then blanked.
pub(crate) fn pieces(
    blocks: Blocks<Bytes>,
    mut position: Position,
    nulls: Arc<[Option<String>]>,
    split: impl Fn(Block) -> Result<Records> + Send + Sync + 'static,
) -> Pieces {
    let split = Arc::new(split);
    Box::new(blocks.map(move |block| {
        let (block, split, nulls) = (block?, split.clone(), nulls.clone());
        Ok(Piece {
            position: position.get().map_err(unreadable)?,
            bytes: block.text.len(),
            decode: Box::new(move || Ok(vec![Rows::Text(split(block)?.without(&nulls))])),
        })
    }))
}
