//! A database's life: two processes write, delete, flush, compact and move it at random, while threads query it.
//!
//! In each round both writers make one change at once, to different dates, so the outcome does not depend on who is first.
//! An answer given meanwhile must be the model's for the table before or after each change. Afterwards it must be that after both.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use ticklake::{AppendOptions, BarOptions, Database, Table, TierOptions};
use ticklake_core::time::{DAY, MINUTE, day_of, show_date};
use ticklake_core::{Batch, Value};

use crate::aggregates::timestamp;
use crate::draw::{self, ID, PRICE, TIME, VOLUME, pick};
use crate::support::{self, Row, int, text};
use crate::{naive, series};

/// Names the database of which this process is a writer.
const WRITER_OF: &str = "TICKLAKE_TEST_WRITER_OF";

/// Says how an answer differs from the model's, if it does.
pub(crate) type Judge<'a> = Box<dyn FnOnce(&[Row]) -> Option<String> + 'a>;

/// Ticks to draw on, and questions about any table that is made of them.
pub(crate) trait World: Sync {
    /// The table, and the ticks. Their time comes first.
    fn pool(&self) -> (Table, Vec<Row>);

    /// Passes on a question that depends only on `seed`, with its judge for a table of these ticks of the pool.
    fn question(&self, ticks: &[usize], seed: u64, ask: &mut dyn FnMut(&str, &Json, Judge));
}

#[derive(Debug, Serialize, Deserialize)]
enum Change {
    Append(Batch, Option<String>),
    Ingest(Batch),
    Replace(Batch),
    Delete(String),
    Flush,
    Compact,
    Bars,
    Tier(String),
    Backup,
}

impl Change {
    fn make(self, database: &Database) -> ticklake::Result<()> {
        let (table, quietly) = (database.table("trade")?.table, &|_, _| ());
        match self {
            Self::Append(batch, key) => {
                let options = AppendOptions { key, ..AppendOptions::default() };
                database.append("trade", support::to_arrow(&batch).into(), &options).map(drop)
            }
            Self::Ingest(batch) => support::write_batch(database, &table, &batch, false),
            Self::Replace(batch) => support::write_batch(database, &table, &batch, true),
            Self::Delete(date) => database.delete_dates("trade", &[date]).map(drop),
            Self::Flush => database.flush().map(drop),
            Self::Compact => database.compact(quietly).map(drop),
            Self::Bars => database.generate_bars("trade", &BarOptions::default(), quietly).map(drop),
            Self::Tier(to) => database.tier(&TierOptions { to: Some(to), ..TierOptions::default() }, quietly).map(drop),
            Self::Backup => database.back_up(database.path().with_file_name("backup"), quietly).map(drop),
        }
    }
}

/// Another process, which makes each change that it is sent.
struct Writer(Child, BufReader<ChildStdout>);

impl Writer {
    fn start(folder: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "lives::two_writers_and_concurrent_readers", "--nocapture"]).env(WRITER_OF, folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self(child, replies)
    }

    fn serve(folder: &Path) {
        let database = support::open(folder, 2);
        for line in std::io::stdin().lines() {
            println!("made: {:?}", serde_json::from_str::<Change>(&line.unwrap()).unwrap().make(&database));
        }
    }

    fn make(&mut self, change: &Change) -> Option<String> {
        writeln!(self.0.stdin.as_mut()?, "{}", json!(change)).ok()?;
        (&mut self.1).lines().find_map(|line| Some(line.ok()?.split_once("made: ")?.1.to_owned()))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

/// What a change does to the model: the dates that it empties, and the ticks that it then adds.
#[derive(Default)]
struct Effect(Vec<i64>, Vec<usize>);

struct Life<'a> {
    world: &'a dyn World,
    table: Table,
    pool: Vec<Row>,
    /// In order of arrival.
    ticks: Vec<usize>,
    keys: Vec<String>,
}

impl Life<'_> {
    fn date(&self, tick: usize) -> i64 {
        day_of(int(&self.pool[tick][0]).unwrap())
    }

    fn after(&self, ticks: &[usize], Effect(emptied, added): &Effect) -> Vec<usize> {
        ticks.iter().filter(|tick| !emptied.contains(&self.date(**tick))).chain(added).copied().collect()
    }

    /// A change to the dates of one parity. Only the first writer backs up, since two at once are refused.
    fn draw(&mut self, rng: &mut Rng, parity: i64, may_back_up: bool) -> (Change, Effect) {
        let is_own = |tick: &usize| self.date(*tick).rem_euclid(2) == parity;
        let new: Vec<usize> = (0..rng.usize(1..30)).map(|_| rng.usize(..self.pool.len())).filter(is_own).collect();
        let batch = support::batch(&self.table, &new.iter().map(|tick| self.pool[*tick].clone()).collect::<Vec<_>>());
        let stored = self.ticks.iter().copied().find(is_own).map(|tick| self.date(tick));
        let change = match (rng.u8(..24), stored) {
            (0..5, _) => return (Change::Append(batch, None), Effect(Vec::new(), new)),
            (5..10, _) => {
                let key = self.keys.push_mut(rng.u64(..).to_string()).clone();
                return (Change::Append(batch, Some(key)), Effect(Vec::new(), new));
            }
            (10..12, _) => return (Change::Ingest(batch), Effect(Vec::new(), new)),
            (12, _) => return (Change::Replace(batch), Effect(new.iter().map(|tick| self.date(*tick)).collect(), new)),
            (13, Some(date)) => return (Change::Delete(show_date(date)), Effect(vec![date], Vec::new())),
            // The newest key may be the other writer's of this round.
            (14..16, _) if self.keys.len() > 1 => {
                Change::Append(batch, Some(pick(rng, &self.keys[..self.keys.len() - 1])))
            }
            (16..18, _) => Change::Compact,
            (18..20, _) => Change::Bars,
            (20..22, _) => Change::Tier(pick(rng, &["cold", "cold", "hot"]).to_owned()),
            (22, _) if may_back_up => Change::Backup,
            _ => Change::Flush,
        };
        (change, Effect::default())
    }

    /// Checks that the answer to a question is right for one of some states.
    fn check(&self, database: &Database, states: &[Vec<usize>], seed: u64) {
        let (mut answer, mut faults) = (None, Vec::new());
        for ticks in states {
            self.world.question(ticks, seed, &mut |api, request, judge| {
                let asked = format!("{api} {request}");
                let ask = || support::ask(database, api, request).unwrap_or_else(|error| panic!("{asked}: {error}")).1;
                let (first, got) = answer.get_or_insert_with(|| (asked.clone(), ask()));
                assert_eq!(*first, asked);
                faults.push(judge(got).map(|fault| format!("{asked}\n{fault}")));
            });
            if faults.contains(&None) {
                return;
            }
        }
        panic!("{}", faults.pop().flatten().unwrap());
    }
}

/// Returns how many answers were given while a change was being made.
fn live(folder: &Path, world: &dyn World, rng: &mut Rng, rounds: i64) -> usize {
    let (table, pool) = world.pool();
    let mut life = Life { world, table, pool, ticks: Vec::new(), keys: Vec::new() };
    let (database, mut concurrent) = (support::open(folder, 2), 0);
    support::ingest(&database, &life.table, &[]);
    std::fs::write(folder.join("ticklake.toml"), "[bars.trade]\nonly = [\"firstPrice\", \"lastPrice\"]\n").unwrap();
    let mut writers = [Writer::start(folder), Writer::start(folder)];
    for round in 0..rounds {
        let drawn = [0, 1].map(|writer| life.draw(rng, (round + writer) % 2, writer == 0));
        let [first, second] = [&drawn[0].1, &drawn[1].1].map(|effect| life.after(&life.ticks, effect));
        let states = [life.after(&first, &drawn[1].1), first, second, life.ticks.clone()];
        let is_done = AtomicBool::new(false);
        let read = |mut rng: Rng, open: &(dyn Fn() -> Database + Sync)| {
            let answers = std::iter::from_fn(|| (!is_done.load(Ordering::Relaxed)).then(|| rng.u64(..)));
            answers.take(8).map(|seed| life.check(&open(), &states, seed)).count()
        };
        std::thread::scope(|scope| {
            let (for_old, for_new, read, database) = (rng.fork(), rng.fork(), &read, &database);
            let old = scope.spawn(move || read(for_old, &|| database.clone()));
            let new = scope.spawn(move || read(for_new, &|| support::open(folder, 1)));
            let making =
                writers.iter_mut().zip(&drawn).map(|(writer, (change, _))| scope.spawn(|| writer.make(change)));
            let outcomes: Vec<_> = making.collect::<Vec<_>>().into_iter().map(|made| made.join().unwrap()).collect();
            is_done.store(true, Ordering::Relaxed);
            concurrent += old.join().unwrap() + new.join().unwrap();
            for (outcome, (change, _)) in outcomes.iter().zip(&drawn) {
                assert_eq!(outcome.as_deref(), Some("Ok(())"), "round {round}: {change:?}");
            }
        });
        life.check(&database, &states[..1], rng.u64(..));
        assert_eq!(database.table("trade").unwrap().rows, states[0].len() as u64, "round {round}");
        if let Change::Backup = drawn[0].0 {
            life.check(&support::open(&folder.with_file_name("backup"), 1), &states, rng.u64(..));
        }
        life.ticks.clone_from(&states[0]);
    }
    assert_eq!(database.verify(&|_, _| ()).unwrap().faults, []);
    concurrent
}

#[test]
fn two_writers_and_concurrent_readers() {
    if let Some(folder) = std::env::var_os(WRITER_OF) {
        return Writer::serve(folder.as_ref());
    }
    let (lives, rounds, mut concurrent) = (support::scaled(4, 100), 40, 0);
    for seed in 0..lives as u64 {
        println!("seed {seed}");
        let (mut rng, home) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let folder = home.path().join("db");
        let world: Box<dyn World> = match seed % 2 {
            0 => {
                let market = draw::Market::new(&mut rng, 200);
                market.load_holidays(&support::open(&folder, 1));
                Box::new(market)
            }
            _ => series::world(&mut rng, &support::open(&folder, 1)),
        };
        concurrent += live(&folder, &*world, &mut rng, rounds);
    }
    println!("{} changes, and {concurrent} answers while they were made", lives as i64 * rounds * 2);
}

/// getTicks and getStats of every kind, and simple requests to getBars and getdata.
impl World for draw::Market {
    fn pool(&self) -> (Table, Vec<Row>) {
        (draw::trade(), self.ticks.clone())
    }

    fn question(&self, ticks: &[usize], seed: u64, ask: &mut dyn FnMut(&str, &Json, Judge)) {
        let (mut rng, mut market) = (Rng::with_seed(seed), self.clone());
        market.ticks = ticks.iter().map(|tick| self.ticks[*tick].clone()).collect();
        let (api, request, want) = match rng.u8(..4) {
            0 => ends_of_bars(market.ticks, pick(&mut rng, &[("minute", MINUTE), ("day", DAY)])),
            1 => volumes_of_a(market.ticks),
            _ => {
                let request = self.request(&mut rng);
                (request.api(), request.json.clone(), naive::answer(&request, &market))
            }
        };
        ask(api, &request, Box::new(move |got| support::difference(got, &want)));
    }
}

const FIRST_DATE: &str = "1969-01-01";
const LAST_DATE: &str = "2026-01-01";

fn ends_of_bars(mut ticks: Vec<Row>, (unit, length): (&str, i64)) -> (&'static str, Json, Vec<Row>) {
    let bar = |tick: &Row| (int(&tick[TIME]).unwrap().div_euclid(length) * length, text(&tick[ID]).to_owned());
    ticks.sort_by_key(|tick| (bar(tick), int(&tick[TIME])));
    let ends = |ticks: &[Row]| {
        let (start, id) = bar(&ticks[0]);
        vec![timestamp(Some(start)), id.as_str().into(), ticks[0][PRICE].clone(), ticks[ticks.len() - 1][PRICE].clone()]
    };
    let request = json!({"table": "trade", "startTS": FIRST_DATE, "endTS": LAST_DATE, "granularityUnit": unit,
        "analytics": ["firstPrice", "lastPrice"]});
    ("getBars", request, ticks.chunk_by(|a, b| bar(a) == bar(b)).map(ends).collect())
}

fn volumes_of_a(mut ticks: Vec<Row>) -> (&'static str, Json, Vec<Row>) {
    ticks.retain(|tick| tick[ID] == Value::from("A"));
    ticks.sort_by_key(|tick| int(&tick[TIME]));
    let request = json!({"tablename": "trade", "starttime": FIRST_DATE, "endtime": LAST_DATE, "instruments": "A",
        "columns": ["ts", "volume"]});
    ("getdata", request, ticks.iter().map(|tick| vec![tick[TIME].clone(), tick[VOLUME].clone()]).collect())
}
