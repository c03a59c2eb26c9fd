//! Batches to q's tables, and back.

use fastrand::Rng;
use ticklake_core::time::{DAY, HOUR, MINUTE, Zone};
use ticklake_core::{Batch, Column, NULL, Result, Text, Type};
use ticklake_q::ipc::{Encoded, Header, Kind, Mode, Rows, Table, Vector, Writer};

use crate::plain::{Q, chars, dictionary, float, list, symbol, symbols, table};
use crate::{LIMIT, read};

const Y2000: i64 = 946_684_800_000_000_000;

fn sent(table: &Table) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.table(table);
    writer.finish(Mode::Response).unwrap().iter().flat_map(|piece| piece.to_vec()).collect()
}

fn received(message: &[u8]) -> Result<Batch> {
    read(message, |object| {
        let rows = Rows::read(object)?;
        Rows::batch(std::slice::from_ref(&rows), rows.names().unwrap_or(&["a", "b", "c", "d"][..rows.width().min(4)]))
    })
}

/// A random column, and the same values as q has them.
fn draw(random: &mut Rng, ty: Type, rows: usize) -> (Column, Q) {
    if ty.is_text() {
        let word = |_| (0..random.usize(..20)).map(|_| random.choice(['a', 'b', 'é']).unwrap()).collect::<String>();
        let words: Vec<String> = (0..8).map(word).collect();
        let texts: Vec<String> = (0..rows).map(|_| random.choice(&words).unwrap().clone()).collect();
        return match ty {
            Type::Symbol => (Column::symbols(&texts), Q::Symbols(texts)),
            _ => (Column::text(ty, Text::plain(&texts)), Q::List(texts.into_iter().map(Q::Chars).collect())),
        };
    }
    let specials = random.bool();
    let value = |_| match (ty, specials && random.u8(..8) == 0) {
        (Type::Boolean, _) => [i64::from(random.bool()); 2],
        (Type::Int | Type::Date, true) => [NULL, i32::MIN.into()],
        (Type::Int, _) => [random.i32(-i32::MAX..).into(); 2],
        (Type::Date, _) => Some(random.i64(-99_999..99_999)).map(|days| [days + 10_957, days]).unwrap(),
        (Type::Timestamp, false) => Some(random.i64(-Y2000 * 9..Y2000 * 8)).map(|time| [time + Y2000, time]).unwrap(),
        (_, true) => [random.choice([NULL, i64::MAX, -i64::MAX]).unwrap(); 2],
        _ => [random.i64(..); 2],
    };
    let (own, theirs): (Vec<i64>, Vec<i64>) = (0..rows).map(value).map(<(_, _)>::from).unzip();
    let numbers = [
        (Type::Boolean, 1),
        (Type::Int, 6),
        (Type::Long, 7),
        (Type::Float, 9),
        (Type::Timestamp, 12),
        (Type::Date, 14),
    ];
    let number = numbers.iter().find(|each| each.0 == ty).map_or(16, |each| each.1);
    let floats = || own.iter().map(|bits| f64::from_bits(bits.cast_unsigned())).collect::<Vec<_>>();
    (if ty == Type::Float { Column::floats(floats()) } else { Column::ints(ty, own) }, Q::Vector(number, theirs))
}

#[test]
fn random_tables_are_written_as_the_protocol_says_and_read_back() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let rows = if seed % 30 == 0 { 6000 } else { random.usize(..40) };
        let types: Vec<Type> = (0..random.usize(1..6)).map(|_| random.choice(Type::STORED).unwrap()).collect();
        let names: Vec<String> = (0..types.len()).map(|place| format!("c{place}")).collect();
        let (columns, theirs): (Vec<Column>, Vec<Q>) = types.iter().map(|ty| draw(&mut random, *ty, rows)).unzip();
        let batch = Batch::from_columns(names.iter().zip(columns));

        let keys = random.usize(..types.len());
        let part = |from, to| Box::new(Q::Table(names[from..to].to_vec(), theirs[from..to].to_vec()));
        let want =
            if keys == 0 { *part(0, types.len()) } else { Q::Dictionary(part(0, keys), part(keys, types.len())) };
        let (mut table, cut) = (Table::new(batch.schema().clone(), keys), random.usize(..=rows));
        for rows in [0..cut, cut..rows] {
            table.push(Encoded::new(&batch.slice(rows), &vec![Zone::UTC; types.len()]).unwrap()).unwrap();
        }
        assert!(sent(&table) == want.message(false), "seed {seed}");
        for message in [want.message(false), want.message(true), want.compressed(false), want.compressed(true)] {
            assert_eq!(received(&message).as_ref(), Ok(&batch), "seed {seed}");
        }
    }
}

#[test]
fn timestamps_are_the_wall_clock_of_their_zone() {
    // New York's clocks went forward at 07:00 UTC on 2000-04-02, which is day 92.
    let change = 92 * DAY + 7 * HOUR;
    let zone: Zone = "America/New_York".parse().unwrap();
    let cases = [
        (vec![change - 2, change - 1], vec![change - 2 - 5 * HOUR, change - 1 - 5 * HOUR]),
        (vec![change, change - 1], vec![change - 4 * HOUR, change - 1 - 5 * HOUR]),
    ];
    for (times, want) in cases {
        let times: Vec<i64> = times.iter().map(|time| time + Y2000).collect();
        let batch = Batch::from_columns([("t", Column::ints(Type::Timestamp, times))]);
        let mut encoded = Table::new(batch.schema().clone(), 0);
        encoded.push(Encoded::new(&batch, std::slice::from_ref(&zone)).unwrap()).unwrap();
        assert_eq!(sent(&encoded), table("t", [Q::Vector(12, want)]).message(false));
    }
}

#[test]
fn a_value_that_q_cannot_hold_is_refused() {
    let cases = [
        (Column::ints(Type::Timestamp, vec![NULL + 5]), "overflow: 1677.09.21"),
        (Column::ints(Type::Int, vec![i32::MIN.into()]), "overflow: -2147483648"),
        (Column::symbols(["a\0b"]), "a value holds NUL"),
    ];
    for (column, why) in cases {
        let error = Encoded::new(&Batch::from_columns([("x", column)]), &[Zone::UTC]).err().unwrap().to_string();
        assert!(error.starts_with(&format!("column \"x\": {why}")), "{error}");
    }
}

#[test]
fn types_that_a_table_lacks_become_the_nearest_that_it_has() {
    let cases = [
        (Q::Vector(4, vec![255]), Column::ints(Type::Int, vec![255])),
        (Q::Vector(5, vec![-2, i16::MIN.into()]), Column::ints(Type::Int, vec![-2, NULL])),
        (Q::Vector(8, vec![0.5_f32.to_bits().into()]), Column::floats(vec![0.5])),
        (chars("B "), Column::symbols(["B", ""])),
        (Q::Vector(13, vec![1]), Column::ints(Type::Date, vec![10_957 + 31])),
        (Q::Vector(15, vec![0.5_f64.to_bits().cast_signed()]), Column::ints(Type::Timestamp, vec![Y2000 + 12 * HOUR])),
        (Q::Vector(17, vec![2]), Column::ints(Type::Timespan, vec![2 * MINUTE])),
        (list([Q::Atom(7, 1), Q::Primitive(101, 0), float(2.5)]), Column::floats(vec![1.0, f64::NAN, 2.5])),
    ];
    for (column, want) in cases {
        assert_eq!(received(&list([column]).message(true)), Ok(Batch::from_columns([("a", want)])));
    }
    let guid = Vector::new(Kind::Guid, &std::array::from_fn::<u8, 16, _>(|byte| byte as u8)).column().unwrap();
    assert_eq!(guid.as_text().get(0), "00010203-0405-0607-0809-0a0b0c0d0e0f");
}

#[test]
fn the_rows_of_many_messages_make_one_batch() {
    let messages = [
        list([Q::Atom(7, 1), symbol("A"), chars("one")]),
        list([Q::Vector(6, vec![2, 3]), symbols("B A"), chars("xy")]),
        dictionary("a b c", list([Q::Atom(7, 4), chars("C"), chars("")])),
    ];
    let messages = messages.map(|message| message.message(false));
    let bodies = messages.each_ref().map(|message| {
        Header::read(*message.first_chunk().unwrap(), LIMIT)
            .unwrap()
            .body(message[Header::BYTES..].to_vec().into(), LIMIT)
            .unwrap()
    });
    let rows = bodies.each_ref().map(|body| Rows::read(body.object().unwrap()).unwrap());
    let want = Batch::from_columns([
        ("a", Column::ints(Type::Long, vec![1, 2, 3, 4])),
        ("b", Column::text(Type::String, Text::plain(["A", "B", "A", "C"]))),
        ("c", Column::text(Type::String, Text::plain(["one", "x", "y", ""]))),
    ]);
    assert_eq!(Rows::batch(&rows, &["a", "b", "c"]), Ok(want));
}

#[test]
fn data_that_is_no_table_is_refused() {
    let cases = [
        (symbol("x"), "expected a table"),
        (list([symbols("A B"), symbols("A")]), "differ in length: 2 and 1"),
        (list([symbols("A B"), symbol("A")]), "differ in length: 2 and 1"),
        (dictionary("a", symbols("A B")), "as many names"),
        (list([list([symbol("A"), Q::Atom(7, 1)])]), "column \"a\": it holds both symbols and longs"),
        (list([list([Q::Vector(7, vec![1, 2])])]), "a cell must be"),
        (list([list([Q::Atom(7, (1 << 53) + 1), float(0.5)])]), "no float is equal"),
    ];
    for (data, why) in cases {
        let error = received(&data.message(false)).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
