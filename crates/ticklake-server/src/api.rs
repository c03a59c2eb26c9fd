//! What can be called, by what names, and who may.

use serde_json::Value as Json;
use ticklake::{APIS, Answer, BarOptions, BarsRequest, Batch, Column, Database, Error, Result, Type};

use crate::access::Rights;
use crate::failure::{Failure, Fault};
use crate::service::Service;

/// Something that clients call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Api {
    /// Its name in `/api/<api>`, the logs and the metrics.
    pub(crate) name: &'static str,
    /// Its name in KX's header, and in q.
    pub(crate) vendor_name: &'static str,
    pub(crate) needs: Rights,
}

impl Api {
    pub(crate) const GET_DATA: Self = Self::reading("getdata").alias(".dataaccess.getdata");
    pub(crate) const GET_META: Self = Self::reading("getMeta").alias(".kxi.getMeta");
    pub(crate) const GENERATE_BARS: Self = Self::writing("generateBars").alias(".fsi.bar.generateAllAggs");
    /// TorQ's log of `getdata`.
    pub(crate) const STATS: Self = Self::reading("stats").alias(".dataaccess.stats");
    /// The log of every call.
    pub(crate) const LOG: Self = Self::reading("log");

    /// The APIs that are the server's own, or have a vendor's name.
    const NAMED: [Self; 8] = [
        Self::reading("getTicks").alias(".fsi.getTicks"),
        Self::reading("getStats").alias(".fsi.getStats"),
        Self::reading("getBars").alias(".fsi.getBars"),
        Self::reading("buildquery").alias(".dataaccess.buildquery"),
        Self::GET_DATA,
        Self::GENERATE_BARS,
        Self::STATS,
        Self::LOG,
    ];

    /// Something that only reads. A route with work of its own names it thus, for the logs.
    pub(crate) const fn reading(name: &'static str) -> Self {
        Self { name, vendor_name: name, needs: Rights::Read }
    }

    /// Something that needs the right to write.
    pub(crate) const fn writing(name: &'static str) -> Self {
        Self { needs: Rights::Write, ..Self::reading(name) }
    }

    const fn alias(self, vendor_name: &'static str) -> Self {
        Self { vendor_name, ..self }
    }

    /// The APIs that answer with rows.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let named = |name: &&'static str| Self::NAMED.into_iter().find(|api| api.name == *name);
        let own = Self::NAMED.into_iter().filter(|api| !APIS.contains(&api.name));
        APIS.iter().map(move |name| named(name).unwrap_or(Self::reading(name))).chain(own)
    }

    /// One of [`Api::all`], by either of its names.
    pub(crate) fn find(name: &str) -> Result<Self, Failure> {
        Self::all().find(|api| api.name == name || api.vendor_name == name).ok_or_else(|| {
            let names: Vec<&str> = Self::all().map(|api| api.name).collect();
            let error = Error::invalid(format!("\"{name}\" is not one of the APIs {}", names.join(", ")));
            Failure::new(Fault::NotFound, error.suggest(name, names).to_string())
        })
    }

    /// The names of its arguments.
    pub(crate) fn arguments(self) -> Vec<&'static str> {
        ticklake::arguments_of(self.name)
    }

    pub(crate) fn answer(self, service: &Service, database: &Database, request: &Json) -> Result<Answer> {
        match self {
            Self::GENERATE_BARS => database.present(generate_bars(database, request)?),
            Self::STATS => {
                database.present(service.getdata_log.as_torq_has_it(ticklake::read_log_request(self.name, request)?))
            }
            Self::LOG => database.present(service.log.in_full(ticklake::read_log_request(self.name, request)?)),
            _ => database.query(self.name, request),
        }
    }
}

/// One row, which says what was written.
fn generate_bars(database: &Database, request: &Json) -> Result<Batch> {
    let BarsRequest { table, dates, only } = BarsRequest::read(request)?;
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    let options = BarOptions { dates: owned(dates), only: owned(only), timeout: None };
    let report = database.generate_bars(table, &options, &|_, _| ())?;
    let count = |count: u64| Column::ints(Type::Long, vec![count as i64]);
    Ok(Batch::from_columns([
        ("table", Column::symbols([table])),
        ("dates", count(report.dates.len() as u64)),
        ("firstDate", date(report.dates.first())),
        ("lastDate", date(report.dates.last())),
        ("minuteBars", count(report.minute_bars)),
        ("dayBars", count(report.day_bars)),
        ("datesCurrent", count(report.current as u64)),
        ("datesOvertaken", count(report.overtaken.len() as u64)),
    ]))
}

fn date(text: Option<&String>) -> Column {
    let days = text.and_then(|text| ticklake::time::parse_date(text.as_bytes()));
    days.map_or_else(|| Column::nulls(Type::Date, 1), |days| Column::ints(Type::Date, vec![days]))
}
