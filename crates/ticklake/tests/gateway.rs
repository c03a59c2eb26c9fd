//! What a gateway moves and holds. That its answers are right is checked by the cases and the models.

#[expect(dead_code, reason = "these tests arrange their own back ends")]
#[path = "support/spread.rs"]
mod spread;
#[path = "support/mod.rs"]
mod support;

use serde_json::{Value as Json, json};
use spread::Backend;
use support::Row;
use tempfile::TempDir;
use ticklake::{Database, Field, Limits, Table, Type};
use ticklake_core::Value;
use ticklake_core::time::DAY;

/// Two days of ticks, in one database and on two servers.
struct Market {
    whole: Database,
    gateway: Database,
    backends: [Backend; 2],
    _folder: TempDir,
}

impl Market {
    fn new(ticks_a_day: i64, memory: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fields = [("time", Type::Timestamp), ("sym", Type::Symbol), ("price", Type::Float), ("size", Type::Long)];
        let schema = fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect();
        let table = Table { name: "trade".into(), schema, time: Some("time".into()), id: Some("sym".into()) };
        let whole = support::open(&folder.path().join("whole"), 2);
        let backends = [0, 1].map(|date| {
            let tick = |row: i64| {
                let time = Value::Int(Type::Timestamp, date * DAY + DAY / ticks_a_day * row);
                vec![time, ["A", "B", "C"][row as usize % 3].into(), ((row * 7 % 101) as f64).into(), row.into()]
            };
            let (site, rows) = (support::open(&folder.path().join(date.to_string()), 2), (0..ticks_a_day).map(tick));
            let rows: Vec<Row> = rows.collect();
            [&whole, &site].into_iter().for_each(|database| support::ingest(database, &table, &rows));
            Backend::serve(&site)
        });
        let settings = backends[0].section("hdb", "") + &backends[1].section("rdb", "");
        std::fs::write(folder.path().join("ticklake.toml"), settings).unwrap();
        let gateway = Database::open_with(folder.path(), Limits { threads: 2, memory }).unwrap();
        Self { whole, gateway, backends, _folder: folder }
    }

    /// Checks the answer to a request about both days, and returns how many bytes the servers sent for it.
    fn bytes_for(&self, api: &str, mut request: Json) -> usize {
        (request["table"], request["startTS"], request["endTS"]) =
            ("trade".into(), "1970-01-01".into(), "1970-01-03".into());
        let sent = || self.backends.iter().map(Backend::bytes_sent).sum::<usize>();
        self.gateway.tables().unwrap();
        let before = sent();
        let [got, want] = [&self.gateway, &self.whole].map(|database| support::ask(database, api, &request).unwrap().1);
        assert_eq!(support::difference(&got, &want), None, "{request}");
        sent() - before
    }
}

#[test]
fn buckets_and_limits_move_no_more_for_more_ticks() {
    let markets = [2400, 24_000].map(|ticks| Market::new(ticks, 1 << 30));
    let requests = [
        ("getStats", json!({"granularityUnit": "hour", "analytics": ["lastPrice", "medPrice"]})),
        ("getStats", json!({"granularityUnit": "hour", "granularity": 5, "analytics": ["lastPrice", "avgPrice"]})),
        ("getStats", json!({"granularityUnit": "hour", "movingWindowSize": 3, "fill": "zero", "analytics": "sumSize"})),
        ("getStats", json!({"groupBy": [], "agg": {"spread": "dev price", "opening": "first sym"}})),
        ("aggregate", json!({"bucketInterval": 3600, "agg": {"middle": "med price"}})),
        ("getTicks", json!({"sortCols": ["price", "desc"], "limit": 100})),
        ("getTicks", json!({"limit": -100})),
    ];
    for (api, request) in requests {
        let [few, many] = markets.each_ref().map(|market| market.bytes_for(api, request.clone()));
        assert!(many <= few + few / 20 && many < 10_000, "{request} moved {few} bytes, and then {many}");
    }
}

#[test]
fn only_the_needed_ticks_and_columns_move() {
    let market = Market::new(3000, 1 << 30);
    let request = json!({"idList": "A", "filter": [["<", "size", 1500]], "analytics": "medPrice"});
    let (ticks, bytes_of_time_id_and_price) = (2 * 500, 8 + 4 + 8);
    assert!(market.bytes_for("getStats", request) < ticks * bytes_of_time_id_and_price + 1000);
}

#[test]
fn ticks_that_do_not_fit_in_memory_go_to_disk() {
    const MEMORY: usize = 6 << 20;
    let market = Market::new(120_000, MEMORY);
    let request = json!({"bucketInterval": 500, "bucketUnits": "ticks", "agg": {"value": "med price*size"}});
    assert!(market.bytes_for("aggregate", request) > MEMORY);
}
