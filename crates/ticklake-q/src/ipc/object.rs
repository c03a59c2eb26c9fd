//! A message's bytes as q objects.
//!
//! Every count is checked against the bytes that are left before anything is allocated for it, and vectors are not
//! copied, so the memory that a message takes is bounded by [`MAX_OBJECTS`].

use ticklake_core::{Error, Result};

use super::frame::{count, ends_early};
use super::{DICTIONARY, ERROR, Kind, LIST, TABLE, UNARY, Vector, function, malformed};

/// How deeply a message's objects may nest, which is as deeply as a request in JSON may.
pub const MAX_NESTING: usize = 128;

/// The most objects in a message. A vector is one, and so is each string of a column.
pub const MAX_OBJECTS: usize = 1 << 21;

const LAMBDA: u8 = 100;
const BINARY: u8 = 102;
const ITERATOR: u8 = 103;
const PROJECTION: u8 = 104;
const COMPOSITION: u8 = 105;
const FIRST_DERIVED: u8 = 106;
const LAST_DERIVED: u8 = 111;
const SORTED_DICTIONARY: u8 = 127;

/// A q value.
#[derive(Debug, Clone, PartialEq)]
pub enum Object<'a> {
    /// `::`.
    Null,
    /// One value, held as a vector of one.
    Atom(Vector<'a>),
    /// Values of one type. A string is a vector of chars.
    Vector(Vector<'a>),
    /// Any objects.
    List(Vec<Self>),
    /// Keys and values. In a keyed table both are tables.
    Dictionary(Box<[Self; 2]>),
    /// The columns' names, and a list of the columns.
    Table(Box<[Self; 2]>),
    /// A function, and its name if it is one of q's own.
    Function(Option<&'static str>),
}

impl<'a> Object<'a> {
    pub(super) fn read(bytes: &'a [u8], is_big_endian: bool) -> Result<Self> {
        let mut reader = Reader { rest: bytes, is_big_endian, objects: 1 };
        let object = reader.object(1)?;
        reader.rest.is_empty().then_some(object).ok_or_else(|| malformed("bytes follow its object"))
    }

    /// The first item of a list, if it is an atom or a vector.
    pub(super) fn head(bytes: &'a [u8], is_big_endian: bool) -> Option<Self> {
        let [LIST, _attribute, _, _, _, _, rest @ ..] = bytes else { return None };
        Reader { rest, is_big_endian, objects: MAX_OBJECTS }.object(1).ok()
    }

    /// The text of a symbol, a char or a string, if this is one.
    pub fn text(&self) -> Option<&'a str> {
        match *self {
            Self::Atom(symbol @ Vector { kind: Kind::Symbol, .. }) => symbol.utf8().ok()?.strip_suffix('\0'),
            Self::Atom(chars) | Self::Vector(chars) if chars.kind == Kind::Char => chars.utf8().ok(),
            _ => None,
        }
    }

    /// Whether this is `::` or `()`.
    pub fn is_nothing(&self) -> bool {
        *self == Self::Null || self.count() == Some(0)
    }

    /// How many items a vector, a list or a table has.
    pub(super) fn count(&self) -> Option<usize> {
        match self {
            Self::Vector(vector) => Some(vector.len as usize),
            Self::List(items) => Some(items.len()),
            Self::Table(table) => {
                let Self::List(columns) = &table[1] else { return None };
                columns.first().map_or(Some(0), Self::count)
            }
            _ => None,
        }
    }

    /// The items of a vector or a list. Anything else has none.
    pub(super) fn into_items(self) -> impl Iterator<Item = Self> {
        let (vector, list) = match self {
            Self::Vector(vector) => (Some(vector), Vec::new()),
            Self::List(items) => (None, items),
            _ => (None, Vec::new()),
        };
        vector.into_iter().flat_map(Vector::atoms).map(Self::Atom).chain(list)
    }

    fn function(&self) -> Option<&'static str> {
        if let Self::Function(name) = self { *name } else { None }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    /// How many objects have been read or promised.
    objects: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..bytes).ok_or_else(ends_early)
    }

    fn byte(&mut self) -> Result<u8> {
        self.rest.split_off_first().copied().ok_or_else(ends_early)
    }

    /// A number of things, each of which has a byte at least.
    fn count(&mut self) -> Result<usize> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ends_early)?;
        self.rest = rest;
        Some(count(*bytes, self.is_big_endian)).filter(|count| *count <= rest.len()).ok_or_else(ends_early)
    }

    fn vector(&mut self, kind: Kind, len: usize) -> Result<Vector<'a>> {
        let bytes = match (kind, len) {
            (Kind::Symbol, 1..) => memchr::memchr_iter(0, self.rest).nth(len - 1).ok_or_else(ends_early)? + 1,
            _ => len.saturating_mul(kind.width()),
        };
        Ok(Vector { bytes: self.take(bytes)?, len: len as u32, kind, is_big_endian: self.is_big_endian })
    }

    fn promise(&mut self, objects: usize) -> Result<()> {
        self.objects += objects;
        if self.objects > MAX_OBJECTS {
            return Err(Error::invalid(format!("a message may hold at most {MAX_OBJECTS} atoms, vectors and lists")));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Object<'a>>> {
        let count = self.count()?;
        self.promise(count)?;
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(self.object(depth + 1)?);
        }
        Ok(items)
    }

    fn inner(&mut self, depth: usize) -> Result<Object<'a>> {
        self.promise(1).and_then(|()| self.object(depth + 1))
    }

    fn object(&mut self, depth: usize) -> Result<Object<'a>> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format!("a message may nest at most {MAX_NESTING} levels deep")));
        }
        let number = self.byte()?;
        if let Some(kind) = Kind::numbered(number.wrapping_neg()) {
            return self.vector(kind, 1).map(Object::Atom);
        }
        if number <= TABLE {
            let _attribute = self.byte()?;
        }
        if let Some(kind) = Kind::numbered(number) {
            return self.count().and_then(|len| self.vector(kind, len)).map(Object::Vector);
        }
        Ok(match number {
            LIST => {
                let items = self.list(depth)?;
                // This is how `parse` writes `<=`.
                let composed = match &items[..] {
                    [Object::Function(Some("'")), rest @ ..] => composed(rest),
                    _ => None,
                };
                composed.map_or(Object::List(items), |name| Object::Function(Some(name)))
            }
            DICTIONARY | SORTED_DICTIONARY => Object::Dictionary(Box::new([self.inner(depth)?, self.inner(depth)?])),
            TABLE => match self.inner(depth)? {
                Object::Dictionary(table) if is_table(&table) => Object::Table(table),
                _ => return Err(malformed("a table is not named columns of one length")),
            },
            ERROR => return Err(Error::invalid("a q error is not a value")),
            _ => self.function(number, depth)?,
        })
    }

    fn function(&mut self, number: u8, depth: usize) -> Result<Object<'a>> {
        Ok(Object::Function(match number {
            LAMBDA => {
                let _namespace = self.vector(Kind::Symbol, 1)?;
                self.inner(depth)?.text().and_then(|source| function::lambda(source.as_bytes()))
            }
            UNARY => match self.byte()? {
                0 | 255 => return Ok(Object::Null),
                opcode => function::unary(opcode),
            },
            BINARY => function::binary(self.byte()?),
            ITERATOR => function::iterator(self.byte()?),
            PROJECTION => self.list(depth).map(|_| None)?,
            COMPOSITION => composed(&self.list(depth)?),
            FIRST_DERIVED..=LAST_DERIVED => {
                let parts = self.inner(depth)?.function().zip(function::iterator(number - FIRST_DERIVED));
                parts.and_then(|(function, iterator)| function::derived(function, iterator))
            }
            _ => return Err(Error::invalid(format!("q's type {} is not supported", number.cast_signed()))),
        }))
    }
}

fn composed(functions: &[Object<'_>]) -> Option<&'static str> {
    let [outer, inner] = functions else { return None };
    function::composed(outer.function()?, inner.function()?)
}

fn is_table([names, columns]: &[Object<'_>; 2]) -> bool {
    let (Object::Vector(Vector { kind: Kind::Symbol, len, .. }), Object::List(columns)) = (names, columns) else {
        return false;
    };
    let rows = columns.first().and_then(Object::count);
    columns.len() == *len as usize && columns.iter().all(|column| rows.is_some() && column.count() == rows)
}
