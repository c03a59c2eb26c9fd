//! A plan's shape, for those who rewrite it.

use super::{Operator, Plan, Series};
use crate::Result;

impl Plan {
    /// The plans that the last step reads: its input, and then any others.
    pub fn inputs(&self) -> Vec<&Self> {
        let Some((input, operator)) = self.last_step() else { return Vec::new() };
        let others = match operator {
            Operator::Append(plans) => plans.iter().collect(),
            Operator::Beside(plan) => vec![plan],
            Operator::JoinWindows(join) => vec![&join.other.plan],
            Operator::JoinByTime(join) => join.others.iter().map(|other| &other.plan).collect(),
            _ => Vec::new(),
        };
        [vec![input], others].concat()
    }

    /// The same last step, on what `replace` makes of each of its [`Plan::inputs`].
    ///
    /// # Errors
    /// The first that `replace` gives.
    pub fn with_inputs(&self, replace: &mut dyn FnMut(&Self) -> Result<Self>) -> Result<Self> {
        let Some((input, operator)) = self.last_step() else { return Ok(self.clone()) };
        let (input, mut operator) = (replace(input)?, Box::new(operator.clone()));
        let others = match &mut *operator {
            Operator::Append(plans) => plans.iter_mut().collect(),
            Operator::Beside(plan) => vec![plan],
            Operator::JoinWindows(join) => vec![&mut join.other.plan],
            Operator::JoinByTime(join) => join.others.iter_mut().map(|other| &mut other.plan).collect(),
            _ => Vec::new(),
        };
        for other in others {
            *other = replace(other)?;
        }
        Ok(Self::Apply(Box::new(input), operator))
    }

    /// The last step's [`Operator::series`], to change it.
    pub fn series_mut(&mut self) -> Option<&mut Series> {
        let Self::Apply(_, operator) = self else { return None };
        match &mut **operator {
            Operator::Summarise(summary) => Some(&mut summary.series),
            Operator::JoinWindows(join) => Some(&mut join.series),
            Operator::JoinByTime(join) => Some(&mut join.series),
            _ => None,
        }
    }

    /// The table of each scan.
    pub fn scans(&self) -> Vec<&str> {
        match self {
            Self::Scan(table) => vec![table],
            _ => self.inputs().into_iter().flat_map(Self::scans).collect(),
        }
    }
}

impl Operator {
    /// Whether what becomes of a row depends on that row alone.
    pub fn is_row_wise(&self) -> bool {
        match self {
            Self::During { .. } => true,
            Self::Filter(condition) => condition.is_row_wise(),
            Self::Project(columns) => columns.iter().all(|column| column.expr.is_row_wise()),
            _ => false,
        }
    }

    /// How the input is read as series, if this is an operator on those.
    pub fn series(&self) -> Option<&Series> {
        match self {
            Self::Summarise(summary) => Some(&summary.series),
            Self::JoinWindows(join) => Some(&join.series),
            Self::JoinByTime(join) => Some(&join.series),
            _ => None,
        }
    }
}
