//! Random tables, and the arguments that select series from them.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde_json::{Value as Json, json};
use ticklake::{Database, Field, Table, Type};
use ticklake_core::Value;
use ticklake_core::time::{DAY, HOUR, MILLISECOND, MINUTE};

use crate::aggregates::{known, timestamp};
use crate::draw::{PLACES, pick, rarely, some};
use crate::support::{self, Row};

/// Each table's name, time column and id column.
pub(super) const TABLES: [[&str; 3]; 3] = [["trade", "ts", "sym"], ["quote", "at", "ticker"], ["news", "ts", "sym"]];
/// The other columns, which every table has.
pub(super) const FIELDS: [&str; 4] = ["venue", "lot", "price", "size"];
const TYPES: [Type; 6] = [Type::Timestamp, Type::Symbol, Type::Symbol, Type::Long, Type::Float, Type::Long];
/// In order. No table has the last.
const IDS: [&str; 5] = ["A", "B", "C", "a", "none"];

type Filter = (&'static str, fn(&Tick) -> bool);
/// From the one that passes most to the one that passes least.
const FILTERS: [Filter; 4] = [
    (r#"[[">", "size", 2]]"#, |tick| tick.size > Some(2)),
    (r#"[["=", "venue", "X"]]"#, |tick| tick.venue == "X"),
    (r#"[["=", "size", 9], ["=", "venue", "X"]]"#, |tick| tick.size == Some(9) && tick.venue == "X"),
    (r#"[["=", "size", 9], ["=", "price", 1]]"#, |tick| tick.size == Some(9) && tick.price == Some(1.0)),
];

#[derive(Clone)]
pub(super) struct Tick {
    pub(super) time: i64,
    pub(super) id: &'static str,
    pub(super) venue: &'static str,
    pub(super) lot: Option<i64>,
    pub(super) price: Option<f64>,
    pub(super) size: Option<i64>,
}

impl Tick {
    pub(super) fn get(&self, column: &str) -> Value {
        match column {
            "ts" | "at" => timestamp(Some(self.time)),
            "venue" if self.venue.is_empty() => Value::Null,
            "venue" => self.venue.into(),
            "lot" => self.lot.map_or(Value::Null, Value::from),
            "price" => known(self.price),
            "size" => self.size.map_or(Value::Null, Value::from),
            _ => self.id.into(),
        }
    }
}

/// Some columns of a tick, or nulls.
pub(super) fn cells(tick: Option<&Tick>, columns: &[&str]) -> Row {
    columns.iter().map(|column| tick.map_or(Value::Null, |tick| tick.get(column))).collect()
}

pub(super) fn stamped(time: i64, id: &str, rest: impl IntoIterator<Item = Value>) -> Row {
    [timestamp(Some(time)), id.into()].into_iter().chain(rest).collect()
}

/// One of the [`TABLES`].
fn table([name, time, id]: [&str; 3]) -> Table {
    let schema = [time, id].into_iter().chain(FIELDS).zip(TYPES).map(|(name, ty)| Field::new(name, ty)).collect();
    Table { name: name.into(), schema, time: Some(time.into()), id: Some(id.into()) }
}

fn rows(table: &Table, ticks: &[Tick]) -> Vec<Row> {
    ticks.iter().map(|tick| table.schema.names().map(|column| tick.get(column)).collect()).collect()
}

#[derive(Clone)]
pub(super) struct Market {
    /// Each table's ticks by time, and then arrival.
    tables: Vec<Vec<Tick>>,
    centre: i64,
    zone: &'static str,
    /// Most ticks lie on a multiple of this, so that they tie and meet the edges of windows.
    pub(super) step: i64,
    /// The steps on each side of the centre.
    steps: i64,
}

impl Market {
    /// Draws tables, the first of `size` ticks, and loads each in up to four pieces that may overlap in time.
    pub(super) fn new(rng: &mut Rng, size: usize, database: &Database) -> Self {
        let (centre, zone) = pick(rng, &PLACES);
        let (step, steps) = match size as i64 {
            ..1000 => (pick(rng, &[250 * MILLISECOND, MINUTE, 6 * HOUR, 3 * DAY]), pick(rng, &[6, 40])),
            size => (4 * DAY / size / MILLISECOND * MILLISECOND, size / 2),
        };
        let centre = centre.parse::<Timestamp>().unwrap().as_nanosecond() as i64;
        let mut market = Self { tables: Vec::new(), centre, zone, step, steps };
        for (table, size) in TABLES.map(table).into_iter().zip([size, size.min(15_000), size.min(100)]) {
            let nulls_in_ten = pick(rng, &[0, 1, 6]);
            let mut ticks: Vec<Tick> = (0..size).map(|_| market.tick(rng, nulls_in_ten)).collect();
            if rng.bool() {
                ticks.sort_by_key(|tick| tick.time);
            }
            for piece in ticks.chunks(size.div_ceil(rng.usize(1..=4))) {
                support::ingest(database, &table, &rows(&table, piece));
            }
            ticks.sort_by_key(|tick| tick.time);
            market.tables.push(ticks);
        }
        market
    }

    pub(super) fn trades(&self) -> (Table, Vec<Row>) {
        (table(TABLES[0]), rows(&table(TABLES[0]), &self.tables[0]))
    }

    /// The market in which just these of the trades have arrived, in this order.
    pub(super) fn with_trades(&self, arrived: &[usize]) -> Self {
        let mut market = self.clone();
        market.tables[0] = arrived.iter().map(|tick| self.tables[0][*tick].clone()).collect();
        market.tables[0].sort_by_key(|tick| tick.time);
        market
    }

    pub(super) fn is_large(&self) -> bool {
        self.steps > 100
    }

    fn tick(&self, rng: &mut Rng, nulls_in_ten: u8) -> Tick {
        let [venue, lot, price, size] = [(); 4].map(|()| rng.u8(..10) >= nulls_in_ten);
        Tick {
            time: self.time(rng),
            id: rarely(rng, if self.is_large() { 12 } else { 3 }, |rng| pick(rng, &IDS[..4])).unwrap_or("B"),
            venue: if venue { pick(rng, &["X", "Y", "Z"]) } else { "" },
            lot: lot.then(|| rng.i64(-1..1)),
            price: price.then(|| f64::from(rng.u8(..12)) / 4.0),
            size: size.then(|| rng.i64(0..10)),
        }
    }

    /// A time on a step, a nanosecond off it, or between two. Just before the centre is a gap, and just after it a rush.
    fn time(&self, rng: &mut Rng) -> i64 {
        let step = match rng.i64(-self.steps..self.steps) {
            step if (-self.steps / 4..-1).contains(&step) || rng.u8(..3) == 0 => rng.i64(0..self.steps / 2),
            step => step,
        };
        let between = rng.i64(0..self.step);
        self.centre + step * self.step + pick(rng, &[0, 0, 0, 0, -1, 1, between])
    }

    /// A number of steps or ticks: from a few to a good part of the table.
    pub(super) fn length(&self, rng: &mut Rng) -> i64 {
        let most = pick(rng, &[4, self.steps.isqrt(), self.steps / 2]);
        rng.i64(1..=most)
    }

    /// The arguments that all three APIs share.
    pub(super) fn request(&self, rng: &mut Rng) -> Request<'_> {
        let margin = if self.is_large() { self.steps * self.step } else { 0 };
        let times = [(); 5].map(|()| self.time(rng));
        let start = times.into_iter().min().unwrap() - pick(rng, &[margin / 2, margin]);
        let end = times.into_iter().max().unwrap() + pick(rng, &[1, self.step]) + margin / 2;
        let zone = pick(rng, &[self.zone, self.zone, "UTC"]);
        let listed = rarely(rng, 4, |rng| [some(rng, &IDS, 0..=3), vec!["B"]].concat());
        let group_by = pick(rng, &[&[][..], &[], &["sym"], &["venue"], &["lot", "sym"], &["venue", "lot"]]);
        let [start_text, end_text] = [start, end].map(|time| instant(time).to_string());
        Request {
            market: self,
            json: json!({"table": "trade", "startTS": start_text, "endTS": end_text, "inputTZ": zone,
                "idList": listed, "groupBy": group_by}),
            start,
            end,
            zone: TimeZone::get(zone).unwrap(),
            listed,
            keys: group_by.iter().copied().filter(|key| *key != "sym").collect(),
        }
    }
}

fn instant(time: i64) -> Timestamp {
    Timestamp::from_nanosecond(time.into()).unwrap()
}

pub(super) fn seconds(nanoseconds: i64) -> Json {
    json!(nanoseconds as f64 / 1e9)
}

pub(super) struct Request<'a> {
    market: &'a Market,
    pub(super) json: Json,
    pub(super) start: i64,
    pub(super) end: i64,
    zone: TimeZone,
    listed: Option<Vec<&'static str>>,
    pub(super) keys: Vec<&'static str>,
}

/// The venue and the lot, each null unless it is in `groupBy`.
pub(super) type Key = (&'static str, Option<i64>);

/// The ticks of a series that have one key.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub(super) ticks: Vec<&'a Tick>,
    /// Their places in the series.
    pub(super) places: Vec<usize>,
}

impl Group<'_> {
    /// How many of the ticks are earlier than a time.
    pub(super) fn before(&self, time: i64) -> usize {
        self.ticks.partition_point(|tick| tick.time < time)
    }

    /// How many are earlier than a place in the series.
    pub(super) fn before_place(&self, place: usize) -> usize {
        self.places.partition_point(|own| *own < place)
    }
}

impl<'a> Request<'a> {
    /// Sets an argument to one of some values. If that is the first, which is the default, it may be left out.
    pub(super) fn choose<T: Copy + PartialEq + Into<Json>>(&mut self, rng: &mut Rng, name: &str, values: &[T]) -> T {
        let value = pick(rng, values);
        if value != values[0] || rng.bool() {
            self.json[name] = value.into();
        }
        value
    }

    /// A filter, and each id's ticks in a table that pass it.
    pub(super) fn series(
        &self,
        rng: &mut Rng,
        table: usize,
        lookback: i64,
    ) -> (Json, BTreeMap<&'static str, Vec<&'a Tick>>) {
        // A series is cut by its stored ticks, so a large table is mostly thinned to keep the model quick.
        let filter = match self.market.tables[table].len() {
            100_000.. => (rng.u8(..16) > 0).then(|| pick(rng, &FILTERS[2..])),
            _ => rarely(rng, 3, |rng| pick(rng, &FILTERS)),
        };
        let (filter, passes) = filter.unwrap_or(("null", |_| true));
        let mut series: BTreeMap<_, _> = self.listed.iter().flatten().map(|id| (*id, Vec::new())).collect();
        for tick in &self.market.tables[table] {
            let is_listed = self.listed.is_none() || series.contains_key(tick.id);
            if is_listed && (self.start - lookback..self.end).contains(&tick.time) && passes(tick) {
                series.entry(tick.id).or_default().push(tick);
            }
        }
        (serde_json::from_str(filter).unwrap(), series)
    }

    pub(super) fn key(&self, tick: &Tick) -> Key {
        let has_venue = self.keys.first() == Some(&"venue");
        (if has_venue { tick.venue } else { "" }, tick.lot.filter(|_| self.keys.last() == Some(&"lot")))
    }

    /// With no `groupBy` a series is one group, even if it has no ticks.
    pub(super) fn groups(&self, series: &[&'a Tick]) -> BTreeMap<Key, Rc<Group<'a>>> {
        let mut groups: BTreeMap<Key, Group> = self.keys.is_empty().then(Default::default).into_iter().collect();
        for (place, tick) in series.iter().enumerate() {
            let group = groups.entry(self.key(tick)).or_default();
            group.ticks.push(tick);
            group.places.push(place);
        }
        groups.into_iter().map(|(key, group)| (key, Rc::new(group))).collect()
    }

    /// The columns that `allFields` copies, if it does.
    pub(super) fn copied(&self, all_fields: bool) -> Vec<&'static str> {
        FIELDS.into_iter().filter(|field| all_fields && !self.keys.contains(field)).collect()
    }

    /// The instant when the clock reads a span later than it does at `time`.
    pub(super) fn on_calendar(&self, time: i64, span: Span) -> i64 {
        let wall = self.zone.to_datetime(instant(time)).checked_add(span).unwrap();
        self.zone.to_ambiguous_timestamp(wall).compatible().unwrap().as_nanosecond() as i64
    }
}

/// The names of a result's columns.
pub(super) fn named(rest: &[&[&str]]) -> Vec<String> {
    ["ts", "sym"].into_iter().chain(rest.concat()).map(str::to_owned).collect()
}
