//! Encodes one column of one row group, in whichever way is smallest once the time to decode it is counted.

use std::ops::Range;

use foldhash::HashMap;
use ticklake_core::{Column, Data, Error, NULL, Result, Type, simd};

use super::bits::{encode_deltas, encode_runs, encode_texts, pack, width_of};
use super::{Encoding, PAGE_ROWS, ZSTD_LEVEL};

/// Unpacking takes a fraction of the time that zstd does, so a page is compressed only if that saves one part in so many.
const LEAST_SAVING: usize = 8;

pub(super) struct Chunk {
    pub(super) encoding: Encoding,
    pub(super) dictionary: Option<NewPage>,
    pub(super) pages: Vec<NewPage>,
}

pub(super) struct NewPage {
    /// The rows, or the entries of a dictionary.
    pub(super) count: usize,
    pub(super) nulls: usize,
    pub(super) levels: Vec<u8>,
    pub(super) values: Vec<u8>,
    /// The size of the values before they were compressed, if they were.
    pub(super) inflated: Option<usize>,
}

/// A way to encode a chunk's values.
enum Way<'a> {
    Plain,
    Deltas,
    /// Whole bytes take more room than the bits that are needed, but zstd finds more in them.
    Indices {
        dictionary: &'a Entries,
        in_whole_bytes: bool,
    },
}

/// A dictionary's page, and the index of each value.
struct Entries {
    page: NewPage,
    indices: HashMap<i64, u32>,
}

struct Encoder<'a> {
    column: &'a Column,
    /// Each row as 64 bits: a number, a float's bits, or a text's code.
    words: Vec<i64>,
    /// 1 for each row that is not null.
    levels: Vec<u32>,
}

pub(super) fn encode_chunk(column: &Column) -> Result<Chunk> {
    let words = match column.data() {
        Data::Ints(values) => values.to_vec(),
        Data::Floats(values) => bytemuck::cast_slice(values).to_vec(),
        Data::Text(text) => text.codes().iter().map(|&code| code.into()).collect(),
    };
    let (ty, rows) = (column.ty(), column.len());
    let encoder = Encoder { column, words, levels: (0..rows).map(|row| (!column.is_null(row)).into()).collect() };
    let present = encoder.present(0..rows);
    let (least, greatest) = simd::extremes(&present).unwrap_or_default();
    if is_narrow(ty) && (i32::try_from(least).is_err() || i32::try_from(greatest).is_err()) {
        return Err(Error::invalid(format!("a value is out of range for a {ty}")));
    }

    let dictionary = encoder.dictionary(&present)?;
    let indices = |in_whole_bytes| dictionary.as_ref().map(|dictionary| Way::Indices { dictionary, in_whole_bytes });
    // Readers add differences in the column's own width, in which they must not wrap.
    let has_deltas = matches!(column.data(), Data::Ints(_))
        && ty != Type::Boolean
        && greatest.checked_sub(least).is_some_and(|span| !is_narrow(ty) || span < 1 << 30)
        && present.len() == rows;
    let plain = (ty != Type::Symbol || dictionary.is_none()).then_some(Way::Plain);
    let ways = [has_deltas.then_some(Way::Deltas), indices(false), indices(true), plain];

    let pages: Vec<_> = (0..rows).step_by(PAGE_ROWS).map(|start| start..rows.min(start + PAGE_ROWS)).collect();
    let mut best = (usize::MAX, Way::Plain);
    for way in ways.into_iter().flatten() {
        let mut cost = if let Way::Indices { dictionary, .. } = way { dictionary.page.values.len() } else { 0 };
        for sample in pages.chunks(8) {
            let page = encoder.page(sample[(sample.len() - 1) / 2].clone(), &way)?;
            let bytes = page.values.len() * sample.len();
            cost += bytes + page.inflated.map_or(0, |_| bytes / (LEAST_SAVING - 1));
        }
        if cost < best.0 {
            best = (cost, way);
        }
    }
    let pages = pages.into_iter().map(|rows| encoder.page(rows, &best.1)).collect::<Result<_>>()?;
    Ok(match best.1 {
        Way::Plain => Chunk { encoding: Encoding::Plain, dictionary: None, pages },
        Way::Deltas => Chunk { encoding: Encoding::Deltas, dictionary: None, pages },
        Way::Indices { .. } => {
            Chunk { encoding: Encoding::Indices, dictionary: dictionary.map(|entries| entries.page), pages }
        }
    })
}

/// Whether Parquet holds a type in 32 bits.
pub(super) fn is_narrow(ty: Type) -> bool {
    matches!(ty, Type::Int | Type::Date)
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::bulk::compress(bytes, ZSTD_LEVEL).map_err(Error::internal)
}

impl Encoder<'_> {
    fn present(&self, rows: Range<usize>) -> Vec<i64> {
        rows.filter(|&row| self.levels[row] == 1).map(|row| self.words[row]).collect()
    }

    /// Sorted, so that near values have near indices. Numbers that seldom repeat get none.
    fn dictionary(&self, present: &[i64]) -> Result<Option<Entries>> {
        let most = match self.column.ty() {
            Type::Boolean | Type::String => return Ok(None),
            Type::Symbol => present.len(),
            _ => present.len() / 2,
        };
        let (mut indices, mut last) = (HashMap::default(), NULL);
        for &word in present {
            if (indices.is_empty() || word != last) && indices.insert(word, 0).is_none() && indices.len() > most {
                return Ok(None);
            }
            last = word;
        }
        let mut sorted: Vec<i64> = indices.keys().copied().collect();
        sorted.sort_unstable();
        indices.extend(sorted.iter().copied().zip(0..));
        let plain = self.plain(&sorted);
        // A dictionary's page has no way to say that it is not compressed.
        let (values, inflated) = (compress(&plain)?, Some(plain.len()));
        let page = NewPage { count: sorted.len(), nulls: 0, levels: Vec::new(), values, inflated };
        Ok((!sorted.is_empty()).then_some(Entries { page, indices }))
    }

    fn plain(&self, words: &[i64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        match (self.column.data(), self.column.ty()) {
            (Data::Text(text), _) => {
                encode_texts(words.iter().map(|&code| text.dictionary().get(code as usize)), &mut bytes);
            }
            (_, Type::Boolean) => pack(words.iter().map(|&word| word as u64), 1, 8, &mut bytes),
            (_, ty) if is_narrow(ty) => bytes.extend(words.iter().flat_map(|&word| (word as i32).to_le_bytes())),
            _ => bytes.extend_from_slice(bytemuck::cast_slice(words)),
        }
        bytes
    }

    fn page(&self, rows: Range<usize>, way: &Way<'_>) -> Result<NewPage> {
        let (present, mut levels, mut values) = (self.present(rows.clone()), Vec::new(), Vec::new());
        encode_runs(&self.levels[rows.clone()], 1, &mut levels);
        match way {
            Way::Plain => values = self.plain(&present),
            Way::Deltas => encode_deltas(&present, &mut values),
            Way::Indices { dictionary, in_whole_bytes } => {
                let indices: Vec<u32> = present.iter().map(|word| dictionary.indices[word]).collect();
                let width = width_of(indices.iter().copied().max().unwrap_or(0).into()).max(1);
                let width = if *in_whole_bytes { width.next_multiple_of(8) } else { width };
                values.push(width as u8);
                encode_runs(&indices, width, &mut values);
            }
        }
        let compressed = compress(&values)?;
        let (values, inflated) = match compressed.len() < values.len() - values.len() / LEAST_SAVING {
            true => (compressed, Some(values.len())),
            false => (values, None),
        };
        Ok(NewPage { count: rows.len(), nulls: rows.len() - present.len(), levels, values, inflated })
    }
}
