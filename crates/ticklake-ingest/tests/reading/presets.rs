//! Presets, on made-up rows in each vendor's layout.

use crate::{Folder, assert_refused, gzip, options, read_files, read_with, rows, show, zip};

#[test]
fn a_vendors_file_needs_only_its_preset() {
    let text = |text: &str| text.as_bytes().to_vec();
    let taq = "Time|Symbol|Sale Condition|Trade Price|Participant Timestamp\n093000000000001|A| F I|65|092959000000000\nEND|20240102|1||\n";
    let histdata = [
        ("DAT_ASCII_EURUSD_T_202407.csv", "20240701 170000065,1.12,1.13,0\n"),
        ("DAT_ASCII_EURUSD_T_202407.txt", "Gap"),
    ];
    let databento =
        |prices| text(&format!("ts_recv,ts_event,price,bid_px_00,symbol\n1704205800000000001,{prices},ESH4\n"));
    let in_currency = "ts_recv=2024.01.02D14:30:00.000000001 ts_event=0Np price=5528.75 bid_px_00=0n symbol=`ESH4";
    let cases = [
        (
            "taq",
            "EQY_US_ALL_TRADE_20240102.gz",
            gzip(taq),
            "Time=2024.01.02D14:30:00.000000001 Symbol=`A Sale Condition=\" F I\" Trade Price=65.0 Participant Timestamp=2024.01.02D14:29:59",
        ),
        (
            "lobster",
            "ACME_2024-01-02_34200000_57600000_message_10.csv",
            text("34200.5,4,77,200,308700,-1\n"),
            "time=2024.01.02D14:30:00.500000000 sym=`ACME type=4 order=77 size=200 price=30.87 direction=-1",
        ),
        (
            "lean",
            "usa/tick/acme/20240102_trade.zip",
            zip(&[("x.csv", "34200000,1815200,5,P,2000,0\n")]),
            "time=2024.01.02D14:30:00 sym=`ACME price=181.52 size=5 ex=`P cond=`2000 suspicious=0b",
        ),
        (
            "lean",
            "renamed.zip",
            zip(&[("20240102_acme_Quote_Tick.csv", "34200000,0,0,1836300,100,Q,1,0\n")]),
            "time=2024.01.02D14:30:00 sym=`ACME bid=0n bsize=0N ask=183.63 asize=100 ex=`Q cond=`1 suspicious=0b",
        ),
        (
            "binance",
            "BTCUSDT-trades-2025-01-02.zip",
            zip(&[("x.csv", "7,90,2,180,1735776000000001,True,True\n")]),
            "id=7 price=90.0 qty=2.0 quote_qty=180.0 time=2025.01.02D00:00:00.000001000 sym=`BTCUSDT is_buyer_maker=1b is_best_match=1b",
        ),
        (
            "binance",
            "BTCUSDT-trades-2024-01.csv",
            text("id,price,qty,quote_qty,time,is_buyer_maker\n7,90,2,180,1704205800000,false\n"),
            "id=7 price=90.0 qty=2.0 quote_qty=180.0 time=2024.01.02D14:30:00 sym=`BTCUSDT is_buyer_maker=0b",
        ),
        (
            "binance",
            "BTCUSD_PERP-aggTrades-2024-01.csv",
            text("1,90,2,7,8,1704205800000,true\n"),
            "agg_trade_id=1 price=90.0 quantity=2.0 first_trade_id=7 last_trade_id=8 transact_time=2024.01.02D14:30:00 sym=\"BTCUSD_PERP\" is_buyer_maker=1b",
        ),
        ("kraken", "XBTEUR.csv", text("1704205800,90,1\n"), "time=2024.01.02D14:30:00 sym=`XBTEUR price=90.0 size=1.0"),
        (
            "tardis",
            "x.csv.gz",
            gzip("symbol,timestamp,local_timestamp,id,amount\nX,1704205800000000,1704205801000000,7,1\n"),
            "symbol=`X timestamp=2024.01.02D14:30:00 local_timestamp=2024.01.02D14:30:01 id=`7 amount=1.0",
        ),
        ("databento", "raw.csv", databento("18446744073709551615,5528750000000,9223372036854775807"), in_currency),
        ("databento", "pretty.csv", databento(",5528.750000000,"), in_currency),
        (
            "histdata",
            "HISTDATA_COM_ASCII_EURUSD_T202407.zip",
            zip(&histdata),
            "time=2024.07.01D22:00:00.065000000 sym=`EURUSD bid=1.12 ask=1.13 volume=0",
        ),
        (
            "onetick",
            "x.csv",
            text("#Symbol,Time,double SIZE,msectime DELETED_TIME,TICKER\r\nDB::A,2024/01/02 14:30:00.000,5,,A\r\n"),
            "Symbol=\"DB::A\" Time=2024.01.02D14:30:00 SIZE=5.0 DELETED_TIME=0Np TICKER=`A",
        ),
    ];
    for (preset, name, bytes, want) in cases {
        let batch = Folder::with([(name, bytes)]).read("", &format!("preset = '{preset}'"));
        assert_eq!(batch.map(|batch| rows(&batch)), Ok(vec![want.to_owned()]), "{name}");
    }
}

#[test]
fn options_give_what_a_name_does_not_and_override_the_preset() {
    let quote = "34200000,1815200,3,0,0,Q,1,0\n";
    assert_refused(read_with(quote, "preset = 'lean'"), "so give its date with --date");
    let batch =
        read_with(quote, "preset = 'lean'\ndate = '2024-01-02'\nid_value = 'A'\ntz = 'UTC'\nscales = { bid = 0.01 }")
            .unwrap();
    assert!(rows(&batch)[0].starts_with("time=2024.01.02D09:30:00 sym=`A bid=18152.0 "), "{:?}", rows(&batch));
}

#[test]
fn prices_that_turn_out_to_be_in_currency_are_not_scaled_in_silence() {
    let file = format!("ts_recv,price,symbol\n{}1704205800,5528.75,A\n", "1704205800,,A\n".repeat(20_000));
    assert_refused(read_with(file, "preset = 'databento'"), "line 20002, column \"price\": 5528.75 has a fraction");
}

#[test]
fn a_preset_may_be_the_users_own_file() {
    let with_preset = |preset: &str| {
        let folder = Folder::with([("broker.toml", preset)]);
        let given = ticklake_ingest::IngestOptions {
            preset: folder.0.path().join("broker.toml").to_str().map(Into::into),
            ..options("")
        };
        read_files(&[b"2024-01-02,A,1250\n"], None, &given)
    };
    assert_eq!(show(&with_preset("columns = ['time', 'sym', 'px']\nscales.px = 0.01").unwrap(), "px"), "float: 12.5");
    assert_refused(with_preset("colums = []"), "--preset: unknown field `colums`");
    assert_refused(with_preset("replace = true"), "cannot set replace");
    assert_refused(read_with("", "preset = 'tardiz'"), "did you mean \"tardis\"?");
}
