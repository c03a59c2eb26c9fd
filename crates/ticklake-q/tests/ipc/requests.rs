//! q values and q text as JSON requests.

use serde_json::{Value as Json, json};
use ticklake_core::Result;
use ticklake_q::ipc::Call;

use crate::plain::{Q, chars, dictionary, float, list, symbol, symbols, table};
use crate::read;

/// What a request with one argument has for it, in either byte order.
fn argument(name: &str, value: Q) -> Result<Json> {
    let [little, big] =
        [false, true].map(|big| read(&dictionary(name, list([value.clone()])).message(big), |q| q.into_request()));
    assert_eq!(little, big);
    Ok(little?[name].take())
}

#[test]
fn data_stands_for_its_text() {
    let not = || Q::Primitive(101, 15);
    let cases = [
        (Q::Atom(1, 1), json!(true)),
        (Q::Atom(5, -3), json!(-3)),
        (Q::Atom(6, i32::MIN.into()), json!(null)),
        (Q::Atom(8, 1.5_f32.to_bits().into()), json!(1.5)),
        (float(f64::NEG_INFINITY), json!("-inf")),
        (Q::Atom(10, b' '.into()), json!(" ")),
        (Q::Atom(12, 1), json!("2000.01.01D00:00:00.000000001")),
        (Q::Atom(12, i64::MIN), json!(null)),
        (Q::Vector(12, vec![-i64::MAX, i64::MAX]), json!(["-0Wp", "0Wp"])),
        (Q::Atom(13, 13), json!("2001.02m")),
        (Q::Vector(14, vec![-1, i32::MAX.into()]), json!(["1999.12.31", "0Wp"])),
        (Q::Atom(15, 1.5_f64.to_bits().cast_signed()), json!("2000.01.02D12:00:00.000000000")),
        (Q::Atom(16, 3_000_000_000), json!("0D00:00:03.000000000")),
        (Q::Vector(17, vec![570, 960]), json!(["09:30", "16:00"])),
        (Q::Atom(18, 61), json!("00:01:01")),
        (Q::Atom(19, 1500), json!("00:00:01.500")),
        (symbol(""), json!(null)),
        (Q::Symbols(vec![String::new()]), json!([""])),
        (symbols("A"), json!("A")),
        (list([chars("BRK-B"), symbol("A")]), json!(["BRK-B", "A"])),
        (list([]), json!([])),
        (Q::Primitive(101, 0), json!(null)),
        (list([list([Q::Primitive(102, 23), symbol("s"), list([symbols("A B")])])]), json!(["in", "s", ["A", "B"]])),
        (list([not(), Q::Primitive(102, 24), Q::Vector(7, vec![5, 43])]), json!(["not", "within", [5, 43]])),
        (Q::Composition(vec![not(), Q::Primitive(102, 10)]), json!("<=")),
        (list([Q::Primitive(103, 0), not(), Q::Primitive(102, 8)]), json!("<>")),
        (Q::Lambda("k){avg x(<x)@_.5*-1 0+#x,:()}"), json!("med")),
        (Q::Derived(108, Q::Primitive(102, 1).into()), json!("sums")),
        (dictionary("b a", Q::Vector(7, vec![1, 2])), json!({"b": 1, "a": 2})),
        (Q::Dictionary(list([]).into(), list([]).into()), json!({})),
        (table("table lookback", [symbols("t"), Q::Vector(7, vec![5])]), json!([{"table": "t", "lookback": 5}])),
    ];
    for (value, want) in cases {
        assert_eq!(argument("x", value).unwrap().to_string(), want.to_string());
    }
    assert_eq!(argument("applyHolidayCalendar", symbol("")), Ok(json!("")));
}

#[test]
fn every_opcode_that_has_a_function_names_it() {
    let unary = "2 neg 3 first 7 null 12 enlist 13 count 14 floor 15 not 17 distinct 23 avg 24 last 25 sum 26 prd 27 min \
        28 max 31 abs 32 sqrt 33 log 34 exp 41 enlist 42 var 43 dev";
    let binary = "1 + 2 - 3 * 4 % 5 and 6 or 7 ^ 8 = 9 < 10 > 11 $ 15 ~ 17 ? 23 in 24 within 25 like 29 wsum 30 wavg \
        31 div 32 xexp 35 cov 36 cor";
    for (ty, pairs) in [(101, unary), (102, binary)] {
        for pair in pairs.split(' ').collect::<Vec<_>>().chunks(2) {
            assert_eq!(argument("x", Q::Primitive(ty, pair[0].parse().unwrap())), Ok(pair[1].into()));
        }
    }
}

#[test]
fn in_a_tree_a_constant_is_never_taken_for_a_column() {
    let call = |opcode, right| list([Q::Primitive(102, opcode), symbol("x"), right]);
    let cases = [
        (symbols("avg price"), json!(["avg", "price"])),
        (call(8, symbols("A")), json!(["=", "x", ["A"]])),
        (call(10, Q::Atom(17, 570)), json!([">", "x", ["09:30"]])),
        (call(24, Q::Vector(14, vec![0, 1])), json!(["within", "x", [["2000.01.01", "2000.01.02"]]])),
        (call(9, float(f64::INFINITY)), json!(["<", "x", ["%", 1.0, 0]])),
    ];
    for (tree, want) in cases {
        assert_eq!(argument("agg", dictionary("a", list([tree.clone()]))), Ok(json!({"a": want})));
        assert_eq!(argument("agg", list([tree])), Ok(json!([want])));
    }
}

#[test]
fn a_refusal_names_the_argument() {
    let wide = Q::Table(vec!["k".repeat(100_000)], vec![Q::Vector(1, vec![0; 10_000])]);
    let cases = [
        (Q::Lambda("{exit 0}"), "x: a q lambda"),
        (dictionary("a a", symbols("b c")), "x: the key \"a\" is repeated"),
        (dictionary("a b", symbols("c")), "x: a dictionary has 2 keys and 1 values"),
        (Q::Dictionary(Q::Vector(7, vec![1]).into(), symbols("a").into()), "x: a dictionary's keys must be symbols"),
        (Q::Vector(10, vec![0xff]), "x: \"\u{fffd}\" is not UTF-8"),
        (Q::Vector(1, vec![0; 1 << 20]), "x: a request may hold at most 1048576 values"),
        (wide, "x: a request may hold at most 1048576 values"),
    ];
    for (value, want) in cases {
        let error = argument("x", value).unwrap_err().to_string();
        assert!(error.starts_with(want), "{error}");
    }
}

#[test]
fn text_is_a_name_and_a_literal() {
    let call = |text: &str| {
        read(&chars(text).message(false), |object| {
            let mut call = Call::read(object)?;
            Ok(json!([call.name, call.request()?]))
        })
    };
    let cases = [
        ("", json!(["", {}])),
        (".kxi.getMeta[]", json!([".kxi.getMeta", {}])),
        ("f[`a`b!1 2];", json!(["f", {"a": 1, "b": 2}])),
        (
            "getdata`starttime`endtime`timebar!((.z.d-1)+09:30;2021.01.20;(`time;6;`hour))",
            json!(["getdata", {"starttime": "(.z.d-1)+09:30", "endtime": "2021.01.20", "timebar": ["time", 6, "hour"]}]),
        ),
        ("f (`a`endtime)!(1;00:00+2020.12.17D10)", json!(["f", {"a": 1, "endtime": "00:00+2020.12.17D10"}])),
    ];
    for (text, want) in cases {
        assert_eq!(call(text), Ok(want), "{text}");
    }
    for text in ["1+1", "\\l x.q", "{x}[1]", "f`a`endtime!(1+2;3)", "f querydict", "system\"ls\";1"] {
        assert!(call(text).is_err(), "{text}");
    }
}
