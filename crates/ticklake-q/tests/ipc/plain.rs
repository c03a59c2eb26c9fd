//! q objects and their bytes, value by value.

use std::collections::HashMap;

#[derive(Debug, Clone)]
pub(crate) enum Q {
    /// A type's number, and the bits of the value.
    Atom(u8, i64),
    Vector(u8, Vec<i64>),
    Symbol(String),
    Symbols(Vec<String>),
    Chars(String),
    List(Vec<Q>),
    Dictionary(Box<Q>, Box<Q>),
    Table(Vec<String>, Vec<Q>),
    /// A type's number, and an opcode.
    Primitive(u8, u8),
    Lambda(&'static str),
    Composition(Vec<Q>),
    Derived(u8, Box<Q>),
}

pub(crate) fn symbol(text: &str) -> Q {
    Q::Symbol(text.into())
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

pub(crate) fn symbols(text: &str) -> Q {
    Q::Symbols(words(text))
}

pub(crate) fn chars(text: &str) -> Q {
    Q::Chars(text.into())
}

pub(crate) fn float(value: f64) -> Q {
    Q::Atom(9, value.to_bits().cast_signed())
}

pub(crate) fn list<const N: usize>(items: [Q; N]) -> Q {
    Q::List(items.into())
}

pub(crate) fn dictionary(keys: &str, values: Q) -> Q {
    Q::Dictionary(symbols(keys).into(), values.into())
}

pub(crate) fn table<const N: usize>(names: &str, columns: [Q; N]) -> Q {
    Q::Table(words(names), columns.into())
}

fn number(value: i64, width: usize, is_big_endian: bool) -> Vec<u8> {
    if is_big_endian { value.to_be_bytes()[8 - width..].to_vec() } else { value.to_le_bytes()[..width].to_vec() }
}

impl Q {
    fn bytes(&self, big: bool) -> Vec<u8> {
        let widths = [0, 1, 16, 0, 1, 2, 4, 8, 4, 8, 1, 0, 8, 4, 4, 8, 8, 4, 4, 4];
        let value = |ty: u8, value: i64| number(value, widths[usize::from(ty)], big);
        let start = |ty: u8, count: usize| [vec![ty, 0], number(count as i64, 4, big)].concat();
        let all = |items: &[Q]| items.iter().flat_map(|item| item.bytes(big)).collect::<Vec<u8>>();
        let ended = |text: &String| [text.as_bytes(), &[0]].concat();
        match self {
            Q::Atom(ty, bits) => [vec![ty.wrapping_neg()], value(*ty, *bits)],
            Q::Vector(ty, values) => [start(*ty, values.len()), values.iter().flat_map(|v| value(*ty, *v)).collect()],
            Q::Symbol(text) => [vec![0xf5], ended(text)],
            Q::Symbols(texts) => [start(11, texts.len()), texts.iter().flat_map(ended).collect()],
            Q::Chars(text) => [start(10, text.len()), text.clone().into()],
            Q::List(items) => [start(0, items.len()), all(items)],
            Q::Dictionary(keys, values) => [vec![99], [keys.bytes(big), values.bytes(big)].concat()],
            Q::Table(names, columns) => [vec![98, 0, 99], all(&[Q::Symbols(names.clone()), Q::List(columns.clone())])],
            Q::Primitive(ty, opcode) => [vec![*ty], vec![*opcode]],
            Q::Lambda(source) => [b"\x64q\0".to_vec(), chars(source).bytes(big)],
            Q::Composition(items) => [[vec![105], number(items.len() as i64, 4, big)].concat(), all(items)],
            Q::Derived(ty, function) => [vec![*ty], function.bytes(big)],
        }
        .concat()
    }

    /// A response that holds this.
    pub(crate) fn message(&self, is_big_endian: bool) -> Vec<u8> {
        framed(&self.bytes(is_big_endian), is_big_endian, false)
    }

    /// The same, compressed.
    pub(crate) fn compressed(&self, is_big_endian: bool) -> Vec<u8> {
        let plain = self.bytes(is_big_endian);
        framed(&[number(plain.len() as i64 + 8, 4, is_big_endian), compress(&plain)].concat(), is_big_endian, true)
    }
}

pub(crate) fn framed(body: &[u8], is_big_endian: bool, is_compressed: bool) -> Vec<u8> {
    let length = number(body.len() as i64 + 8, 4, is_big_endian);
    [&[(!is_big_endian).into(), 2, is_compressed.into(), 0], &length[..], body].concat()
}

fn compress(plain: &[u8]) -> Vec<u8> {
    let (mut items, mut places, mut at, mut indexed) = (Vec::new(), HashMap::new(), 0, 0);
    while at < plain.len() {
        let key = plain[at] ^ plain.get(at + 1).unwrap_or(&0);
        let common =
            |from: &usize| plain[*from..].iter().zip(&plain[at..]).take(257).take_while(|(a, b)| a == b).count();
        let copied = places.get(&key).map(common).filter(|count| *count >= 2);
        items.push(copied.map_or(vec![plain[at]], |count| vec![key, (count - 2) as u8]));
        while indexed < at + usize::from(copied.is_some()) {
            places.insert(plain[indexed] ^ plain[indexed + 1], indexed);
            indexed += 1;
        }
        at += copied.unwrap_or(1);
        indexed = copied.map_or(indexed, |_| at);
    }
    let flags = |group: &[Vec<u8>]| group.iter().enumerate().map(|(bit, item)| u8::from(item.len() == 2) << bit).sum();
    items.chunks(8).flat_map(|group| [vec![flags(group)], group.concat()].concat()).collect()
}
