//! Comparisons of a column with constants, in SQL that passes at least the values that q's would.

use std::cmp::Ordering;

use ticklake_core::expr::Comparison::{self, AtLeast, AtMost, Equal, Less, More, NotEqual};
use ticklake_core::expr::{Function, Node, RowFunction, Typed};
use ticklake_core::time::{self, DAY, MICROSECOND, show_date, show_timestamp};
use ticklake_core::{Type, Value};

use crate::dialect::Dialect;
use crate::statement::{Bound, SLOT, Sql, Test, all, any};
use crate::table::{Kind, Mapping, SqlColumn};

/// Floats within 2⁻⁴³ of each other, relatively, are equal in q. This is a round number above that.
const MARGIN: f64 = 1e-12;

/// A column that is being tested.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) column: &'a SqlColumn,
}

impl<'a> Subject<'a> {
    /// The column that a value is, perhaps converted once in a way that keeps its order.
    pub(crate) fn of(table: &'a Mapping, value: &Typed) -> Option<Self> {
        use Type::*;
        let column = match (&value.node, value.arguments()) {
            (Node::Call(Function::Row(RowFunction::Cast(_)), _), [inner]) => match (inner.ty, value.ty) {
                (Boolean | Int, Long) | (Int | Long, Float) | (Symbol | String, Symbol | String) => inner,
                (Date | Timestamp, Date | Timestamp) => inner,
                _ => return None,
            },
            _ => value,
        };
        let Node::Column(name) = &column.node else { return None };
        let column = table.column(name).ok().filter(|column| column.kind != Kind::Other)?;
        Some(Self { dialect: table.dialect, column })
    }

    /// In q null equals null, and is below every value.
    pub(crate) fn compare(self, comparison: Comparison, value: &Value) -> Test {
        let (of_nulls, of_others) = match value.is_null() {
            true => (Ordering::Equal, holds(comparison, Ordering::Greater).then(|| self.is_known())),
            false => (Ordering::Less, Some(self.compare_known(comparison, value))),
        };
        any(of_others.into_iter().chain(self.nulls_if(holds(comparison, of_nulls))))
    }

    fn compare_known(self, comparison: Comparison, value: &Value) -> Test {
        let tested = &self.column.tested;
        let simply = |comparison, value| Some(Sql::new(format!("{tested} {} {SLOT}", operator(comparison)), [value]));
        match (value, bound(value)?) {
            (&Value::Int(ty, count), _) if ty.is_temporal() => {
                // The nanoseconds that count as equal.
                let unit = i128::from(ty.nanoseconds()?);
                let (start, end) = (i128::from(count) * unit, (i128::from(count) + 1) * unit);
                match comparison {
                    Less | AtLeast => self.compare_time(comparison, start),
                    AtMost => self.compare_time(Less, end),
                    More => self.compare_time(AtLeast, end),
                    Equal => all([self.compare_time(AtLeast, start), self.compare_time(Less, end)]),
                    NotEqual => any([self.compare_time(Less, start), self.compare_time(AtLeast, end)]),
                }
            }
            (&Value::Float(float), _) if matches!(comparison, Equal | AtMost | AtLeast) => {
                let end =
                    |comparison, sign: f64| simply(comparison, bound(&(float + sign * float.abs() * MARGIN).into())?);
                all([
                    end(AtLeast, -1.0).filter(|_| comparison != AtMost),
                    end(AtMost, 1.0).filter(|_| comparison != AtLeast),
                ])
            }
            // Any collation finds the same bytes equal, and this can use an index.
            (Value::Text(_), text) if comparison != Equal => {
                let (column, value) = (self.dialect.to_bytes(tested), self.dialect.to_bytes(SLOT));
                Some(Sql::new(format!("{column} {} {value}", operator(comparison)), [text]))
            }
            (_, value) => simply(comparison, value),
        }
    }

    /// `Less` or `AtLeast`. Both keep their meaning on a coarser clock if the time is rounded up to its next step.
    pub(crate) fn compare_time(self, comparison: Comparison, nanoseconds: i128) -> Test {
        let round_up = |unit: i64| time::checked(-(-nanoseconds).div_euclid(unit.into()) * i128::from(unit));
        let cast = |ty: &str, text| (format!("CAST({SLOT} AS {ty})"), Bound::Text(text));
        let (slot, value) = match self.column.kind {
            Kind::Integer => (SLOT.to_owned(), Bound::Long(round_up(1)?)),
            // PostgreSQL would read a text again for each row.
            Kind::Date | Kind::Timestamp { .. } if self.dialect == Dialect::PostgreSql => {
                let is_instant = matches!(self.column.kind, Kind::Timestamp { is_instant: true, .. });
                let zone = if is_instant { " AT TIME ZONE 'UTC'" } else { "" };
                (format!("{SLOT}{zone}"), Bound::Timestamp(round_up(MICROSECOND)?))
            }
            Kind::Date => cast("DATE", show_date(round_up(DAY)? / DAY)),
            Kind::Timestamp { unit: 1, is_instant: false } => {
                // DuckDB cannot read the times near either end of this type.
                let time = round_up(1).filter(|time| time.abs() < i64::MAX - 2 * DAY)?;
                cast("TIMESTAMP_NS", show_timestamp(time))
            }
            Kind::Timestamp { unit: 1, .. } => return None,
            Kind::Timestamp { unit, is_instant } => {
                let mut text = show_timestamp(round_up(unit)?);
                text.replace_range(text.len() - "000".len().., if is_instant { "Z" } else { "" });
                cast(self.dialect.timestamp(is_instant), text)
            }
            _ => return None,
        };
        Some(Sql::new(format!("{} {} {slot}", self.column.tested, operator(comparison)), [value]))
    }

    /// q's `in` has no tolerance.
    pub(crate) fn among(self, items: &[Value], is_wanted: bool) -> Test {
        if self.column.field.ty.is_temporal() {
            let each = |comparison| items.iter().map(move |item| self.compare(comparison, item));
            return if is_wanted { any(each(Equal)) } else { all(each(NotEqual)) };
        }
        let values = items.iter().filter(|item| !item.is_null()).map(bound).collect::<Option<Vec<_>>>()?;
        let has_null = values.len() < items.len();
        let is_by_bytes = !is_wanted && self.column.kind == Kind::Text;
        let side = |sql: &str| if is_by_bytes { self.dialect.to_bytes(sql) } else { sql.to_owned() };
        let of_others = match values.len() {
            0 => (!is_wanted).then(|| self.is_known()),
            count => {
                let (not, list) = (if is_wanted { "" } else { "NOT " }, vec![side(SLOT); count].join(", "));
                Some(Some(Sql::new(format!("{} {not}IN ({list})", side(&self.column.tested)), values)))
            }
        };
        any(of_others.into_iter().chain(self.nulls_if(has_null == is_wanted)))
    }

    /// Only the plain start of a pattern is sent.
    pub(crate) fn like(self, pattern: &Value) -> Test {
        let Value::Text(pattern) = pattern else { return None };
        let start = pattern.split(['*', '?', '[']).next().filter(|start| !start.is_empty())?;
        let collation = if self.dialect == Dialect::PostgreSql { " COLLATE \"C\"" } else { "" };
        Some(Sql::new(format!("STARTS_WITH({}{collation}, {SLOT})", self.column.tested), [bound(&start.into())?]))
    }

    pub(crate) fn is_known(self) -> Test {
        Some(Sql::new(format!("{} IS NOT NULL", self.column.tested), []))
    }

    /// A test for each of the things that are null in q.
    fn nulls_if(self, do_pass: bool) -> impl Iterator<Item = Test> {
        let tested = &self.column.tested;
        let other = match self.column.kind {
            Kind::Float => Some(self.dialect.is_nan(tested)),
            Kind::Text => Some(format!("{tested} = ''")),
            _ => None,
        };
        let tests = [format!("{tested} IS NULL")].into_iter().chain(other);
        tests.filter(move |_| do_pass).map(|test| Some(Sql::new(test, [])))
    }
}

/// A value, if every database takes it.
fn bound(value: &Value) -> Option<Bound> {
    match value {
        Value::Int(_, int) => Some(Bound::Long(*int)),
        Value::Float(float) if float.is_finite() => Some(Bound::Float(*float)),
        Value::Text(text) if !text.contains('\0') => Some(Bound::Text(text.clone())),
        _ => None,
    }
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match order {
        Ordering::Less => matches!(comparison, Less | AtMost | NotEqual),
        Ordering::Equal => matches!(comparison, Equal | AtMost | AtLeast),
        Ordering::Greater => matches!(comparison, More | AtLeast | NotEqual),
    }
}

fn operator(comparison: Comparison) -> &'static str {
    Function::from(comparison).name()
}
