//! What a table's bars are: their columns, what is stored for them, and the plans that compute it.
//!
//! A bar's visible columns are not stored. What is stored are *pieces*: the mergeable states of the aggregates in them,
//! and the values of those that have none. Longer bars merge the states, so they are exactly what the ticks would give.
//! A piece is named by its definition, so a date's bars serve whatever asks only for pieces that they have, and changing
//! an expression cannot make a stored piece wrong: it asks for another.

mod definitions;
mod pieces;
mod shipped;

use std::ops::{Range, RangeInclusive};

use ticklake_core::expr::Aggregate;
use ticklake_core::plan::{Aggregation, Buckets, Grid, Named, Operator, Period, Plan};
use ticklake_core::time::{DAY, MINUTE, midnight};
use ticklake_core::{Catalog, Expr, Field, Result, Table};

pub(crate) use self::definitions::substitute;
pub use self::shipped::BarPieces;

/// Tables, some of which have bars.
pub trait BarCatalog: Catalog {
    /// A table's bars. A request is planned and run with the same ones, even if they are defined by the time now.
    ///
    /// # Errors
    /// If the table has none, or its settings do not fit it.
    fn bars(&self, table: &str) -> Result<&Bars>;

    /// Whether any date of a table in `during` has bars stored for the ticks that it has now.
    fn has_stored_bars(&self, table: &str, during: Range<i64>) -> Result<bool>;
}

/// The two lengths of bar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// A bar for each id and UTC minute that has ticks.
    Minute,
    /// A bar for each id and UTC date that has ticks.
    Day,
}

impl Level {
    /// Both, from the shorter.
    pub const ALL: [Self; 2] = [Self::Minute, Self::Day];

    /// `minute` or `day`.
    pub fn name(self) -> &'static str {
        if self == Self::Minute { "minute" } else { "day" }
    }

    fn suffix(self) -> &'static str {
        if self == Self::Minute { "_minStats" } else { "_dayStats" }
    }

    /// The name under which requests read a table's bars.
    pub fn visible_name(self, source: &str) -> String {
        format!("fsi_bar_{source}{}", self.suffix())
    }

    /// The name under which plans read the pieces.
    pub(crate) fn stored_name(self, source: &str) -> String {
        format!("the {} bars of {source}", self.name())
    }

    /// The source table and the level for which `name` is one of those two names.
    pub fn of(name: &str) -> Option<(&str, Self)> {
        Self::ALL.into_iter().find_map(|level| {
            let visible = || name.strip_prefix("fsi_bar_")?.strip_suffix(level.suffix());
            let stored = || name.strip_prefix("the ")?.strip_prefix(level.name())?.strip_prefix(" bars of ");
            Some((visible().or_else(stored)?, level))
        })
    }
}

/// A table's bars, as its columns and the settings define them now.
#[derive(Debug, Clone)]
pub struct Bars {
    time: String,
    id: String,
    source: String,
    minute: BarTable,
    day: BarTable,
    /// The minute columns that requests may ask for, in order.
    pub(crate) columns: Vec<BarColumn>,
    /// Each over the stored minute bars of one date.
    pub(crate) day_functions: Vec<Named>,
    /// Each as written, over the names of visible columns.
    pub(crate) queries: Vec<Named>,
    /// The pieces that a gateway names otherwise than this database would, so that no stored column can stand for them.
    foreign: Vec<String>,
}

/// One level of a table's bars.
#[derive(Debug, Clone)]
pub struct BarTable {
    /// What requests see.
    pub visible: Table,
    /// The time, the id and the pieces.
    pub stored: Table,
    /// Each visible column, over the stored ones.
    pub(crate) shown: Vec<Named>,
    /// Each piece, over the source's ticks for a minute and over the stored minute bars for a day.
    pieces: Vec<Named>,
}

/// A column of the minute bars.
#[derive(Debug, Clone)]
pub(crate) struct BarColumn {
    pub(crate) name: String,
    /// Its value over ticks.
    pub(crate) of_ticks: Expr,
    /// Its value in one stored bar.
    pub(crate) of_bar: Expr,
    /// What `of_ticks` gives over the ticks of many stored bars, of either level, if their pieces can tell.
    pub(crate) of_bars: Option<Expr>,
}

impl BarColumn {
    /// The aggregate that is applied last, if the column is one.
    pub(crate) fn outermost(&self) -> Option<Aggregate> {
        if let Expr::Call(function, _) = &self.of_ticks { function.aggregate() } else { None }
    }
}

impl Bars {
    /// One level.
    pub fn table(&self, level: Level) -> &BarTable {
        if level == Level::Minute { &self.minute } else { &self.day }
    }

    /// The visible table, from the stored one.
    pub fn view(&self, level: Level) -> Plan {
        let table = self.table(level);
        Plan::Scan(table.stored.name.clone()).then(Operator::Project(table.shown.clone()))
    }

    /// The stored table with only the pieces that are `wanted`, and the plan that computes some UTC dates of it for the
    /// ids that pass some conditions.
    pub fn compute(
        &self,
        level: Level,
        dates: RangeInclusive<i64>,
        ids: &[Expr],
        wanted: impl Fn(&str) -> bool,
    ) -> (Table, Plan) {
        let BarTable { stored, pieces, .. } = self.table(level);
        let (input, unit) =
            if level == Level::Minute { (&self.source, MINUTE) } else { (&self.minute.stored.name, DAY) };
        let period = Period::of(midnight(*dates.start())..midnight(dates.end() + 1));
        let (column, name, grid) = (self.time.clone(), self.time.clone(), Grid::Elapsed { origin: 0, unit });
        let aggregation = Aggregation {
            buckets: Some(Buckets { column, name, grid, size: 1, period: Period::ALL, window: None, rack: None }),
            keys: vec![Named::column(&self.id)],
            outputs: pieces.iter().filter(|piece| wanted(&piece.name)).cloned().collect(),
            group_of_nothing: false,
        };
        let rows = Plan::Scan(input.clone()).then(Operator::During { column: self.time.clone(), period });
        let plan =
            ids.iter().cloned().map(Operator::Filter).fold(rows, Plan::then).then(Operator::Aggregate(aggregation));
        let is_kept = |field: &&Field| [&self.time, &self.id].contains(&&field.name) || wanted(&field.name);
        (Table { schema: stored.schema.iter().filter(is_kept).cloned().collect(), ..stored.clone() }, plan)
    }

    /// The pieces, of either level, that some minute columns need and that can be computed from just those.
    ///
    /// # Errors
    /// If one is not a minute column.
    pub fn pieces_for(&self, columns: &[String]) -> Result<Vec<&str>> {
        let mut pieces = Vec::new();
        for name in columns {
            pieces.extend(definitions::find(&self.columns, name, &self.source)?.of_bar.columns());
        }
        // A state's words merge only all together, even if a column reads just some.
        let merges = self.day.pieces.iter().filter(|piece| pieces.contains(&piece.name.as_str()));
        let words: Vec<&str> = merges.flat_map(|piece| piece.expr.columns()).collect();
        pieces.extend(words);
        let is_served = |piece: &&Named| {
            piece
                .expr
                .columns()
                .iter()
                .all(|column| pieces.contains(column) || *column == self.time || *column == self.id)
        };
        let of_day: Vec<&str> = self.day.pieces.iter().filter(is_served).map(|piece| piece.name.as_str()).collect();
        Ok([pieces, of_day].concat())
    }
}
