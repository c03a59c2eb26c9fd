//! Bars as a gateway defines them, for its back ends. Their own settings may differ, and must not change its answers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use ticklake_core::expr::bind;
use ticklake_core::plan::Named;
use ticklake_core::{Error, Field, Result, Schema, Table, Type};

use super::pieces::Piece;
use super::{BarTable, Bars, Level};

/// How the stored columns of a table's bars are computed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BarPieces {
    /// The table of ticks.
    pub source: String,
    minute: Vec<Named>,
    day: Vec<Named>,
}

impl Bars {
    /// All that a plan over the stored tables relies on.
    pub fn pieces(&self) -> BarPieces {
        BarPieces { source: self.source.clone(), minute: self.minute.pieces.clone(), day: self.day.pieces.clone() }
    }

    /// The bars that have these pieces, and no visible column.
    ///
    /// # Errors
    /// If the pieces do not fit the table.
    pub fn of_pieces(source: &Table, pieces: &BarPieces) -> Result<Self> {
        pieces.minute.iter().chain(&pieces.day).try_for_each(|piece| piece.expr.check())?;
        let (time, id) = source.time_and_id()?;
        let keys = [Field::new(time, Type::Timestamp), Field::new(id, Type::Symbol)];
        let table = |level: Level, pieces: &[Named], input: &Schema| {
            let fields = pieces.iter().map(|piece| Ok(Field::new(&piece.name, bind(&piece.expr, input)?.ty.stored())));
            let schema: Schema = keys.iter().cloned().map(Ok).chain(fields).collect::<Result<_>>()?;
            if schema.names().collect::<HashSet<_>>().len() < schema.len() {
                return Err(Error::invalid("two pieces of the bars have one name"));
            }
            let stored = Table { name: level.stored_name(&source.name), schema, ..source.clone() };
            let schema = keys.iter().cloned().collect();
            let visible = Table { name: level.visible_name(&source.name), schema, ..source.clone() };
            Ok(BarTable { visible, stored, shown: [time, id].map(Named::column).into(), pieces: pieces.to_vec() })
        };
        let minute = table(Level::Minute, &pieces.minute, &source.schema)?;
        let day = table(Level::Day, &pieces.day, &minute.stored.schema)?;
        let mut foreign = Vec::new();
        for (piece, field) in pieces.minute.iter().zip(&minute.stored.schema[keys.len()..]) {
            foreign
                .extend((Piece::of(piece.expr.clone(), &source.schema)?.field != *field).then(|| field.name.clone()));
        }
        for (piece, field) in pieces.day.iter().zip(&day.stored.schema[keys.len()..]) {
            let is_known = minute.stored.schema.contains(field)
                || Piece::of(piece.expr.clone(), &minute.stored.schema)?.field == *field;
            foreign.extend((!is_known).then(|| field.name.clone()));
        }
        let (time, id, source) = (time.to_owned(), id.to_owned(), source.name.clone());
        let (columns, day_functions, queries) = Default::default();
        Ok(Self { time, id, source, minute, day, columns, day_functions, queries, foreign })
    }

    /// Whether stored bars may be looked for under the names of these pieces.
    pub fn may_be_stored(&self, pieces: &[&str]) -> bool {
        !self.foreign.iter().any(|name| pieces.contains(&name.as_str()))
    }
}
