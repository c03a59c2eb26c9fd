//! Random markets and requests.

use std::cmp::Ordering;

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};
use ticklake::{Database, Field, Schema, Table, Type};
use ticklake_core::Value;
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND};

use crate::aggregates::{AGGREGATES, Aggregate, timestamp};
use crate::naive::compare;
use crate::support::{self, Row, float, int};

pub(crate) const TIME: usize = 0;
pub(crate) const ID: usize = 1;
pub(crate) const VENUE: usize = 2;
pub(crate) const PRICE: usize = 3;
pub(crate) const VOLUME: usize = 4;
pub(crate) const SEEN: usize = 5;
const COLUMNS: [(&str, Type); 6] = [
    ("ts", Type::Timestamp),
    ("sym", Type::Symbol),
    ("tradedExchange", Type::Symbol),
    ("price", Type::Float),
    ("volume", Type::Long),
    ("seen", Type::Timestamp),
];
const IDS: [&str; 8] = ["B", "B", "B", "B", "B", "A", "AB", "a"];
const VENUES: [&str; 3] = ["X", "Y", "Z"];
/// Midnights near which a zone's clocks change, a month ends or time turns negative.
pub(crate) const PLACES: [(&str, &str); 6] = [
    ("2024-03-10T00:00Z", "America/New_York"),
    ("2024-11-03T00:00Z", "America/New_York"),
    ("2024-04-26T00:00Z", "Africa/Cairo"),
    ("2024-04-07T00:00Z", "Australia/Lord_Howe"),
    ("2024-03-01T00:00Z", "Asia/Kathmandu"),
    ("1970-01-01T00:00Z", "UTC"),
];
/// Steps between ticks, with the units of buckets that suit them.
const SCALES: [(i64, &[&str]); 4] = [
    (SECOND / 2, &["second", "minute"]),
    (MINUTE, &["minute", "hour", "day"]),
    (HOUR / 2, &["hour", "day", "week"]),
    (DAY / 3, &["day", "week", "month"]),
];

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Once in `times`, what `draw` gives.
pub(crate) fn rarely<T>(rng: &mut Rng, times: u32, draw: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u32(..times) == 0).then(|| draw(rng))
}

/// Some of the choices, in any order.
pub(crate) fn some<T: Clone>(rng: &mut Rng, choices: &[T], count: std::ops::RangeInclusive<usize>) -> Vec<T> {
    let mut choices = choices.to_vec();
    rng.shuffle(&mut choices);
    choices.truncate(rng.usize(count));
    choices
}

fn names(columns: &[usize]) -> Vec<String> {
    columns.iter().map(|column| COLUMNS[*column].0.to_owned()).collect()
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Text(text) => json!(text),
        Value::Int(Type::Timestamp, time) => json!(Timestamp::from_nanosecond((*time).into()).unwrap().to_string()),
        number => json!(float(number)),
    }
}

fn schema(columns: &[(&str, Type)]) -> Schema {
    columns.iter().map(|(name, ty)| Field::new(*name, *ty)).collect()
}

pub(crate) fn trade() -> Table {
    Table { name: "trade".into(), schema: schema(&COLUMNS), time: Some("ts".into()), id: Some("sym".into()) }
}

#[derive(Clone)]
pub(crate) struct Market {
    /// In order of arrival.
    pub(crate) ticks: Vec<Row>,
    /// Exchanges and dates.
    pub(crate) holidays: Vec<Row>,
    centre: i64,
    zone: &'static str,
    scale: (i64, &'static [&'static str]),
}

/// A request, as JSON and as the model reads it.
pub(crate) struct Request {
    pub(crate) json: Json,
    /// The names of the result's columns.
    pub(crate) columns: Vec<String>,
    pub(crate) time: usize,
    pub(crate) range: (i64, i64),
    pub(crate) zone: TimeZone,
    /// In minutes after midnight.
    pub(crate) slice: Option<(i64, i64)>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) fill: Option<&'static str>,
    /// The columns of `getTicks`, or the keys of `getStats`.
    pub(crate) listed: Vec<usize>,
    /// None for `getTicks`.
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) buckets: Option<Buckets>,
}

pub(crate) struct Buckets {
    pub(crate) unit: &'static str,
    pub(crate) size: i64,
    pub(crate) window: Option<i64>,
    /// The value of `applyHolidayCalendar`.
    pub(crate) calendar: Option<Json>,
}

pub(crate) type Condition = Box<dyn Fn(&Row) -> bool>;

impl Market {
    pub(crate) fn new(rng: &mut Rng, size: usize) -> Self {
        let (centre, zone) = pick(rng, &PLACES);
        let centre = centre.parse::<Timestamp>().unwrap().as_nanosecond() as i64;
        let mut market = Self { ticks: Vec::new(), holidays: Vec::new(), centre, zone, scale: pick(rng, &SCALES) };
        let nulls_in_ten = pick(rng, &[0, 1, 6]);
        for _ in 0..size {
            let mut tick = vec![
                timestamp(Some(market.time(rng))),
                pick(rng, &IDS).into(),
                pick(rng, &VENUES).into(),
                (f64::from(rng.u8(..60)) / 4.0).into(),
                rng.i64(0..20).into(),
                timestamp(Some(market.time(rng))),
            ];
            tick[VENUE..].iter_mut().filter(|_| rng.u8(..10) < nulls_in_ten).for_each(|value| *value = Value::Null);
            market.ticks.push(tick);
        }
        if rng.bool() {
            market.ticks.sort_by_key(|tick| int(&tick[TIME]));
        }
        for venue in VENUES.repeat(6) {
            market.holidays.push(vec![venue.into(), Value::Int(Type::Date, centre / DAY + rng.i64(-3..4))]);
        }
        market
    }

    /// A time on one of 200 steps, so that many are tied, or a nanosecond off it, or between them.
    fn time(&self, rng: &mut Rng) -> i64 {
        let between = rng.i64(0..self.scale.0);
        self.centre + rng.i64(-100..100) * self.scale.0 + pick(rng, &[0, 0, 0, -1, 1, between])
    }

    /// Loads the ticks in up to five pieces.
    pub(crate) fn load(&self, database: &Database, rng: &mut Rng) {
        for piece in self.ticks.chunks(self.ticks.len().div_ceil(rng.usize(1..=5))) {
            support::ingest(database, &trade(), piece);
        }
        self.load_holidays(database);
    }

    pub(crate) fn load_holidays(&self, database: &Database) {
        let schema = schema(&[("exchangeID", Type::Symbol), ("date", Type::Date)]);
        support::ingest(
            database,
            &Table { name: "ExchangeHolidayCal".into(), schema, time: None, id: None },
            &self.holidays,
        );
    }

    pub(crate) fn request(&self, rng: &mut Rng) -> Request {
        let times = [self.time(rng), self.time(rng), self.time(rng), self.time(rng)];
        let range =
            (times.into_iter().min().unwrap(), times.into_iter().max().unwrap() + pick(rng, &[1, self.scale.0]));
        let (time, zone) = (pick(rng, &[TIME, TIME, TIME, SEEN]), pick(rng, &[self.zone, self.zone, "UTC"]));
        let slice = rarely(rng, 4, |rng| (rng.i64(0..48) * 30, rng.i64(0..48) * 30)).filter(|(from, to)| from != to);
        let clock = |minutes: i64| format!("{:02}:{:02}", minutes / 60, minutes % 60);
        let ids = rarely(rng, 3, |rng| some(rng, &["A", "B", "a", "none"], 1..=3));
        let (filter, mut conditions): (Vec<_>, Vec<_>) =
            (0..pick(rng, &[0, 0, 1, 2])).map(|_| self.condition(rng)).unzip();
        let fill = rarely(rng, 2, |rng| pick(rng, &["null", "zero", "forward", "linear"]));
        let json = json!({
            "table": "trade", "timeCol": COLUMNS[time].0, "inputTZ": zone, "idList": ids, "filter": filter, "fill": fill,
            "startTS": to_json(&timestamp(Some(range.0))), "endTS": to_json(&timestamp(Some(range.1))),
            "temporality": slice.map(|_| "slice"), "slice": slice.map(|(from, to)| [clock(from), clock(to)]),
        });
        conditions
            .extend(ids.map(|ids| Box::new(move |row: &Row| ids.contains(&support::text(&row[ID]))) as Condition));
        let (zone, columns, listed, aggregates) = (TimeZone::get(zone).unwrap(), Vec::new(), Vec::new(), Vec::new());
        let mut request =
            Request { json, columns, time, range, zone, slice, conditions, fill, listed, aggregates, buckets: None };
        if rng.u8(..4) == 0 {
            request.listed = [vec![time, ID], some(rng, &[VENUE, PRICE, VOLUME, TIME + SEEN - time], 1..=4)].concat();
            request.columns = names(&request.listed);
            request.json["columns"] = json!(request.columns[2..]);
        } else {
            self.ask_for_stats(&mut request, rng);
        }
        request
    }

    fn ask_for_stats(&self, request: &mut Request, rng: &mut Rng) {
        request.listed = if rng.bool() { vec![ID] } else { some(rng, &[ID, VENUE, VOLUME], 0..=2) };
        request.aggregates = some(rng, AGGREGATES, 1..=4);
        request.json["groupBy"] = json!(names(&request.listed));
        request.json["agg"] = request.aggregates.iter().map(|(text, _)| (*text, *text)).collect();
        if rng.u8(..5) > 0 {
            let calendar = rarely(rng, 3, |rng| pick(rng, &[json!(true), json!(""), json!("X")]))
                .filter(|_| request.fill.is_some());
            let (unit, size, window) =
                (pick(rng, self.scale.1), pick(rng, &[1, 1, 2, 3, 7]), rarely(rng, 3, |rng| rng.i64(1..10)));
            request.json["granularityUnit"] = json!(unit);
            request.json["granularity"] = json!(size);
            request.json["movingWindowSize"] = json!(window);
            request.json["applyHolidayCalendar"] = json!(calendar);
            request.buckets = Some(Buckets { unit, size, window, calendar });
            request.columns = names(&[request.time]);
        }
        request.columns.extend(names(&request.listed));
        request.columns.extend(request.aggregates.iter().map(|(text, _)| text.to_string()));
    }

    /// A condition, as JSON and as a test.
    fn condition(&self, rng: &mut Rng) -> (Json, Condition) {
        let column = rng.usize(..COLUMNS.len());
        let name = COLUMNS[column].0;
        let [a, b] = [(); 2].map(|()| self.ticks[rng.usize(..self.ticks.len())][column].clone());
        let both = [to_json(&a), to_json(&b)];
        match rng.u8(..8) {
            0 => (json!(["in", name, both]), Box::new(move |row| row[column] == a || row[column] == b)),
            1 => {
                let test = move |row: &Row| compare(&row[column], &a).is_ge() && compare(&row[column], &b).is_le();
                (json!(["within", name, both]), Box::new(test))
            }
            2 => {
                let ((left, holds_left), (right, holds_right)) = (self.condition(rng), self.condition(rng));
                (json!(["or", left, ["not", right]]), Box::new(move |row| holds_left(row) || !holds_right(row)))
            }
            _ => {
                let operators = ["=", "<>", "<", "<=", ">", ">="];
                let tests = [
                    Ordering::is_eq,
                    Ordering::is_ne,
                    Ordering::is_lt,
                    Ordering::is_le,
                    Ordering::is_gt,
                    Ordering::is_ge,
                ];
                let which = rng.usize(..operators.len());
                (json!([operators[which], name, both[0]]), Box::new(move |row| tests[which](compare(&row[column], &a))))
            }
        }
    }
}

impl Request {
    pub(crate) fn api(&self) -> &'static str {
        if self.aggregates.is_empty() { "getTicks" } else { "getStats" }
    }

    /// Perhaps asks for a sort and a limit, and applies them to `rows`. Floats are not sorted, as rounding breaks their ties.
    pub(crate) fn arrange(&mut self, rows: &mut Vec<Row>, rng: &mut Rng) {
        let (column, descends) = (rng.usize(..self.columns.len()), rng.bool());
        if rng.u8(..3) == 0 && !rows.iter().any(|row| matches!(row[column], Value::Float(_))) {
            self.json["sortCols"] = json!([self.columns[column], if descends { "desc" } else { "asc" }]);
            rows.sort_by(
                |a, b| if descends { compare(&b[column], &a[column]) } else { compare(&a[column], &b[column]) },
            );
        }
        if let Some(limit) = rarely(rng, 4, |rng| rng.i64(-30..30)) {
            self.json["limit"] = json!(limit);
            let kept = rows.len().min(limit.unsigned_abs() as usize);
            *rows = if limit < 0 { rows[rows.len() - kept..].to_vec() } else { rows[..kept].to_vec() };
        }
    }
}
