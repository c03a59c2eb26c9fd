//! JSON Lines: an object on each line.
//!
//! Each value becomes a text cell, so types, times and refusals are those of CSV. An object within another gives columns
//! such as `hd.ts_event`, and a list stays as its JSON text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use memchr::{memchr_iter, memmem};
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use ticklake_core::{Context, Error, MAX_COLUMNS, Result};

use crate::cell::quoted;
use crate::csv::{self, Block, Blocks, Records, Sample};
use crate::file::InputFile;
use crate::piece::{Format, Pieces};
use crate::preset::Recipe;
use crate::source::{self, Contents, TextFile};

const DEEPEST: usize = 16;

struct Json {
    file: InputFile,
    keys: Arc<Keys>,
    nulls: Arc<[Option<String>]>,
}

/// The columns' names, in order of first sight.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    places: HashMap<String, usize>,
}

pub(crate) fn is_json(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b'[')))
}

/// Finds the keys in the first rows or, if `is_thorough`, in all.
pub(crate) fn open(sample: Sample, recipe: &Recipe, is_thorough: bool, context: &Context) -> Result<Contents> {
    if sample.text.trim_ascii().starts_with(b"[") {
        return Err(Error::invalid(
            "this is a JSON list; give JSON Lines, an object on each line, as jq -c '.[]' writes",
        ));
    }
    if !recipe.options.columns.is_empty() {
        return Err(Error::invalid("it names its own columns, so leave out --columns"));
    }
    let mut keys = Keys::default();
    let blocks = Blocks::lines(csv::text(&sample.file)?.0, csv::SAMPLE_BYTES);
    for block in blocks.take(if is_thorough { usize::MAX } else { 1 }) {
        context.check()?;
        for (line, text) in lines(&with_standard_numbers(block?)) {
            each_value(text, "", 0, &mut |key, _| keys.add(key)).map_err(|why| refusal(line, &why))?;
        }
    }
    let (names, is_sampled) = (keys.names.clone(), sample.is_partial());
    let json = Json { file: sample.file, nulls: source::nulls(&names, recipe).into(), keys: keys.into() };
    csv::contents(json, names, TextFile { separator: b',', is_padded: false, note: None, is_sampled }, context)
}

impl Format for Json {
    fn pieces(&self, bytes: usize, _: &Context) -> Result<Pieces> {
        let ((text, position), keys) = (csv::text(&self.file)?, self.keys.clone());
        Ok(csv::pieces(Blocks::lines(text, bytes), position, self.nulls.clone(), move |block| {
            keys.records(&with_standard_numbers(block))
        }))
    }

    fn may_gain_columns(&self) -> bool {
        true
    }
}

impl Keys {
    fn add(&mut self, key: &str) -> Result<(), String> {
        if !self.places.contains_key(key) {
            self.places.insert(key.to_owned(), self.names.len());
            self.names.push(key.to_owned());
        }
        if self.names.len() > MAX_COLUMNS { Err(format!("there are over {MAX_COLUMNS} keys")) } else { Ok(()) }
    }

    fn records(&self, block: &Block) -> Result<Records> {
        let (mut text, mut bounds, mut line_numbers) = (Vec::with_capacity(block.text.len()), Vec::new(), Vec::new());
        // A row's cells in the order of its keys, and where each column's is.
        let (mut row, mut cells) = (Vec::new(), vec![None::<Range<usize>>; self.names.len()]);
        for (line, object) in lines(block) {
            let mut next = 0;
            let mut keep = |key: &str, value: &str| {
                // Keys nearly always come in the same order.
                let place = Some(next).filter(|next| self.names.get(*next).is_some_and(|name| name == key));
                let place = place.or_else(|| self.places.get(key).copied());
                let place =
                    place.ok_or_else(|| format!("the key {} is in none of the first rows", quoted(key.as_bytes())))?;
                let start = row.len();
                write_cell(&mut row, value)?;
                next = place + 1;
                match cells[place].replace(start..row.len()) {
                    Some(_) => Err(format!("the key {} comes twice", quoted(key.as_bytes()))),
                    None => Ok(()),
                }
            };
            each_value(object, "", 0, &mut keep).map_err(|why| refusal(line, &why))?;
            for cell in &mut cells {
                bounds.push(text.len() as u32);
                text.extend_from_slice(&row[cell.take().unwrap_or_default()]);
                text.push(b',');
            }
            bounds.push(text.len() as u32);
            line_numbers.push(line);
            row.clear();
            if text.len() > u32::MAX as usize / 2 {
                return Err(refusal(line, "the objects have too few of their keys in common to be rows of a table"));
            }
        }
        Ok(Records::from_cells(text, bounds, self.names.len(), line_numbers))
    }
}

/// Puts quotes around `NaN` and `Infinity`, which Python writes though JSON has no such numbers.
fn with_standard_numbers(mut block: Block) -> Block {
    const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    if WORDS[..2].iter().all(|word| memmem::find(&block.text, word).is_none()) {
        return block;
    }
    let (mut text, mut rest, mut is_in_string) = (Vec::with_capacity(block.text.len()), &block.text[..], false);
    while let Some(&byte) = rest.first() {
        let word = WORDS.iter().find(|word| !is_in_string && rest.starts_with(word));
        let (taken, after) =
            rest.split_at(word.map_or(if byte == b'\\' { rest.len().min(2) } else { 1 }, |word| word.len()));
        let quote = word.map(|_| &b'"');
        text.extend(quote.into_iter().chain(taken).chain(quote));
        (rest, is_in_string) = (after, byte != b'\n' && is_in_string != (byte == b'"'));
    }
    block.text = text;
    block
}

/// The lines that are not blank, with their numbers.
fn lines(block: &Block) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let lines =
        memchr_iter(b'\n', &block.text).map(move |end| &block.text[std::mem::replace(&mut start, end + 1)..end]);
    (block.first_line..).zip(lines).filter(|(_, line)| !line.trim_ascii().is_empty())
}

fn refusal(line: usize, why: &str) -> Error {
    Error::invalid(format!("line {line}: {why}"))
}

/// Writes a value as CSV would have it.
fn write_cell(out: &mut Vec<u8>, value: &str) -> Result<(), String> {
    let text = match value.as_bytes()[0] {
        b'n' => return Ok(()),
        b'"' if value.contains('\\') => Cow::Owned(serde_json::from_str(value).map_err(|error| error.to_string())?),
        b'[' => Cow::Borrowed(value),
        _ => {
            out.extend_from_slice(value.as_bytes());
            return Ok(());
        }
    };
    out.extend_from_slice(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
    Ok(())
}

type Keep<'a> = dyn FnMut(&str, &str) -> Result<(), String> + 'a;

/// Gives `keep` each key of an object, after `prefix`, with its value as written.
fn each_value(object: &[u8], prefix: &str, depth: usize, keep: &mut Keep) -> Result<(), String> {
    if depth > DEEPEST {
        return Err(format!("objects are nested more than {DEEPEST} deep"));
    }
    let object = str::from_utf8(object).map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
    let mut reader = serde_json::Deserializer::from_str(object);
    let mut refusal = None;
    let read =
        reader.deserialize_map(Object { prefix, depth, keep, refusal: &mut refusal }).and_then(|()| reader.end());
    read.map_err(|error| {
        let why = error.to_string().replace("at line 1 column", "at character");
        refusal.unwrap_or_else(|| format!("{} is not one JSON object: {why}", quoted(object.trim().as_bytes())))
    })
}

struct Object<'a, 'k> {
    prefix: &'a str,
    depth: usize,
    keep: &'a mut Keep<'k>,
    /// Why sound JSON was refused.
    refusal: &'a mut Option<String>,
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Object<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key, &RawValue>()? {
            let key = if self.prefix.is_empty() { key } else { Cow::Owned(format!("{}{key}", self.prefix)) };
            let kept = match value.get() {
                object if object.starts_with('{') => {
                    each_value(object.as_bytes(), &format!("{key}."), self.depth + 1, self.keep)
                }
                value => (self.keep)(&key, value),
            };
            kept.map_err(|why| de::Error::custom(self.refusal.insert(why)))?;
        }
        Ok(())
    }
}
