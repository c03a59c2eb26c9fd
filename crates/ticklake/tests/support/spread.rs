//! A database's ticks, spread over back ends in several ways. Each way must answer as the database does.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use ticklake::{BarOptions, Database, Field, GatewayCall, Table, TableInfo, Type, Worker, Workers};
use ticklake_core::time::{day_of, show_date};

use crate::support::{self, Row};

/// The body of each call, and the size of its answer.
type Calls = Mutex<Vec<(Vec<u8>, usize)>>;

/// A database that answers gateways on loopback, until this is dropped.
pub(crate) struct Backend {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
    database: Database,
    calls: Arc<Calls>,
}

impl Backend {
    pub(crate) fn serve(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let backend = Self {
            address: listener.local_addr().unwrap(),
            is_stopped: Arc::default(),
            database: database.clone(),
            calls: Arc::default(),
        };
        let (database, is_stopped, calls) = (database.clone(), backend.is_stopped.clone(), backend.calls.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let (database, calls) = (database.clone(), calls.clone());
                std::thread::spawn(move || while answer(&database, &socket, &calls).is_some() {});
            }
        });
        backend
    }

    #[allow(dead_code, reason = "not every test measures")]
    pub(crate) fn bytes_sent(&self) -> usize {
        self.calls.lock().unwrap().iter().map(|(_, bytes)| bytes).sum()
    }

    /// Its section of a gateway's settings.
    pub(crate) fn section(&self, name: &str, more: &str) -> String {
        format!("\n[backends.{name}]\nurl = 'http://{}'\ntimeout = 600\n{more}\n", self.address)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        drop(TcpStream::connect(self.address));
    }
}

fn answer(database: &Database, mut socket: &TcpStream, calls: &Calls) -> Option<()> {
    let mut reader = BufReader::new(socket);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let pieces =
        GatewayCall::read(&body).and_then(|call| database.answer_gateway(call)?.collect::<Result<Vec<_>, _>>());
    let answer = pieces.unwrap_or_else(|error| vec![GatewayCall::failure(&error)]).concat();
    calls.lock().unwrap().push((body, answer.len()));
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", answer.len());
    socket.write_all(&[head.as_bytes(), &answer].concat()).ok()
}

/// Workers that do each task as soon as it is started.
struct AtOnce(Worker);

impl Workers for AtOnce {
    fn count(&self) -> usize {
        2
    }

    fn start(&self, task: Vec<u8>) -> ticklake::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(self.0.work(&task, || false).collect::<Vec<_>>().concat())))
    }
}

/// The same database, whose work is done as tasks.
pub(crate) fn on_cluster(database: &Database) -> Database {
    database.on(Arc::new(AtOnce(Worker::new(support::open(database.path(), 1)))))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Way {
    /// Earlier dates here and later ones there. Both also hold the other's, which `from` and `until` hide.
    Windows,
    /// Each date of each table anywhere, the gateway included.
    Dates,
    /// Each id of each date in one of two shards.
    Shards,
    /// Such shards behind another gateway, which is itself a shard.
    Nested,
    /// No gateway, but tasks on workers that read the same folder.
    Cluster,
}

pub(crate) const WAYS: [Way; 5] = [Way::Windows, Way::Dates, Way::Shards, Way::Nested, Way::Cluster];

/// A gateway that has a database's ticks and settings.
pub(crate) struct Spread {
    pub(crate) gateway: Database,
    way: Way,
    whole: Database,
    backends: Vec<Backend>,
    _folder: TempDir,
}

impl Spread {
    /// Back end `a` has the settings too, and the bars generated. Back end `b` has neither, and strings for symbols.
    pub(crate) fn of(whole: &Database, way: Way) -> Self {
        let folder = tempfile::tempdir().unwrap();
        if way == Way::Cluster {
            return Self {
                gateway: on_cluster(whole),
                way,
                whole: whole.clone(),
                backends: Vec::new(),
                _folder: folder,
            };
        }
        let sites = ["gateway", "a", "b", "c", "inner"].map(|name| {
            std::fs::create_dir(folder.path().join(name)).unwrap();
            support::open(&folder.path().join(name), 2)
        });
        let [gateway, a, b, c, inner] = &sites;
        let settings = std::fs::read_to_string(whole.path().join("ticklake.toml")).unwrap_or_default();
        let configure = |site: &Database, text: &str| std::fs::write(site.path().join("ticklake.toml"), text).unwrap();
        configure(a, &settings);

        let tables = whole.tables().unwrap();
        for TableInfo { table, bar_tables, .. } in &tables {
            for (place, rows) in deal(whole, table, way).iter().enumerate() {
                if place == 1 || !rows.is_empty() {
                    support::ingest(&sites[place], &if place == 2 { with_strings(table) } else { table.clone() }, rows);
                }
            }
            // Settings that are at fault are so for the gateway too.
            drop(bar_tables.first().map(|_| a.generate_bars(&table.name, &BarOptions::default(), &|_, _| ())));
        }

        let mut backends = Vec::from([a, b, c].map(Backend::serve));
        let sections = |backends: &[(&str, &Backend)], more: [&str; 2]| -> String {
            backends.iter().zip(more).map(|((name, backend), more)| backend.section(name, more)).collect()
        };
        let (pair, sharded) = ([("hdb", &backends[0]), ("rdb", &backends[1])], ["sharded = true"; 2]);
        let own = match way {
            Way::Windows => {
                let dates: Vec<&str> = tables.iter().flat_map(|info| &info.dates).map(|on| &*on.date).collect();
                let first = &dates[..tables.iter().map(|info| info.dates.len()).find(|count| *count > 0).unwrap_or(0)];
                let middle = first.get(first.len() / 2).map_or(show_date(0), |date| (*date).to_owned());
                sections(&pair, [&format!("until = {middle}"), &format!("from = {middle}")])
            }
            Way::Dates | Way::Cluster => sections(&pair, [""; 2]),
            Way::Shards => sections(&pair, sharded),
            Way::Nested => {
                configure(inner, &sections(&pair, sharded));
                backends.push(Backend::serve(inner));
                sections(&[("hdb", &backends[3]), ("rdb", &backends[2])], sharded)
            }
        };
        configure(gateway, &(settings + &own));
        Self { gateway: gateway.clone(), way, whole: whole.clone(), backends, _folder: folder }
    }

    /// Each call that a back end has had, and its database.
    #[allow(dead_code, reason = "not every test replays them")]
    pub(crate) fn calls(&self) -> Vec<(Database, Vec<u8>)> {
        let calls = |backend: &Backend| backend.calls.lock().unwrap().clone();
        let each = self.backends.iter().flat_map(|backend| calls(backend).into_iter().map(move |call| (backend, call)));
        each.map(|(backend, (body, _))| (backend.database.clone(), body)).collect()
    }

    /// Panics unless the gateway answers a request as the database does.
    pub(crate) fn check(&self, api: &str, request: &Json) {
        let asked = format!("{:?}: {api} {request}", self.way);
        let (columns, want) = support::ask(&self.whole, api, request).unwrap();
        let got = support::ask(&self.gateway, api, request);
        let (got_columns, got) = got.unwrap_or_else(|error| panic!("{asked}: {error}"));
        assert_eq!(got_columns, columns, "{asked}");
        if let Some(difference) = support::difference(&got, &want) {
            panic!("{asked}\n{difference}\n{}", self.gateway.explain(api, request).unwrap());
        }
    }
}

/// A table's rows, for the gateway and for each of three back ends.
fn deal(whole: &Database, table: &Table, way: Way) -> [Vec<Row>; 4] {
    let mut hands: [Vec<Row>; 4] = Default::default();
    let Ok((time, id)) = table.time_and_id() else {
        let rows = support::rows_of(whole.reference(&table.name).unwrap()).unwrap();
        let holders: &[usize] = if way == Way::Dates { &[0] } else { &[1, 2] };
        holders.iter().for_each(|&holder| hands[holder].clone_from(&rows));
        return hands;
    };
    let [time, id] = [time, id].map(|name| table.schema.index(name).unwrap());
    let scan = whole.run_plan(&json!({"plan": {"scan": table.name}}).to_string());
    for row in support::rows_of(scan.unwrap()).unwrap() {
        let date = day_of(support::int(&row[time]).unwrap());
        let hash = |key: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one((key, date)) as usize;
        match way {
            Way::Windows => [1, 2].into_iter().for_each(|holder| hands[holder].push(row.clone())),
            Way::Dates | Way::Cluster => hands[hash(&table.name) % 3].push(row),
            Way::Shards => hands[1 + hash(support::text(&row[id])) % 2].push(row),
            Way::Nested => hands[1 + hash(support::text(&row[id])) % 3].push(row),
        }
    }
    hands
}

fn with_strings(table: &Table) -> Table {
    let field = |field: &Field| match field.ty {
        Type::Symbol if table.id.as_ref() != Some(&field.name) => Field::new(&field.name, Type::String),
        _ => field.clone(),
    };
    Table { schema: table.schema.iter().map(field).collect(), ..table.clone() }
}
