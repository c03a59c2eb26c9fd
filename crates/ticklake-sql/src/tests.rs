//! BigQuery's SQL, which no test can run. `bigquery.sql` has what is expected, and python/tests/test_sql.py parses that.

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use ticklake_api::SqlTable;
use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_gateway::Selection;

use crate::dialect::Dialect;
use crate::select;
use crate::table::Mapping;

fn trades(time: DataType) -> Mapping {
    let fields = Fields::from(vec![
        Field::new("ts", time, true),
        Field::new("sym", DataType::Utf8, true),
        Field::new("price", DataType::Decimal128(38, 9), true),
        Field::new("volume", DataType::Int64, true),
        Field::new("odd", DataType::Boolean, true),
        Field::new("settles", DataType::Date32, true),
        Field::new("a`b", DataType::new_list(DataType::Int64, true), true),
        Field::new("seq", DataType::Int64, true),
    ]);
    let [time, id, order] = ["ts", "sym", "seq"].map(|name| Some(name.to_owned()));
    let settings = SqlTable { name: "my-project.market.trades".to_owned(), time, id, order };
    Mapping::new(Dialect::BigQuery, "trade", &settings, &fields, None).unwrap()
}

#[test]
fn bigquery_is_asked_in_its_own_dialect() {
    let instants = trades(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
    let (readings, integers) = (trades(DataType::Timestamp(TimeUnit::Microsecond, None)), trades(DataType::Int64));
    let conditions =
        ["sym in `A`B", "sym<`M", "sym like \"A*\"", "not price>=5", "odd", "settles>1970.01.02", "0=volume mod 2"];
    let selection = Selection {
        table: instants.table.clone(),
        columns: instants.table.schema.clone(),
        during: 1..DAY,
        conditions: conditions.map(|text| ticklake_q::parse(text, 0).unwrap()).into(),
    };
    let statements = [
        select::columns(Dialect::BigQuery, "market.trades"),
        select::ticks(&instants, &selection).unwrap(),
        select::dates(&readings, &(DAY..ALL_TIME.end)),
        select::dates(&integers, &ALL_TIME),
    ];
    assert_eq!(statements.map(|statement| format!("{statement}\n;\n")).concat(), include_str!("bigquery.sql"));
}
