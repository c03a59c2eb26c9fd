//! The types that each function takes and gives.

use Type::{Boolean, Date, Float, Int, Long, Timespan, Timestamp};

use super::{Aggregate, Function, MOST_DEGREES, Part, RowFunction, Uniform};
use crate::Type;

/// The types to which a call's arguments are converted, and the type of its result.
pub(super) struct Signature {
    pub(super) takes: Vec<Type>,
    pub(super) gives: Type,
}

fn signature(takes: impl Into<Vec<Type>>, gives: Type) -> Option<Signature> {
    Some(Signature { takes: takes.into(), gives })
}

/// The signature of a call with arguments of these types, or nothing if it is a type error.
pub(super) fn of(function: &Function, types: &[Type]) -> Option<Signature> {
    match function {
        Function::Word(state, _) => signature(of_aggregate(state.aggregate, types)?.takes, Long),
        Function::Merged(..) | Function::Row(RowFunction::Finish(_)) if types.iter().any(|ty| *ty != Long) => None,
        Function::Merged(_, Some(_)) => signature(types, Long),
        Function::Merged(state, None) | Function::Row(RowFunction::Finish(state)) => {
            let arguments = *Function::Aggregate(state.aggregate).arity().start();
            signature(types, of_aggregate(state.aggregate, [state.input, Float].get(..arguments)?)?.gives)
        }
        Function::Row(function) => of_row_function(function, types),
        Function::Sampled { aggregate: Aggregate::First | Aggregate::Last, .. } if let &[x, skipped] = types => {
            signature([x, x.widen(skipped)?], x)
        }
        Function::Aggregate(aggregate) | Function::Sampled { aggregate, .. } => of_aggregate(*aggregate, types),
        Function::Ahead(_) => signature(types, Long),
        Function::Uniform(uniform) => of_uniform(*uniform, types),
        Function::Distinct | Function::By => signature(types, types[0]),
    }
}

/// The type that holds them all. In expressions an int is a long.
fn widest(types: &[Type]) -> Option<Type> {
    let widest = types.iter().try_fold(*types.first()?, |widest, ty| widest.widen(*ty))?;
    Some(if widest == Int { Long } else { widest })
}

/// Long or float, if they are all numbers or booleans.
fn arithmetic(types: &[Type]) -> Option<Type> {
    widest(types)?.widen(Long)
}

/// Whether values of a type are amounts, which can be totalled.
fn is_amount(ty: Type) -> bool {
    ty.is_arithmetic() || ty.is_span()
}

fn of_row_function(function: &RowFunction, types: &[Type]) -> Option<Signature> {
    use RowFunction::*;
    let all = |ty: Type, gives: Type| signature(vec![ty; types.len()], gives);
    match (function, types) {
        (Add | Subtract | Multiply, &[x, y]) if x.is_temporal() || y.is_temporal() => {
            of_temporal_arithmetic(function, x, y)
        }
        (Neg | Abs, &[x]) if x.is_span() => all(x, x),
        (Add | Subtract | Multiply | Div | Mod | Neg | Abs, _) => arithmetic(types).and_then(|ty| all(ty, ty)),
        (Divide, &[x, y]) if x.is_span() && y.is_span() => all(x.max(y), Float),
        (Divide | Power | Sqrt | Exp | Log, _) => arithmetic(types).and(all(Float, Float)),
        (Signum, &[x]) if x.is_span() => all(x, Long),
        (Floor | Ceiling | Signum, _) => all(arithmetic(types)?, Long),
        (Compare(_) | In, _) => {
            // A timestamp is compared with a span by its time of day, cut to the span's unit.
            let spans: Vec<Type> = types.iter().copied().filter(|ty| *ty != Timestamp).collect();
            all(widest(&spans).filter(|ty| ty.is_span()).or_else(|| widest(types))?, Boolean)
        }
        (Like, &[x, y]) if x.is_text() && y.is_text() => signature(types, Boolean),
        (Lesser | Greater, _) => widest(types).filter(|ty| !ty.is_text()).and_then(|ty| all(ty, ty)),
        (Coalesce, _) => widest(types).and_then(|ty| all(ty, ty)),
        (If, [Boolean, branches @ ..]) => widest(branches).and_then(|ty| signature([Boolean, ty, ty], ty)),
        (Xbar, &[size, x]) if size.is_whole() && x.is_temporal() => signature([Long, x], x),
        (Xbar, &[size, x]) if size.is_span() && x.is_point() => signature([Timespan, Timestamp], Timestamp),
        (Xbar, &[size, x]) if size.is_span() && x.is_span() => all(size.max(x), size.max(x)),
        (Xbar, _) => arithmetic(types).and_then(|ty| all(ty, ty)),
        (&Cast(to), &[from]) if can_cast(from, to) => all(from, if to == Int { Long } else { to }),
        (Part(self::Part::Year | self::Part::Month | self::Part::Day), &[x]) if x.is_point() => all(Date, Long),
        (Part(self::Part::Hour | self::Part::Minute | self::Part::Second), &[x]) if x.is_temporal() => {
            all(Timespan, Long)
        }
        (Lookup(_), &[x]) if x.is_text() => all(x, Type::Symbol),
        (Wall(_) | Later { .. }, &[x]) if x.is_point() => all(Timestamp, Timestamp),
        _ => None,
    }
}

fn can_cast(from: Type, to: Type) -> bool {
    match to {
        _ if to.is_text() || from.is_text() => to.is_text() && from.is_text(),
        _ if to.is_point() => from.is_point(),
        _ if to.is_span() => from.is_temporal(),
        _ => true,
    }
}

fn of_temporal_arithmetic(function: &RowFunction, x: Type, y: Type) -> Option<Signature> {
    use RowFunction::{Add, Multiply, Subtract};
    let wider = x.max(y);
    match function {
        Multiply if x.is_span() && y.is_whole() => signature([x, Long], x),
        Add | Subtract if y.is_whole() => signature([x, Long], x),
        _ if x.is_whole() && (y.is_span() || *function == Add) => signature([Long, y], y),
        Add | Subtract if x.is_point() && y.is_span() => signature([Timestamp, Timespan], Timestamp),
        Add if x.is_span() && y.is_point() => signature([Timespan, Timestamp], Timestamp),
        Add | Subtract if x.is_span() && y.is_span() => signature([wider, wider], wider),
        Subtract if x.is_point() && y.is_point() => {
            signature([wider, wider], if wider == Timestamp { Timespan } else { Long })
        }
        _ => None,
    }
}

fn of_aggregate(aggregate: Aggregate, types: &[Type]) -> Option<Signature> {
    use Aggregate::*;
    match (aggregate, types) {
        (Count | NumDistinct, _) => signature(types, Long),
        (AtExtreme { .. }, &[by, x]) if !by.is_text() => signature(types, x),
        (Moment(degree), _) if !(1..=MOST_DEGREES).contains(&degree) => None,
        (Slope | Intercept | Moment(_) | Percentile { .. } | TimeWeighted { .. } | Decayed { .. } | ReturnRatio, _) => {
            arithmetic(types).and(signature(vec![Float; types.len()], Float))
        }
        (First | Last, &[x]) => signature(types, x),
        (Min | Max, &[x]) if !x.is_text() => signature(types, x),
        (Sum, &[x]) if x.is_span() => signature(types, x),
        (Sum | Prd, _) => arithmetic(types).and_then(|ty| signature([ty], ty)),
        (Avg | Med, &[x @ (Timestamp | Timespan)]) => signature(types, x),
        (Avg | Med, &[x]) if x.is_temporal() => signature([Long], Float),
        (Avg | Med, _) => signature([arithmetic(types)?], Float),
        (Wsum | Wavg, &[weight, x]) if weight.is_whole() && is_amount(x) => signature([Long, Float], Float),
        (Var | Dev | Svar | Sdev | Wsum | Wavg | Cov | Scov | Cor, _) if types.iter().all(|ty| is_amount(*ty)) => {
            signature(vec![Float; types.len()], Float)
        }
        _ => None,
    }
}

fn of_uniform(uniform: Uniform, types: &[Type]) -> Option<Signature> {
    use Uniform::*;
    match (uniform, types) {
        (Prev | Next | Fills, &[x]) => signature(types, x),
        (Xprev, &[rows, x]) if rows.is_whole() => signature([Long, x], x),
        (Deltas, &[x]) => {
            of_row_function(&RowFunction::Subtract, &[x, x]).and_then(|of| signature([of.takes[0]], of.gives))
        }
        (Ratios, &[x]) if is_amount(x) => signature([Float], Float),
        (Differ, _) => signature(types, Boolean),
        (Running(aggregate), _) => of_aggregate(aggregate, types),
        (Moving(aggregate), &[rows, x]) if rows.is_whole() => {
            of_aggregate(aggregate, &[x]).and_then(|of| signature([Long, of.takes[0]], of.gives))
        }
        (Ema, _) => arithmetic(types).and(signature([Float, Float], Float)),
        _ => None,
    }
}
