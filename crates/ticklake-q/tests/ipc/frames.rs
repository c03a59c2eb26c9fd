//! Handshakes, headers, compression, and bytes that are none of those.

use serde_json::json;
use ticklake_q::ipc::{Call, Greeting, Header, Kind, MAX_NESTING, MAX_OBJECTS, Mode, Object, Rows, Vector};

use crate::plain::{Q, chars, dictionary, float, framed, list, symbol, symbols, table};
use crate::{LIMIT, hex, read};

#[test]
fn a_greeting_gets_the_lower_capability() {
    let cases: [(&[u8], _); 5] = [
        (b"u:p\x06", ("u", "p", 3)),
        (b"\x03", ("", "", 3)),
        (b"u:p:q\x01", ("u", "p:q", 1)),
        (b"u:p", ("u", "p", 0)),
        (b"", ("", "", 0)),
    ];
    for (bytes, (user, password, capability)) in cases {
        assert!(Greeting::read(bytes).unwrap().is_none());
        let bytes = [bytes, b"\0"].concat();
        let greeting = Greeting::read(&bytes).unwrap().unwrap();
        assert_eq!(greeting.length, bytes.len());
        assert_eq!((&*greeting.user, greeting.password, greeting.capability), (user, password.as_bytes(), capability));
    }
}

#[test]
fn what_a_browser_sends_is_no_greeting() {
    for bytes in [&b"POST /u:p HTTP/1.1\r\n\r\n\x03\0"[..], b"\x16\x03\x01\x02\0", &[b'a'; Greeting::LONGEST + 1]] {
        assert!(Greeting::read(bytes).is_err());
    }
}

#[test]
fn what_real_clients_sent_is_read() {
    let aiokdb = "010100002e000000 000002000000 f5676574537461747300 63 0b00010000007461626c6500 000001000000f57400";
    let kola = "0101000024000000 000002000000 0a000100000066 000002000000 6517 f5707269636500";
    for (message, want) in [(aiokdb, ("getStats", json!({"table": "t"}))), (kola, ("f", json!(["avg", "price"])))] {
        let message = hex(message);
        let header = Header::read(*message.first_chunk().unwrap(), LIMIT).unwrap();
        assert_eq!((header.mode, header.length), (Mode::Sync, message.len()));
        let call = read(&message, |object| {
            let mut call = Call::read(object)?;
            Ok((call.name.to_owned(), call.request()?))
        });
        assert_eq!(call, Ok((want.0.to_owned(), want.1)));
    }
    let sevens = hex("0102010019000000 72000000 00040064000000070701005f07");
    assert_eq!(read(&sevens, |object| Ok(object == Object::Vector(Vector::new(Kind::Byte, &[7; 100])))), Ok(true));
}

#[test]
fn a_bad_message_is_refused_with_its_cause() {
    let plain = |body: &str| framed(&hex(body), false, false);
    let packed = |body: &str| framed(&hex(body), false, true);
    let nulls = [hex("0000"), (MAX_OBJECTS as u32).to_le_bytes().into(), [0x65, 0].repeat(MAX_OBJECTS)].concat();
    let cases = [
        (b"GET / HTTP/1.1".to_vec(), "does not start with a header"),
        (hex("0101000008000000"), "its length is 8"),
        (hex("01010000ffffff7f"), "at most 16777216 bytes"),
        (hex("0101000110000000"), "at most 16777216 bytes"),
        (hex("0101020010000000"), "at most 16777216 bytes"),
        (packed("ffffff7f 00"), "at most 16777216 bytes"),
        (packed("00000100 0001"), "ends within a value"),
        (packed("0a000000 01 0000"), "point outside it"),
        (packed("0b000000 04 0707 00ff"), "point outside it"),
        (plain("0700ffffff7f"), "ends within a value"),
        (plain("0000ffffffff"), "ends within a value"),
        (plain("0b0002000000 6100 62"), "ends within a value"),
        (plain("6500 00"), "bytes follow"),
        (plain("70"), "type 112"),
        (plain("6200 6500"), "a table is not"),
        (table("a b", [Q::Vector(7, vec![1]), Q::Vector(7, vec![])]).message(false), "a table is not"),
        (plain(&("000001000000".repeat(MAX_NESTING) + "6500")), "at most 128 levels"),
        (plain(&"6a".repeat(100_000)), "at most 128 levels"),
        (framed(&nulls, false, false), "at most 2097152 atoms"),
    ];
    for (message, why) in cases {
        let error = read(&message, |_| Ok(())).unwrap_err().to_string();
        assert!(error.contains(why), "{why}: {error}");
    }
}

#[test]
fn a_damaged_message_is_refused_or_read_and_never_panics() {
    let columns = [Q::Vector(12, vec![1, 2]), symbols("A B"), list([chars("x"), chars("")]), Q::Vector(15, vec![0, 1])];
    let tree = list([Q::Composition(vec![Q::Primitive(101, 15), Q::Primitive(102, 10)]), float(1.5), Q::Atom(13, 5)]);
    let object = dictionary("agg rows", list([list([tree, symbol("a")]), table("a b c d", columns)]));
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for message in [object.message(false), object.message(true), object.compressed(false)] {
        for _ in 0..5000 {
            let mut message = message.clone();
            let place = random.usize(8..message.len());
            message[place] = if random.bool() { random.u8(..) } else { random.u8(..20) };
            let outcome = read(&message, |object| {
                if let Ok(rows) = Rows::read(object.clone()) {
                    drop(Rows::batch(std::slice::from_ref(&rows), &vec!["x"; rows.width()]));
                }
                object.into_request()
            });
            refused += usize::from(outcome.is_err());
        }
    }
    assert!((5000..15000).contains(&refused), "{refused}");
}
