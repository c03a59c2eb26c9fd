//! Looks for what is often wrong in tick data.
//!
//! Each check of ticks is a condition in q, which the engine counts for each id on each UTC date.

use std::collections::BTreeSet;
use std::sync::Arc;

use ticklake_core::plan::{Aggregation, Named, Operator, Period, Plan};
use ticklake_core::time::{MINUTE, midnight, parse_span, show_date, show_timestamp};
use ticklake_core::{Batch, Catalog, Context, Error, Expr, Result, Table, Type, Value};
use ticklake_ingest::is_price;
use ticklake_store::DateSummary;

use crate::Database;

/// Unless a length is given, a gap is longer than this and than `USUAL_WAITS` of its id's median wait between ticks.
const SHORTEST_GAP: i64 = 5 * MINUTE;
/// If ticks come at random, one wait in a billion is this many times the median.
const USUAL_WAITS: i64 = 30;
/// A date is unusual with this many times more or fewer ticks than the median of the `NEIGHBOURS` on either side.
const UNUSUAL_FACTOR: u64 = 3;
const NEIGHBOURS: usize = 10;

/// What counts as wrong.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckOptions {
    /// How long an id may go without a tick, such as `00:10`. By default it depends on how often the id ticks.
    pub gap: Option<String>,
    /// By how many percent a price may stand out from both its neighbours.
    pub spike: f64,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { gap: None, spike: 10.0 }
    }
}

/// One kind of thing that looks wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// `gaps`, `missing weekdays`, `days of unusual size`, `zero or negative prices`, `crossed quotes` or `spikes`.
    pub check: &'static str,
    /// The columns that it is in.
    pub columns: Vec<String>,
    /// How many ticks or dates are like this.
    pub count: u64,
    /// The earliest of them, in words. Times are UTC.
    pub example: String,
}

/// A check of ticks. In its q, `t` is the time, `x` and `y` are its columns, and `none` is a null of any type.
struct Rule {
    check: &'static str,
    columns: Vec<String>,
    /// The ticks that take part, if not all.
    among: Option<&'static str>,
    is_wrong: String,
    /// The values that an example shows, each after its words.
    shown: &'static [(&'static str, &'static str)],
}

impl Database {
    /// What looks wrong in a table: gaps, zero or negative prices, crossed quotes, spikes, and dates that are missing or
    /// of unusual size. Prices and quotes are known by their columns' names.
    ///
    /// # Errors
    /// If there is no such table of ticks, an option is out of range, or a file is damaged.
    pub fn check(&self, table: &str, options: &CheckOptions) -> Result<Vec<Finding>> {
        let snapshot = self.snapshot()?;
        let (table, dates) = (snapshot.table(table)?, snapshot.dates(table)?);
        let (time, id) = table.time_and_id()?;
        let checker = Checker { catalog: snapshot.clone(), context: &self.context, table, time, id };
        let mut findings = Vec::from_iter(missing_weekdays(&dates).into_iter().chain(unusual_days(&dates)));
        for rule in rules(table, time, options)? {
            findings.extend(checker.finding(rule, &dates)?);
        }
        Ok(findings)
    }
}

fn rules(table: &Table, time: &str, CheckOptions { gap, spike }: &CheckOptions) -> Result<Vec<Rule>> {
    if !(spike.is_finite() && *spike > 0.0) {
        return Err(Error::invalid(format!("spike: {spike} is not a percentage above 0")));
    }
    let wait = "(`long$t-prev t)";
    let longest = match gap {
        None => format!("{SHORTEST_GAP}|{USUAL_WAITS}*0f^med ?[{wait}>0;{wait};0N]"),
        Some(gap) => match parse_span(gap.as_bytes()) {
            Some((_, span @ 0..)) => span.to_string(),
            _ => {
                return Err(Error::invalid(format!(
                    "gap: \"{gap}\" is not a length of time such as 00:10 or 00:00:30"
                )));
            }
        },
    };
    let rule = |check, columns: &[&str], among, is_wrong: &str, shown| {
        let columns = columns.iter().map(|name| (*name).to_owned()).collect();
        Rule { check, columns, among, is_wrong: is_wrong.to_owned(), shown }
    };
    let mut rules = vec![rule("gaps", &[time], None, &format!("{wait}>{longest}"), &[("no tick since", "prev t")])];

    let prices = table.schema.iter().filter(|field| field.ty.is_number() && is_price(&field.name));
    let prices: Vec<&str> = prices.map(|field| field.name.as_str()).collect();
    for price in &prices {
        rules.push(rule("zero or negative prices", &[price], None, "(x<=0)&not null x", &[("price", "x")]));
    }
    for bid in prices.iter().filter(|name| name.to_lowercase().contains("bid")) {
        let is_its_ask = |name: &&&str| {
            ["ask", "offer"].iter().any(|ask| bid.to_lowercase().replace("bid", ask) == name.to_lowercase())
        };
        // An ask of zero stands for none.
        let crossed =
            |ask: &&str| rule("crossed quotes", &[bid, ask], None, "(x>y)&y>0", &[("bid", "x"), ("above ask", "y")]);
        rules.extend(prices.iter().find(is_its_ask).map(crossed));
    }
    let (ratio, lesser, greater) = (1.0 + spike / 100.0, "(prev[x]&next x)", "(prev[x]|next x)");
    let is_spike = format!("(not null prev x)&(not null next x)&(x>{ratio:?}*{greater})|{lesser}>{ratio:?}*x");
    for price in &prices {
        rules.push(rule(
            "spikes",
            &[price],
            Some("x>0"),
            &is_spike,
            &[("price", "x"), ("after", "prev x"), ("and before", "next x")],
        ));
    }
    Ok(rules)
}

struct Checker<'a> {
    catalog: Arc<dyn Catalog>,
    context: &'a Context,
    table: &'a Table,
    time: &'a str,
    id: &'a str,
}

impl Checker<'_> {
    fn finding(&self, rule: Rule, dates: &[DateSummary]) -> Result<Option<Finding>> {
        let (mut count, mut example) = (0, None);
        for on in dates {
            let counts = self.by_id(&rule, on.date, &[format!("sum {}", rule.is_wrong)])?;
            count += counts.columns()[1].as_ints().iter().sum::<i64>() as u64;
            if count > 0 && example.is_none() {
                example = Some(self.example(&rule, on.date)?);
            }
        }
        Ok(example.map(|example| Finding { check: rule.check, columns: rule.columns, count, example }))
    }

    /// The earliest tick of a date that is wrong.
    fn example(&self, rule: &Rule, date: i64) -> Result<String> {
        // Taken at the first wrong tick alone, a value is its group's greatest.
        let is_first = format!("({wrong})&1=sums {wrong}", wrong = rule.is_wrong);
        let values = ["t"].into_iter().chain(rule.shown.iter().map(|(_, value)| *value));
        let outputs: Vec<String> = values.map(|value| format!("max ?[{is_first};{value};none]")).collect();
        let firsts = self.by_id(rule, date, &outputs)?;
        let times = &firsts.columns()[1];
        let row = (0..firsts.rows()).filter(|row| !times.is_null(*row)).min_by_key(|row| times.as_ints()[*row]);
        let row = row.ok_or_else(|| Error::internal("a tick that was counted was not found"))?;
        let show = |column: usize| match firsts.columns()[column].value(row) {
            Value::Int(Type::Timestamp, time) => show_timestamp(time),
            Value::Text(id) => id,
            number => number.to_string(),
        };
        let values = rule.shown.iter().zip(2..).map(|((words, _), column)| format!("{words} {}", show(column)));
        Ok(format!("{} at {}: {}", show(0), show(1), values.collect::<Vec<_>>().join(" ")))
    }

    /// Each id of a date, with these aggregates of its ticks.
    fn by_id(&self, rule: &Rule, date: i64, outputs: &[String]) -> Result<Batch> {
        let column = |name: &str| match name {
            "t" => Expr::column(self.time),
            "x" => Expr::column(&rule.columns[0]),
            "y" => Expr::column(&rule.columns[1]),
            _ => Expr::Literal(Value::Null),
        };
        let parse = |text: &str| {
            let parsed = ticklake_q::parse(text, 0)?;
            Ok(parsed.rewrite(&mut |expr| if let Expr::Column(name) = expr { Some(column(name)) } else { None }))
        };
        let during =
            Operator::During { column: self.time.to_owned(), period: Period::of(midnight(date)..midnight(date + 1)) };
        let mut plan = Plan::Scan(self.table.name.clone()).then(during);
        if let Some(among) = rule.among {
            plan = plan.then(Operator::Filter(parse(among)?));
        }
        let outputs = outputs
            .iter()
            .enumerate()
            .map(|(place, text)| Ok(Named::new(format!("{}.{place}", self.id), parse(text)?)));
        let (keys, outputs) = (vec![Named::column(self.id)], outputs.collect::<Result<_>>()?);
        let plan =
            plan.then(Operator::Aggregate(Aggregation { buckets: None, keys, outputs, group_of_nothing: false }));
        ticklake_engine::run(&plan.into(), self.catalog.clone(), self.context)?.collect("a check")
    }
}

/// Saturday is 5 and Sunday 6. Other days are all 0, since they are alike.
fn kind_of_day(date: i64) -> i64 {
    Some((date + 3).rem_euclid(7)).filter(|weekday| *weekday >= 5).unwrap_or(0)
}

fn of_dates(check: &'static str, mut examples: impl Iterator<Item = String>) -> Option<Finding> {
    Some(Finding { check, columns: Vec::new(), example: examples.next()?, count: 1 + examples.count() as u64 })
}

fn missing_weekdays(dates: &[DateSummary]) -> Option<Finding> {
    let missing =
        dates.windows(2).flat_map(|pair| pair[0].date + 1..pair[1].date).filter(|date| kind_of_day(*date) == 0);
    of_dates("missing weekdays", missing.map(|date| format!("{} has no ticks", show_date(date))))
}

/// Weekdays are compared with weekdays, Saturdays with Saturdays and Sundays with Sundays.
fn unusual_days(dates: &[DateSummary]) -> Option<Finding> {
    let mut unusual = BTreeSet::new();
    for kind in [0, 5, 6] {
        let alike: Vec<&DateSummary> = dates.iter().filter(|on| kind_of_day(on.date) == kind).collect();
        for (place, on) in alike.iter().enumerate().filter(|_| alike.len() > 2) {
            let around = &alike[place.saturating_sub(NEIGHBOURS)..alike.len().min(place + NEIGHBOURS + 1)];
            let mut sizes: Vec<u64> = around.iter().map(|on| on.rows).collect();
            let usual = *sizes.select_nth_unstable(around.len() / 2).1;
            if on.rows.max(usual) > UNUSUAL_FACTOR * on.rows.min(usual) {
                unusual.insert((on.date, on.rows, usual));
            }
        }
    }
    let describe = |(date, rows, usual)| format!("{} has {rows} ticks, where {usual} is usual", show_date(date));
    of_dates("days of unusual size", unusual.into_iter().map(describe))
}
