//! A SQL table as a table of ticks.

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use ticklake_api::SqlTable;
use ticklake_core::time::{self, DAY, MICROSECOND};
use ticklake_core::{Column, Error, Field, NULL, Result, Table, Type};

use crate::dialect::Dialect;

/// How the database compares a column's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean,
    /// Also nanoseconds, if the column is a time here.
    Integer,
    Float,
    Text,
    Date,
    /// `unit` is the nanoseconds in one step. One that is no instant is read as UTC.
    Timestamp {
        unit: i64,
        is_instant: bool,
    },
    /// No condition on it is sent.
    Other,
}

/// A column there, and here.
#[derive(Debug, Clone)]
pub(crate) struct SqlColumn {
    pub(crate) field: Field,
    pub(crate) kind: Kind,
    /// Its name there.
    source: String,
    /// The SQL that gives its values, and the SQL that conditions test.
    pub(crate) fetched: String,
    pub(crate) tested: String,
}

/// A table there, and here.
#[derive(Debug, Clone)]
pub(crate) struct Mapping {
    pub(crate) dialect: Dialect,
    pub(crate) table: Table,
    pub(crate) columns: Vec<SqlColumn>,
    /// The table's quoted name there.
    pub(crate) from: String,
    /// The quoted columns by which rows are in order of time and arrival.
    pub(crate) order: Vec<String>,
}

impl Mapping {
    /// A table whose columns a driver gives as `fields`. If the gateway has its `own` table of that name, this one takes
    /// its names for the time and the id, and such of its types as lose nothing.
    pub(crate) fn new(
        dialect: Dialect,
        name: &str,
        settings: &SqlTable,
        fields: &arrow_schema::Fields,
        own: Option<&Table>,
    ) -> Result<Self> {
        let mut columns: Vec<SqlColumn> = fields.iter().map(|field| SqlColumn::new(dialect, field)).collect();
        let names: Vec<String> = columns.iter().map(|column| column.source.clone()).collect();
        let find = |key: &str, wanted: &Option<String>| {
            let place = |wanted: &String| {
                let refusal = || Error::invalid(format!("{key}: \"{}\" has no column \"{wanted}\"", settings.name));
                names.iter().position(|name| name == wanted).ok_or_else(|| refusal().suggest(wanted, &names))
            };
            wanted.as_ref().map(place).transpose()
        };
        let (time, id) = (find("time", &settings.time)?, find("id", &settings.id)?);
        let order = find("order", &settings.order)?;
        let own_keys = own.and_then(|own| own.time_and_id().ok());
        if let Some((time, id)) = time.zip(id) {
            columns[time].make_time(own_keys.map(|(time, _)| time))?;
            columns[id].make_id(dialect, own_keys.map(|(_, id)| id));
        }
        let [time_name, id_name] = [time, id].map(|place| place.map(|place| columns[place].field.name.clone()));

        let own_type = |column: &SqlColumn| Some(own?.field(&column.field.name).ok()?.ty);
        if let Some(order) =
            order.filter(|&order| ![time, id].contains(&Some(order)) && own_type(&columns[order]).is_none())
        {
            columns.remove(order);
        }
        for column in &mut columns {
            if let Some(ty) = own_type(column).filter(|ty| column.can_be(*ty)) {
                column.field.ty = ty;
            }
        }
        let is_repeated = |name: &str| columns.iter().filter(|column| column.field.name == name).count() > 1;
        if let Some(column) = columns.iter().find(|column| is_repeated(&column.field.name)) {
            return Err(Error::invalid(format!("it would have two columns called \"{}\"", column.field.name)));
        }
        let schema = columns.iter().map(|column| column.field.clone()).collect();
        Ok(Self {
            dialect,
            table: Table { name: name.to_owned(), schema, time: time_name, id: id_name },
            columns,
            from: dialect.quote_table(&settings.name),
            order: [&settings.time, &settings.order].into_iter().flatten().map(|name| dialect.quote(name)).collect(),
        })
    }

    /// The column that has this name here.
    pub(crate) fn column(&self, name: &str) -> Result<&SqlColumn> {
        Ok(&self.columns[self.table.schema.index(name)?])
    }

    pub(crate) fn time(&self) -> Option<&SqlColumn> {
        self.column(self.table.time.as_ref()?).ok()
    }
}

impl SqlColumn {
    fn new(dialect: Dialect, field: &arrow_schema::Field) -> Self {
        let (quoted, data_type) = (dialect.quote(field.name()), field.data_type());
        let about = |key| field.metadata().get(key).map(String::as_str);
        let postgresql_type = about("POSTGRESQL:type").or(about("ADBC:postgresql:typname"));
        let scale = match data_type {
            DataType::Decimal32(_, scale)
            | DataType::Decimal64(_, scale)
            | DataType::Decimal128(_, scale)
            | DataType::Decimal256(_, scale) => Some(i32::from(*scale)),
            // Its modifier is 4 more than the precision and scale, packed in halves; or else −1.
            _ if postgresql_type == Some("numeric") => {
                Some((about("POSTGRESQL:typmod").and_then(|text| text.parse().ok()).unwrap_or(-1) - 4) & 0xffff)
            }
            _ => None,
        };
        let (ty, kind, fetched) = match (scale, ticklake_ingest::counterpart(data_type)) {
            (Some(0), _) => (Type::Long, Kind::Integer, dialect.to_long(&quoted)),
            (Some(_), _) => (Type::Float, Kind::Float, dialect.to_float(&quoted)),
            _ if *data_type == DataType::Interval(IntervalUnit::MonthDayNano) => (Type::Timespan, Kind::Other, quoted),
            // The cast drops the padding of char(n), and lets json be compared.
            (_, Some(Type::Symbol)) if !matches!(postgresql_type, None | Some("text" | "varchar")) => {
                (Type::Symbol, Kind::Text, dialect.to_text(&quoted))
            }
            (_, Some(Type::Symbol)) if field.extension_type_name().is_some() => (Type::Symbol, Kind::Other, quoted),
            (_, Some(ty)) => (ty, kind_of(ty, data_type), quoted),
            (_, None) => (Type::Symbol, Kind::Text, dialect.to_text(&quoted)),
        };
        let tested = match kind {
            Kind::Boolean => format!("CAST({fetched} AS INTEGER)"),
            // DuckDB gives enums and UUIDs as text, but would fail to read other text as one.
            Kind::Text if dialect == Dialect::DuckDb => dialect.to_text(&dialect.quote(field.name())),
            _ => fetched.clone(),
        };
        Self { field: Field::new(field.name(), ty), kind, source: field.name().clone(), fetched, tested }
    }

    fn make_time(&mut self, name: Option<&str>) -> Result<()> {
        if !matches!(self.field.ty, Type::Timestamp | Type::Long) {
            let Field { name, ty } = &self.field;
            return Err(Error::invalid(format!("time: \"{name}\" is of type {ty}, not a timestamp or a bigint")));
        }
        self.field = Field::new(name.unwrap_or(&self.source), Type::Timestamp);
        Ok(())
    }

    fn make_id(&mut self, dialect: Dialect, name: Option<&str>) {
        if !self.field.ty.is_text() {
            self.fetched = dialect.to_text(&self.fetched);
            (self.kind, self.tested) = (Kind::Text, self.fetched.clone());
        }
        self.field = Field::new(name.unwrap_or(&self.source), Type::Symbol);
    }

    fn can_be(&self, ty: Type) -> bool {
        matches!(
            (self.field.ty, ty),
            (Type::Int, Type::Long) | (Type::Symbol, Type::String) | (Type::Long, Type::Timestamp | Type::Timespan)
        )
    }

    /// What the driver gave for it.
    pub(crate) fn read(&self, array: &ArrayRef) -> Result<Column> {
        let own_type = ticklake_ingest::counterpart(array.data_type());
        let column = match (array.as_primitive_opt::<IntervalMonthDayNanoType>(), own_type) {
            (Some(intervals), _) => {
                let spans = intervals.iter().map(|interval| match interval {
                    None => Ok(NULL),
                    Some(span) => time::checked(i128::from(span.days) * i128::from(DAY) + i128::from(span.nanoseconds))
                        .filter(|_| span.months == 0)
                        .ok_or_else(|| Error::invalid("an interval has months, or is too long for a timespan")),
                });
                spans.collect::<Result<Vec<_>>>().map(|spans| Column::ints(Type::Timespan, spans))
            }
            (_, Some(Type::Long)) if self.kind == Kind::Integer => {
                ticklake_ingest::read_array(array, Type::Long).map(|column| column.with_type(self.field.ty))
            }
            _ => ticklake_ingest::read_array(array, self.field.ty),
        };
        column.map_err(|error| error.about(format_args!("column \"{}\"", self.source)))
    }
}

fn kind_of(ty: Type, data_type: &DataType) -> Kind {
    match (ty, data_type) {
        (_, DataType::Timestamp(unit, zone)) => Kind::Timestamp {
            unit: if *unit == TimeUnit::Nanosecond { 1 } else { MICROSECOND },
            is_instant: zone.is_some(),
        },
        (Type::Boolean, _) => Kind::Boolean,
        (Type::Int | Type::Long, _) => Kind::Integer,
        (Type::Float, _) => Kind::Float,
        (Type::Symbol, _) => Kind::Text,
        (Type::Date, _) => Kind::Date,
        _ => Kind::Other,
    }
}
