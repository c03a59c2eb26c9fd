//! Where ticks come from.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::{Batch, Column, Dictionary, Error, Expr, Field, Result, Schema};

/// A table's name and columns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    /// The name, in which letter case matters.
    pub name: String,
    /// The columns.
    pub schema: Schema,
    /// The timestamp column that orders the ticks, and is never null. A reference table has none.
    pub time: Option<String>,
    /// The symbol column that tells instruments apart. A reference table has none.
    pub id: Option<String>,
}

impl Table {
    /// The time and id columns, or a refusal if this is a reference table.
    pub fn time_and_id(&self) -> Result<(&str, &str)> {
        self.time
            .as_deref()
            .zip(self.id.as_deref())
            .ok_or_else(|| Error::invalid(format!("\"{}\" is a reference table: it has no time column", self.name)))
    }

    /// The field of this name, or a refusal that names the table and offers the nearest name.
    pub fn field(&self, name: &str) -> Result<&Field> {
        self.schema.iter().find(|field| field.name == name).ok_or_else(|| {
            Error::invalid(format!("table \"{}\" has no column \"{name}\"", self.name))
                .suggest(name, self.schema.names())
        })
    }
}

/// What a scan needs of a table.
#[derive(Debug, Clone)]
pub struct Need<'a> {
    /// The times.
    pub during: Range<i64>,
    /// The columns, beside the time and the id.
    pub columns: &'a [&'a str],
    /// Conditions on the id, which every row that is read passes.
    pub ids: &'a [Expr],
    /// Whether the rows will be read at all, and not just described.
    pub is_read: bool,
}

/// Rows that are computed as they are asked for. They end after an error.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Tables as they stood at one moment.
pub trait Catalog: Send + Sync {
    /// Every table.
    fn tables(&self) -> Vec<&Table>;

    /// The segments of a table that may have ticks in `during`. Those that overlap in time come in order of arrival.
    fn segments(&self, table: &str, during: Range<i64>) -> Result<Vec<Arc<dyn Segment>>>;

    /// All the rows of a reference table, in order of arrival.
    fn reference(&self, table: &str) -> Result<Batch> {
        Err(Error::invalid(format!("there is no reference table \"{table}\"")))
    }

    /// Like [`Catalog::segments`]. A catalog that has to compute them may leave out what is not needed.
    fn segments_for(&self, table: &str, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        self.segments(table, need.during.clone())
    }

    /// The plan that a table stands for, if it has no segments of its own.
    fn view(&self, _table: &str) -> Result<Option<Plan>> {
        Ok(None)
    }

    /// The `wanted` columns of a table whose rows arrive from elsewhere, in their order, if it is such a table.
    fn feed(&self, _table: &str, _wanted: &dyn Fn(&str) -> bool) -> Result<Option<(Schema, Batches)>> {
        Ok(None)
    }

    /// The table of this name, or a refusal that offers the nearest name.
    fn table(&self, name: &str) -> Result<&Table> {
        let tables = self.tables();
        tables.iter().copied().find(|table| table.name == name).ok_or_else(|| {
            Error::invalid(format!("there is no table \"{name}\""))
                .suggest(name, tables.iter().map(|table| &table.name))
        })
    }
}

/// Immutable ticks, sorted by id, then time, then arrival. One id's ticks are a *run*.
pub trait Segment: Send + Sync {
    /// The sorted ids, each of which has a run.
    fn ids(&self) -> &Arc<Dictionary>;

    /// Where each id's run starts, and then the number of rows.
    fn bounds(&self) -> &[u32];

    /// The earliest tick's time, up to just after the latest's.
    fn during(&self) -> Range<i64>;

    /// The time of one tick.
    fn time_at(&self, row: usize) -> Result<i64>;

    /// The first row of `rows`, which lie in one run, whose time is at or after `time`.
    fn search(&self, rows: Range<usize>, time: i64) -> Result<usize>;

    /// The sorted dictionary that [`Segment::read`] gives a symbol column other than the id.
    fn dictionary(&self, field: &Field) -> Result<Arc<Dictionary>>;

    /// Ranges of rows of a column other than the id, end to end. One range is not copied.
    ///
    /// A column that the table gained later reads as null.
    fn read(&self, field: &Field, ranges: &[Range<usize>]) -> Result<Column>;

    /// Whether reading takes work, even of one range.
    fn is_encoded(&self) -> bool {
        false
    }

    /// For each [`BLOCK_ROWS`](crate::BLOCK_ROWS) rows of a column that is not text, the least and the greatest value, if those are known.
    ///
    /// Floats are given by [`float_order`](crate::order::float_order). Null counts, as the least of all values.
    fn extremes(&self, _field: &Field) -> Result<Option<&[[i64; 2]]>> {
        Ok(None)
    }

    /// The same ticks for one scan of some sorted `ids`, if knowing what it will read lets them be fetched ahead.
    fn for_scan(&self, _need: &Need<'_>, _ids: &Dictionary) -> Result<Option<Arc<dyn Segment>>> {
        Ok(None)
    }
}
