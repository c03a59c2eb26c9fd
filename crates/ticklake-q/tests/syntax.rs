//! q text and parse trees, against expressions written out in full.

use serde_json::json;
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND};
use ticklake_core::{Expr, NULL, Type, Value};
use ticklake_q::{MAX_LENGTH, from_tree, parse, parse_columns, parse_conditions};

/// 2021-01-20, in days.
const TODAY: i64 = 18_647;
const NOW: i64 = TODAY * DAY + HOUR;

/// An expression with every call in brackets, so that its grouping shows.
fn outline(expr: &Expr) -> String {
    let children = expr.children().iter().map(outline).collect::<Vec<_>>().join(";");
    match expr {
        Expr::Call(function, _) => format!("{}[{children}]", function.name()),
        Expr::List(_) => format!("({children})"),
        leaf => leaf.to_string(),
    }
}

fn refusal(text: &str) -> String {
    parse(text, NOW).unwrap_err().to_string()
}

#[test]
fn literals() {
    let cases: [(&[&str], Value); 28] = [
        (&["1b"], true.into()),
        (&["5", "5j", "5i", "5h", " 5 ", "(5)"], 5.into()),
        (&["-9007199254740993"], (-9_007_199_254_740_993).into()),
        (&["0N"], Value::Int(Type::Long, NULL)),
        (&["0W"], i64::MAX.into()),
        (&[".5", "0.5", "5e-1", "0.05e+1", ".5f"], 0.5.into()),
        (&["-5f", "-5.", "-5.0"], (-5.0).into()),
        (&["2021.01"], 2021.01.into()),
        (&["0n"], f64::NAN.into()),
        (&["-0w"], f64::NEG_INFINITY.into()),
        (&["`a_1.b:c/d"], "a_1.b:c/d".into()),
        (&["\"BRK-B\"", "`$\"BRK-B\"", "`$ \"BRK-B\""], "BRK-B".into()),
        (&[r#""\"é\\""#], "\"é\\".into()),
        (&["`", "\"\""], "".into()),
        (&["2021.01.20", ".z.d"], Value::Int(Type::Date, TODAY)),
        (&["0Nd"], Value::Int(Type::Date, NULL)),
        (&["2021.01m"], Value::Int(Type::Month, 51 * 12)),
        (&["2021.01.20D1", "2021.01.20D01:00:00.000000000", ".z.p"], Value::Int(Type::Timestamp, NOW)),
        (&["0Np"], Value::Int(Type::Timestamp, NULL)),
        (&["0Wp", "0wp"], Value::Int(Type::Timestamp, i64::MAX)),
        (&["-0Wp"], Value::Int(Type::Timestamp, -i64::MAX)),
        (&["0D00:05"], Value::Int(Type::Timespan, 5 * MINUTE)),
        (&["-1D"], Value::Int(Type::Timespan, -DAY)),
        (&["00:00:01.000001"], Value::Int(Type::Timespan, SECOND + 1000)),
        (&["0Nn"], Value::Int(Type::Timespan, NULL)),
        (&["09:30"], Value::Int(Type::Minute, 570)),
        (&["09:30:00"], Value::Int(Type::Second, 34_200)),
        (&["09:30:00.123"], Value::Int(Type::Time, 34_200_123)),
    ];
    for (texts, value) in cases {
        for text in texts {
            assert_eq!(parse(text, NOW), Ok(Expr::Literal(value.clone())), "{text}");
        }
    }
}

#[test]
fn a_function_takes_everything_on_its_right() {
    let cases = [
        ("0.5*bid+ask", "*[0.5;+[bid;ask]]"),
        ("a-b-c", "-[a;-[b;c]]"),
        ("max a-min b", "max[-[a;min[b]]]"),
        ("(max a)-min b", "-[max[a];min[b]]"),
        ("max maxs[bid]-bid", "max[-[maxs[bid];bid]]"),
        ("a-1", "-[a;1]"),
        ("a - 1", "-[a;1]"),
        ("f1-1", "-[f1;1]"),
        ("abs[a]-1", "-[abs[a];1]"),
        ("2-1", "-[2;1]"),
        ("a*-1", "*[a;-1]"),
        ("abs-1", "abs[-1]"),
        ("a in 1 -2", "in[a;(1;-2)]"),
        ("size wavg price", "wavg[size;price]"),
        ("wavg[size;price]", "wavg[size;price]"),
        ("count[]", "count[]"),
        ("?[a<=2;`hi;`lo]", "?[<=[a;2];`hi;`lo]"),
        ("1+?[a~b;1;0]", "+[1;?[=[a;b];1;0]]"),
        ("not sym in`A`B`", "not[in[sym;(`A;`B;`)]]"),
        ("sym in enlist `A", "in[sym;(`A)]"),
        ("sym in `$(\"A\";\"B\")", "in[sym;(`A;`B)]"),
        ("sym in ()", "in[sym;()]"),
        ("a within (b-1;max c)", "within[a;(-[b;1];max[c])]"),
        ("`long$a%2", "long[%[a;2]]"),
        ("5 xbar time.minute", "xbar[5;time.minute]"),
        ("bid=(max;bid) fby sym", "=[bid;fby[max[bid];sym]]"),
        ("(last;i) fby ([]sym;date)", "fby[last[i];sym;date]"),
        ("a and b&c or d", "&[a;&[b;|[c;d]]]"),
        ("a|b|c|d", "|[|[a;b];|[c;d]]"),
        ("a&not b&c", "&[a;not[&[b;c]]]"),
        ("value+system", "+[value;system]"),
    ];
    for (text, want) in cases {
        assert_eq!(outline(&parse(text, NOW).unwrap()), want, "{text}");
    }
}

#[test]
fn a_refusal_points_at_its_cause() {
    let cases = [
        ("", 1, "expected a value, but the text ends"),
        ("(bid>1", 7, "expected \")\", but the text ends"),
        ("bid>1)", 6, "expected the end, not \")\""),
        ("{x+1} bid", 1, "\"{\" is refused: lambdas are not supported"),
        ("count each sym", 7, "\"each\" is refused: iterators are not supported"),
        ("a/b", 2, "\"/\" is refused: iterators are not supported; to divide, write %"),
        ("1+a:2", 4, "\":\" is refused: assignments are not supported"),
        ("a,b", 2, "\",\" is refused: joins are not supported"),
        ("system \"ls\"", 1, "\"system\" is refused: system calls are not supported"),
        ("\\l x", 1, "\"\\\" is refused: system calls are not supported"),
        (".z.P", 1, "\".z.P\" is refused: of the system's names only .z.p and .z.d are supported"),
        ("é+agv price", 3, "\"agv\" is not a function; did you mean \"avg\"?"),
        ("mean(price)", 1, "\"mean\" is not a function; write avg"),
        ("size wvag price", 6, "\"wvag\" is not a function; did you mean \"wavg\"?"),
        ("a!=b", 2, "\"!=\" is not a function; write <>"),
        ("-a", 1, "- needs a value on its left; to negate, write neg"),
        ("a -1", 3, "this - is a sign; to subtract, put a space on both sides or neither"),
        ("1 (2)", 3, "expected a function of two values, not \"(\""),
        ("(max;bid)+1", 10, "expected fby, not \"+\""),
        ("`lung$a", 6, "there is no cast to \"lung\", as there is to long or date"),
        ("a in 1 2021.02.30", 8, "\"2021.02.30\" is not a number, date or time that q can hold"),
        ("9223372036854775808", 1, "\"9223372036854775808\" is not a number, date or time that q can hold"),
        ("a=\"b", 3, "this text has no closing quote"),
    ];
    for (text, place, cause) in cases {
        assert_eq!(refusal(text), format!("at character {place} of '{text}': {cause}"));
    }
}

#[test]
fn large_text_is_read_or_refused_without_overflowing_the_stack() {
    let nested = |open: &str, close: &str, times| format!("{}a{}", open.repeat(times), close.repeat(times));
    for (open, close) in [("(", ")"), ("abs ", ""), ("abs[", "]"), ("1+", ""), ("(", "+1)"), ("a&a|", "")] {
        assert!(parse(&nested(open, close, 45), NOW).is_ok(), "{open}");
        assert!(refusal(&nested(open, close, 50_000)).ends_with("at most 100 levels deep"), "{open}");
    }
    assert_eq!(parse(&nested("(a=1) or ", "", 50_000), NOW).unwrap().columns().len(), 50_001);
    assert!(refusal(&nested("(", " within 0 1)", 40)).ends_with("at most 1048576 terms"));
    assert!(refusal(&"1".repeat(MAX_LENGTH + 1)).contains("at most 1048576 bytes"));
    let deep = (0..200).fold(json!("a"), |tree, _| json!(["abs", tree]));
    assert!(from_tree(&deep).unwrap_err().to_string().ends_with("at most 100 levels deep"));
}

#[test]
fn random_text_never_panics() {
    let pieces: Vec<&str> =
        "( ) [ ] ; , : ` $ \" \\ - . 1 e 0N D é a max fby enlist in ? & ([]".split(' ').chain([" "]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let texts =
        (0..50_000).map(|_| (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>());
    assert!(texts.filter(|text| parse_columns(text, NOW).is_ok()).count() > 1000);
}

#[test]
fn phrases_get_the_names_that_q_gives() {
    let cases = [
        ("max ask,size wavg price,bid+ask,2*size", "ask price bid x"),
        ("count i,i,1,time.minute,`date$time", "x x1 x2 minute time"),
        ("ask1:bid, max ask, min ask, avg ask", "ask1 ask ask2 ask3"),
        ("open:09:30,mid:0.5*bid+ask", "open mid"),
    ];
    for (text, want) in cases {
        let names: Vec<String> = parse_columns(text, NOW).unwrap().into_iter().map(|column| column.name).collect();
        assert_eq!(names.join(" "), want);
    }
    let refusal = |text| parse_columns(text, NOW).unwrap_err().to_string();
    assert_eq!(refusal("max ask,ask:bid"), "the name \"ask\" is used twice");
    assert!(refusal("max:max ask").ends_with("\"max\" is a function, so it cannot name a column"));
}

#[test]
fn conditions_are_split_at_commas_and_take_no_names() {
    let conditions = parse_conditions("a>1, sym like \"A,*\"", NOW).unwrap();
    assert_eq!(conditions.iter().map(outline).collect::<Vec<_>>(), [">[a;1]", "like[sym;\"A,*\"]"]);
    assert!(parse_conditions("a:1", NOW).unwrap_err().to_string().contains("assignments"));
}

#[test]
fn trees() {
    let cases = [
        (json!(["?", [">", "a", 5], 5.0, null]), "?[>[a;5];5.0;0N]"),
        (json!(["count"]), "count[]"),
        (json!(["=", "sym", ["enlist", "count"]]), "=[sym;`count]"),
        (json!(["=", "sym", ["AAPL"]]), "=[sym;`AAPL]"),
        (json!(["in", "sym", ["enlist", "A", "B"]]), "in[sym;(`A;`B)]"),
        (json!(["in", "sym", [["A", "B"]]]), "in[sym;(`A;`B)]"),
        (json!(["in", "a", [true, 2]]), "in[a;(1b;2)]"),
        (json!(["like", "sym", "A*"]), "like[sym;\"A*\"]"),
        (json!(["$", "long", "price"]), "long[price]"),
        (json!(["fby", ["max", "price"], "sym"]), "fby[max[price];sym]"),
    ];
    for (tree, want) in cases {
        assert_eq!(outline(&from_tree(&tree).unwrap()), want);
    }
    let refusal = |tree| from_tree(&tree).unwrap_err().to_string();
    assert_eq!(refusal(json!(["agv", "price"])), "\"agv\" is not a function; did you mean \"avg\"?");
    assert_eq!(refusal(json!(["avg", {"a": 1}])), "avg has no option \"a\"");
}
