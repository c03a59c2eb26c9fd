//! Splits a bar's columns into the pieces that are stored.

use std::hash::Hasher;

use ticklake_core::expr::{Aggregate, Function, RowFunction, State, bind};
use ticklake_core::plan::Named;
use ticklake_core::{Error, Expr, Field, Result, Schema};

use super::BarColumn;

/// A stored column.
pub(super) struct Piece {
    pub(super) field: Field,
    /// How it is computed, from ticks or from shorter bars.
    pub(super) expr: Expr,
    /// How it is computed from the same piece of shorter bars, if it can be.
    pub(super) merged: Option<Expr>,
}

impl Piece {
    /// The piece that holds an expression's value over `input`.
    pub(super) fn of(expr: Expr, input: &Schema) -> Result<Self> {
        let typed = bind(&expr, input)?;
        // The text is for people. The hash tells apart what the text does not, such as options and the columns' types.
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        hash.write(&serde_json::to_vec(&expr).map_err(Error::internal)?);
        expr.columns()
            .into_iter()
            .try_for_each(|column| input.field(column).map(|field| hash.write(field.ty.name().as_bytes())))?;
        Ok(Self {
            field: Field::new(format!("{:.40} #{:016x}", expr.to_string(), hash.finish()), typed.ty.stored()),
            expr,
            merged: None,
        })
    }

    pub(super) fn named(&self) -> Named {
        Named::new(&self.field.name, self.expr.clone())
    }
}

/// The pieces of a table's minute bars.
pub(super) struct Pieces<'a> {
    pub(super) ticks: &'a Schema,
    pub(super) id: &'a str,
    pub(super) list: Vec<Piece>,
}

/// An aggregate's value in one bar, and over many.
type Values = (Expr, Expr);

impl Pieces<'_> {
    /// Adds the pieces of a column that is `of_ticks`.
    pub(super) fn add(&mut self, name: &str, of_ticks: Expr) -> Result<BarColumn> {
        let (of_bar, of_bars) = if rolls_up(&of_ticks) {
            self.split(&of_ticks).map(|(of_bar, of_bars)| (of_bar, Some(of_bars)))?
        } else {
            (self.keep(Piece::of(of_ticks.clone(), self.ticks)?), None)
        };
        Ok(BarColumn { name: name.to_owned(), of_ticks, of_bar, of_bars })
    }

    /// The column that holds a piece, which is stored once however many need it.
    fn keep(&mut self, piece: Piece) -> Expr {
        let column = Expr::column(&piece.field.name);
        if self.list.iter().all(|kept| kept.field != piece.field) {
            self.list.push(piece);
        }
        column
    }

    fn split(&mut self, expr: &Expr) -> Result<Values> {
        let mut parts =
            |items: &[Expr]| items.iter().map(|item| self.split(item)).collect::<Result<(Vec<_>, Vec<_>)>>();
        match expr {
            Expr::Call(Function::Aggregate(aggregate), arguments) => self.aggregate(*aggregate, arguments),
            Expr::Call(function, arguments) => parts(arguments)
                .map(|(one, many)| (Expr::Call(function.clone(), one), Expr::Call(function.clone(), many))),
            Expr::List(items) => parts(items).map(|(one, many)| (Expr::List(one), Expr::List(many))),
            _ => Ok((expr.clone(), expr.clone())),
        }
    }

    fn aggregate(&mut self, aggregate: Aggregate, arguments: &[Expr]) -> Result<Values> {
        use Aggregate::{Avg, Count, First, Last, Max, Min, Sum, Wavg, Wsum};
        let arguments = if aggregate == Count { &[] } else { arguments };
        let call = Expr::call(aggregate, arguments.to_vec());
        let typed = bind(&call, self.ticks)?;
        if matches!(aggregate, First | Last) && arguments == [Expr::column(self.id)] {
            return Ok((Expr::column(self.id), call));
        }
        if matches!(aggregate, First | Last | Min | Max | Count) {
            let merge = |values| Expr::call(if aggregate == Count { Sum } else { aggregate }, [values]);
            let mut piece = Piece::of(call, self.ticks)?;
            piece.merged = Some(merge(Expr::column(&piece.field.name)));
            let value = self.keep(piece);
            let value =
                if typed.ty == typed.ty.stored() { value } else { Expr::call(RowFunction::Cast(typed.ty), [value]) };
            return Ok((value.clone(), merge(value)));
        }
        // A mean's state begins with its total's, so the two share their pieces.
        let input = typed.arguments()[0].ty;
        let kept = match aggregate {
            Sum if input.is_number() => State { aggregate: Avg, input },
            Wsum => State { aggregate: Wavg, input },
            _ => State { aggregate, input },
        };
        let word = |word: usize| Piece::of(Expr::call(Function::Word(kept, word), arguments.to_vec()), self.ticks);
        let pieces = (0..ticklake_engine::words_of(kept)).map(word).collect::<Result<Vec<_>>>()?;
        let mut words: Vec<Expr> = pieces.iter().map(|piece| Expr::column(&piece.field.name)).collect();
        for (word, piece) in pieces.into_iter().enumerate() {
            self.keep(Piece { merged: Some(Expr::call(Function::Merged(kept, Some(word)), words.clone())), ..piece });
        }
        let state = State { aggregate, input };
        words.truncate(ticklake_engine::words_of(state));
        Ok((Expr::call(RowFunction::Finish(state), words.clone()), Expr::call(Function::Merged(state, None), words)))
    }
}

/// Whether an expression is a row-wise function of aggregates that roll up exactly, each of row-wise expressions.
fn rolls_up(expr: &Expr) -> bool {
    use Aggregate::{Avg, Count, First, Last, Max, Min, Sum, Wavg, Wsum};
    match expr {
        Expr::Call(Function::Aggregate(First | Last | Min | Max | Sum | Count | Avg | Wavg | Wsum), arguments) => {
            arguments.iter().all(Expr::is_row_wise)
        }
        Expr::Call(Function::Row(_), _) | Expr::List(_) | Expr::Literal(_) => expr.children().iter().all(rolls_up),
        _ => false,
    }
}
