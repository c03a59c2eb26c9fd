use crate::{Home, Ran, TRADES, assert_mentions};

const LATE: &str = "time,sym,price,size\n2024-01-03T14:29:00,A,9,1\n2024-01-04T14:30:00,A,12,1\n";

fn with_bars() -> Home {
    let home = Home::with_trades(TRADES);
    let message = home.run(&["bars", "db", "trade"]).message();
    assert_eq!(message, "wrote 3 minute and 3 day bars of trade, 2024-01-02 to 2024-01-03\n");
    home
}

#[test]
fn tables_shows_the_dates_that_a_run_will_do() {
    let home = with_bars();
    let names = "bars of trade: fsi_bar_trade_minStats, fsi_bar_trade_dayStats";
    assert_mentions(&home.run(&["tables", "db"]).result(), &["2024-01-03  current  time", names]);
    assert_eq!(home.run(&["bars", "db", "trade"]).message(), "the bars of trade are current\n");

    home.write("late.csv", LATE);
    home.run(&["ingest", "db", "trade", "late.csv"]).message();
    assert_mentions(&home.run(&["tables", "db"]).result(), &["1 stale, 1 missing"]);
    let states = ["1  current\n2024-01-03", "2  stale\n2024-01-04", "1  missing\n", names];
    assert_mentions(&home.run(&["tables", "db", "trade"]).result(), &states);
    let lines = ["fsi_bar_trade_minStats: bars of trade, stored as 3 rows", "medPrice", "1  stale", "0  missing"];
    assert_mentions(&home.run(&["tables", "db", "fsi_bar_trade_minStats"]).result(), &lines);
    assert_mentions(&home.run(&["bars", "db", "trade"]).message(), &["3 minute", "2024-01-03 to 2024-01-04"]);
}

#[test]
fn a_fault_in_the_settings_stops_generation_and_not_the_listing() {
    let home = with_bars();
    for expression in ["max prise", "max (price"] {
        home.write("db/ticklake.toml", &format!("[bars.trade.analytics]\nhigh = \"{expression}\""));
        let place = "ticklake.toml, line 2: bars.trade.analytics.high";
        assert_mentions(&home.run(&["bars", "db", "trade"]).refusal(), &[place]);
        assert_mentions(&home.run(&["tables", "db", "fsi_bar_trade_dayStats"]).refusal(), &[place]);
        let Ran(listing) = home.run(&["tables", "db"]);
        assert!(listing.status.success());
        assert_mentions(&String::from_utf8_lossy(&listing.stdout), &["trade", "unknown"]);
        assert_mentions(&String::from_utf8_lossy(&listing.stderr), &["warning", place]);
    }
}

#[test]
fn refusals_name_their_cause() {
    let home = with_bars();
    let of_trade = ["fsi_bar_trade_dayStats", "day bars of \"trade\""];
    let cases: [(&[&str], &[&str]); 10] = [
        (&["ingest", "db", "fsi_bar_trade_dayStats", "trades.csv"], &of_trade),
        (&["delete", "db", "fsi_bar_trade_dayStats", "--all"], &of_trade),
        (&["delete", "db", "fsi_bar_trade_dayStats", "--date", "2024-01-02"], &of_trade),
        (&["bars", "db", "fsi_bar_trade_dayStats"], &of_trade),
        (&["tables", "db", "fsi_bar_trade_daystats"], &["did you mean \"fsi_bar_trade_dayStats\""]),
        (&["bars", "db", "trades"], &["did you mean \"trade\""]),
        (&["bars", "db", "trade", "--date", "2024-01-06"], &["date", "no rows on 2024-01-06"]),
        (&["bars", "db", "trade", "--date", "soon"], &["date", "soon"]),
        (&["bars", "db", "trade", "--only", "lastPrise"], &["only", "did you mean \"lastPrice\""]),
        (&["bars", "db", "trade", "--timeout", "0"], &["--timeout", "above 0"]),
    ];
    for (args, words) in cases {
        assert_mentions(&home.run(args).refusal(), words);
    }
}
