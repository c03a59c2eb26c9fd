//! Splits an aggregation in two: each place gives states for each group and pane, and the same aggregation merges those.
//!
//! The states are the ones that bars store. Spans come in order of time, so `first` and `last` need nothing more, unless
//! shards share a span. Then each id has states of its own, with the times of its first and last ticks.

use ticklake_core::expr::{Aggregate, Function, RowFunction, State, bind};
use ticklake_core::plan::{Aggregation, Buckets, Holidays, Named, Operator, Plan};
use ticklake_core::{Expr, Result, Schema};

use super::{Chain, Part, Splitter};
use crate::feed::ascending;

const PANE: &str = "pane";
const EXCHANGE: &str = "exchange";
const SHARD_ID: &str = "id";

/// The columns that hold the states of some outputs.
struct States<'a> {
    input: &'a Schema,
    columns: Vec<Named>,
}

impl Splitter<'_> {
    /// The plan that merges an aggregation's states, if all its outputs have them.
    pub(super) fn states(&mut self, chain: &Chain, aggregation: &Aggregation) -> Result<Option<Plan>> {
        let Some(mut feed) = self.division.ticks(chain)? else { return Ok(None) };
        let (time, _) = self.division.catalog.table(&chain.table)?.time_and_id()?;
        let input = self.division.schema(&chain.plan())?;
        let mut states = States { input: &input, columns: Vec::new() };
        let merged = |output: &Named| Some(Named::new(&output.name, states.merged(&output.expr)?));
        let Some(outputs) = aggregation.outputs.iter().map(merged).collect() else { return Ok(None) };
        // The panes of such a window are not in tick order.
        let is_scattered = |buckets: &Buckets| buckets.window.is_some() && chain.name_of(time) != Some(&buckets.column);
        if aggregation.buckets.iter().any(is_scattered) {
            return Ok(None);
        }

        let mut merge = Aggregation { outputs, ..aggregation.clone() };
        let mut keys = Vec::new();
        for (place, key) in merge.keys.iter_mut().enumerate() {
            let name = format!("key{place}");
            keys.push(Named::new(&name, std::mem::replace(&mut key.expr, Expr::column(&name))));
        }
        let mut group: Vec<Expr> = merge.keys.iter().map(|key| key.expr.clone()).collect();
        let panes = merge.buckets.as_mut().map(|buckets| {
            if let Some(Holidays::ByExchange { column, .. }) = buckets.rack.as_mut().map(|rack| &mut rack.holidays) {
                keys.push(Named::new(EXCHANGE, Expr::column(std::mem::replace(column, EXCHANGE.to_owned()))));
            }
            group.push(Expr::column(PANE));
            let column = std::mem::replace(&mut buckets.column, PANE.to_owned());
            Buckets { column, name: PANE.to_owned(), size: buckets.pane(), window: None, rack: None, ..buckets.clone() }
        });

        let order = feed.order.take().filter(|_| states.columns.iter().any(|state| end_of(state).is_some()));
        let is_windowed = aggregation.buckets.iter().any(|buckets| buckets.window.is_some());
        let picks = order.map(|[time, id]| {
            let picks = states.picked(&time, &group);
            let columns = panes.iter().map(|_| PANE).chain(keys.iter().map(|key| key.name.as_str())).map(Named::column);
            let picks = Operator::Project(columns.chain(picks).collect());
            keys.push(Named::new(SHARD_ID, Expr::column(id)));
            [ascending(is_windowed.then_some(PANE).into_iter().chain([SHARD_ID])), picks]
        });
        let partial = Aggregation { buckets: panes, keys, outputs: states.columns, group_of_nothing: false };
        let arrived = self.add(Part::States(feed.then(&Operator::Aggregate(partial))));
        Ok(Some(picks.into_iter().flatten().fold(arrived, Plan::then).then(Operator::Aggregate(merge))))
    }
}

/// Leaves out the states that nobody reads. A rack reads the exchanges in a pass of its own, and only that pass may have
/// them as a key: it would split a group's ticks, and so lose their order.
pub(crate) fn keep_wanted(mut plan: Plan, wanted: &Schema) -> Plan {
    if let Plan::Apply(_, operator) = &mut plan
        && let Operator::Aggregate(partial) = &mut **operator
    {
        partial.keys.retain(|key| wanted.has(&key.name));
        partial.outputs.retain(|state| wanted.has(&state.name));
        partial.buckets.take_if(|_| !wanted.has(PANE));
    }
    plan
}

/// Whether a state is of a group's last row or of its first, if it is of either.
fn end_of(state: &Named) -> Option<bool> {
    let Expr::Call(Function::Aggregate(end @ (Aggregate::First | Aggregate::Last)), _) = &state.expr else {
        return None;
    };
    Some(*end == Aggregate::Last)
}

impl States<'_> {
    fn column(&mut self, state: Expr) -> Expr {
        let place = self.columns.iter().position(|known| known.expr == state).unwrap_or_else(|| {
            self.columns.push(Named::new(format!("state{}", self.columns.len()), state));
            self.columns.len() - 1
        });
        Expr::column(&self.columns[place].name)
    }

    /// An output in terms of states, if it is a row-wise function of mergeable aggregates of row-wise expressions.
    fn merged(&mut self, output: &Expr) -> Option<Expr> {
        use Aggregate::{Count, First, Last, Max, Min, Sum};
        let mut each = |items: &[Expr]| items.iter().map(|item| self.merged(item)).collect::<Option<Vec<_>>>();
        let (function, arguments) = match output {
            Expr::Column(_) => return None,
            Expr::Literal(_) => return Some(output.clone()),
            Expr::List(items) => return each(items).map(Expr::List),
            Expr::Call(function @ Function::Row(_), arguments) => {
                return Some(Expr::Call(function.clone(), each(arguments)?));
            }
            Expr::Call(function, arguments) => (function, arguments),
        };
        let typed = bind(output, self.input).ok().filter(|_| arguments.iter().all(Expr::is_row_wise))?;
        let (state, word) = match *function {
            Function::Aggregate(Count) => return Some(Expr::call(Sum, [self.column(Expr::call(Count, []))])),
            Function::Aggregate(aggregate @ (First | Last | Min | Max)) => {
                // A column holds a minute as a timespan and a month as a date.
                let narrower = Some(typed.ty).filter(|ty| *ty != ty.stored()).map(RowFunction::Cast);
                let values =
                    narrower.into_iter().fold(self.column(output.clone()), |wide, cast| Expr::call(cast, [wide]));
                return Some(Expr::call(aggregate, [values]));
            }
            Function::Aggregate(aggregate) => (State { aggregate, input: typed.arguments().first()?.ty }, None),
            Function::Word(state, word) => (state, Some(word)),
            Function::Merged(state, word) => (state, word),
            _ => return None,
        };
        let of_word = |word| match function {
            Function::Merged(..) => Function::Merged(state, Some(word)),
            _ => Function::Word(state, word),
        };
        let words =
            (0..ticklake_engine::words_of(state)).map(|word| self.column(Expr::call(of_word(word), arguments.clone())));
        Some(Expr::Call(Function::Merged(state, word), words.collect())).filter(|merged| !merged.children().is_empty())
    }

    /// Each state, where a `first` or a `last` has become that of all the ids in its group. The rows must ascend by id.
    fn picked(&mut self, time: &str, group: &[Expr]) -> Vec<Named> {
        let states = self.columns.clone();
        let pick = |state: Named| {
            let Some(is_last) = end_of(&state) else { return Named::column(&state.name) };
            let times =
                self.column(Expr::call(if is_last { Aggregate::Max } else { Aggregate::Min }, [Expr::column(time)]));
            let pick = Aggregate::AtExtreme { highest: is_last, latest: is_last };
            let pick = Expr::call(pick, [times, Expr::column(&state.name)]);
            Named::new(
                state.name,
                if group.is_empty() { pick } else { Expr::call(Function::By, [&[pick], group].concat()) },
            )
        };
        states.into_iter().map(pick).collect()
    }
}
