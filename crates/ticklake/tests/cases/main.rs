//! Requests with their answers, from the JSON files in this folder. `cargo test --test cases NAME` runs those so named.
//!
//! A file has `tables` (rows in order of arrival), perhaps a `config` for `ticklake.toml`, and `cases`. A case's `request`
//! is laid over the file's `defaults`, where null takes a default away, and its `api` defaults to the file's. It then has
//! one of:
//!
//! - `expect`: the `columns` and `rows`. A number written with a fraction must be a float.
//! - `values`: q expressions for `agg`, each with the value that it has in the only row.
//! - `error`: pieces of the message with which it is refused.
//!
//! Each case runs on one thread and on several, with its tables loaded whole and in pieces, hot, cold and logged. For the tables
//! that the file lists as `bars`, it also runs with their bars generated, and with those made stale by the last piece.
//! Last, it runs through gateways. Answers are worked out from the documented rules, never recorded from a run.

mod hostile;
#[expect(dead_code, reason = "cases have their own answers")]
#[path = "../support/spread.rs"]
mod spread;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Trial};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use spread::{Spread, WAYS, Way};
use support::Row;
use ticklake::{AppendOptions, BarOptions, Database, ErrorKind, Field, Table, Type};
use ticklake_core::Value;
use ticklake_core::time::parse_temporal;

const THREADS: [usize; 2] = [1, 4];
/// In how many pieces tables are loaded, after how many of those their bars are generated, and where each then lies.
const LOADS: [(usize, Option<usize>, Lies); 9] = [
    (1, None, Lies::Hot),
    (3, None, Lies::Cold),
    (3, None, Lies::Hot),
    (3, None, Lies::Log),
    (3, None, Lies::Compacted),
    (3, Some(3), Lies::Hot),
    (3, Some(3), Lies::Cold),
    (3, Some(2), Lies::Hot),
    (3, Some(2), Lies::Log),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lies {
    Hot,
    Cold,
    /// The first piece is in segments, and the others are appended.
    Log,
    Compacted,
}

type Object = Map<String, Json>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    #[serde(default)]
    config: String,
    tables: Object,
    #[serde(default)]
    bars: Vec<String>,
    api: String,
    #[serde(default)]
    defaults: Object,
    cases: Vec<Case>,
    /// Loaded when the first case runs, each with the way in which it was.
    #[serde(skip)]
    databases: OnceLock<Vec<(String, Database)>>,
    #[serde(skip)]
    spreads: OnceLock<[Spread; WAYS.len()]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    time: Option<String>,
    id: Option<String>,
    columns: Object,
    rows: Vec<Vec<Json>>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    api: Option<String>,
    #[serde(default)]
    request: Object,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Expect { columns: Vec<String>, rows: Vec<Vec<Json>> },
    Values(Object),
    Error(Vec<String>),
}

fn main() -> std::process::ExitCode {
    let home = tempfile::tempdir().unwrap();
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let mut trials = Vec::new();
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "json"))
    {
        let suite = serde_json::from_str(&std::fs::read_to_string(&path).unwrap());
        let suite: Arc<Suite> = Arc::new(suite.unwrap_or_else(|error| panic!("{}: {error}", path.display())));
        let stem = path.file_stem().unwrap();
        let (whole, folder) = (suite.clone(), home.path().join(stem));
        trials.push(Trial::test(format!("{}::hostile-plans", stem.display()), move || Ok(whole.run_hostile(&folder)?)));
        for (place, case) in suite.cases.iter().enumerate() {
            let (name, suite, home) =
                (format!("{}::{}", stem.display(), case.name), suite.clone(), home.path().join(stem));
            trials.push(Trial::test(name, move || Ok(suite.run(&suite.cases[place], &home)?)));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Suite {
    /// A case's API and request.
    fn request<'a>(&'a self, case: &'a Case) -> (&'a str, Json) {
        let mut request = self.defaults.clone();
        request.extend(case.request.clone());
        request.retain(|name, value| !(value.is_null() && self.defaults.contains_key(name)));
        if let Outcome::Values(values) = &case.outcome {
            request.insert("agg".to_owned(), values.keys().map(|text| (text.clone(), text.clone())).collect());
        }
        (case.api.as_ref().unwrap_or(&self.api), request.into())
    }

    /// `HOSTILE_CHANGES=500` looks much harder.
    fn run_hostile(&self, home: &Path) -> Result<(), String> {
        let spread = Spread::of(&self.databases.get_or_init(|| self.load(home))[0].1, Way::Dates);
        for (api, request) in self.cases.iter().map(|case| self.request(case)) {
            drop(support::ask(&spread.gateway, api, &request));
        }
        let changes = std::env::var("HOSTILE_CHANGES").map_or(4, |changes| changes.parse().unwrap());
        Some(hostile::faults(&spread.calls(), changes).join("\n"))
            .filter(|faults| !faults.is_empty())
            .map_or(Ok(()), Err)
    }

    fn run(&self, case: &Case, home: &Path) -> Result<(), String> {
        let (api, request) = self.request(case);
        let databases = self.databases.get_or_init(|| self.load(home));
        let spreads = self.spreads.get_or_init(|| WAYS.map(|way| Spread::of(&databases[databases.len() - 1].1, way)));
        let gateways = WAYS.iter().zip(spreads).map(|(way, spread)| (format!("{way:?}"), spread.gateway.clone()));
        // What a gateway would do, and at which of its back ends, is its own.
        let is_of_routing =
            api == "buildquery" || ["procs", "getquery", "dryrun"].iter().any(|key| request.get(key).is_some());
        databases.iter().cloned().chain(gateways.filter(|_| !is_of_routing)).try_for_each(|(way, database)| {
            case.outcome.check(&database, api, &request).map_err(|fault| format!("{way}: {fault}"))
        })
    }

    fn load(&self, home: &Path) -> Vec<(String, Database)> {
        let mut databases = Vec::new();
        for (pieces, bars_after, lies) in LOADS.into_iter().filter(|load| load.1.is_none() || !self.bars.is_empty()) {
            let bars = bars_after.map_or(String::new(), |after| format!(", bars after {after}"));
            let way = format!("{pieces} pieces, {lies:?}{bars}");
            let folder = home.join(&way);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("ticklake.toml"), &self.config).unwrap();
            for (name, fixture) in &self.tables {
                let bars_after = bars_after.filter(|_| self.bars.contains(name));
                Fixture::deserialize(fixture).unwrap().load(&support::open(&folder, 1), name, pieces, bars_after, lies);
            }
            databases
                .extend(THREADS.map(|threads| (format!("{way}, {threads} threads"), support::open(&folder, threads))));
        }
        databases
    }
}

impl Fixture {
    fn load(self, database: &Database, name: &str, pieces: usize, bars_after: Option<usize>, lies: Lies) {
        let fields = self.columns.iter().map(|(name, ty)| Field::new(name, Type::deserialize(ty).unwrap()));
        let table = Table { name: name.to_owned(), schema: fields.collect(), time: self.time, id: self.id };
        let rows = typed(&self.rows, &table.schema);
        let size = rows.len().div_ceil(pieces);
        for piece in 0..pieces {
            let rows = &rows[rows.len().min(piece * size)..rows.len().min((piece + 1) * size)];
            if lies == Lies::Log && piece > 0 && table.time.is_some() {
                let rows = support::to_arrow(&support::batch(&table, rows));
                database.append(name, rows.into(), &AppendOptions::default()).unwrap();
            } else if piece == 0 || !rows.is_empty() {
                support::ingest(database, &table, rows);
            }
            if bars_after == Some(piece + 1) {
                database.generate_bars(name, &BarOptions::default(), &|_, _| ()).unwrap();
            }
            match lies {
                Lies::Cold => support::make_cold(database),
                Lies::Compacted => _ = database.compact(&|_, _| ()).unwrap(),
                Lies::Hot | Lies::Log => {}
            }
        }
    }
}

impl Outcome {
    fn check(&self, database: &Database, api: &str, request: &Json) -> Result<(), String> {
        let fault = match (self, support::ask(database, api, request)) {
            (Self::Error(pieces), Err(error)) if error.kind() == ErrorKind::Invalid => {
                let lacking = pieces.iter().find(|piece| !error.to_string().contains(*piece));
                lacking.map(|piece| format!("the refusal lacks '{piece}': {error}"))
            }
            (_, Err(error)) => Some(error.to_string()),
            (Self::Error(_), Ok(_)) => Some("the request was answered".to_owned()),
            (Self::Expect { columns, .. }, Ok((schema, _))) if !schema.names().eq(columns) => {
                Some(format!("the columns are {:?}", schema.names().collect::<Vec<_>>()))
            }
            (Self::Expect { rows, .. }, Ok((schema, got))) => support::difference(&got, &typed(rows, &schema)),
            (Self::Values(values), Ok((schema, got))) => {
                support::difference(&got, &typed(&[values.values().cloned().collect()], &schema))
            }
        };
        fault.map_or(Ok(()), Err)
    }
}

/// Reads JSON cells as their columns' types where they can be, so that a cell of another type is a difference.
fn typed(rows: &[Vec<Json>], fields: &[Field]) -> Vec<Row> {
    let cell = |(cell, field): (&Json, &Field)| match cell {
        Json::Null => Value::Null,
        Json::Bool(boolean) => (*boolean).into(),
        Json::Number(number) => match number.as_i64() {
            Some(int) if field.ty != Type::Float => {
                Value::Int(if field.ty == Type::Int { Type::Int } else { Type::Long }, int)
            }
            _ => number.as_f64().unwrap().into(),
        },
        Json::String(text) if field.ty.is_text() => text.as_str().into(),
        Json::String(text) => parse_temporal(text).unwrap_or_else(|| Value::Float(text.parse().unwrap())),
        _ => panic!("{cell} is not a cell"),
    };
    rows.iter()
        .inspect(|row| assert_eq!(row.len(), fields.len()))
        .map(|row| row.iter().zip(fields).map(cell).collect())
        .collect()
}
