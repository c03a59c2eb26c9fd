//! Decides each column's type, and how each file spells its numbers and dates.

use ticklake_core::Type;

use crate::cell::{Basis, Spelling, Tally};
use crate::layout::Slot;
use crate::source::{Source, SourceColumn};
use crate::{DateOrder, DecimalMark};

/// Columns that name instruments, and so are text even if all they hold is `700`, `1E5` or `TRUE`.
const INSTRUMENT_NAMES: [&str; 7] = ["sym", "symbol", "ticker", "ric", "isin", "cusip", "sedol"];

/// Whether a column's name says that it holds numbers, so that text in it is a mistake and not its type.
fn is_quantity(name: &str) -> bool {
    let name = name.to_lowercase();
    ["price", "size", "volume"].iter().any(|end| name.ends_with(end))
        || ["bid", "ask", "qty", "quantity", "amount"].contains(&name.as_str())
}

/// Whether a column's name says that it holds prices, such as `price`, `Bid_Price`, `ask`, `bid_px_00` or `close`.
pub fn is_price(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = name.trim_matches(['<', '>']).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    ["price", "px"].iter().any(|end| name.ends_with(end))
        || ["bid", "ask", "offer", "best_bid", "best_ask", "mid", "last", "open", "high", "low", "close", "vwap"]
            .contains(&name)
}

/// The type of a slot, from the columns that feed it and their files' spellings.
pub(crate) fn slot_type(slot: &Slot, feeds: &[(&SourceColumn, Spelling)], of_ticks: bool) -> (Type, Basis) {
    match (slot.asked, slot.fixed) {
        (Some(ty), _) => return (ty, Basis::Asked),
        (None, Some(ty)) => return (ty, Basis::Fixed),
        (None, None) => {}
    }
    if let Some(ty) = feeds.iter().find_map(|(column, _)| column.preferred) {
        return (ty, Basis::Asked);
    }
    let tally = feeds.iter().fold(Tally::default(), |sum, (column, spelling)| sum + column.evidence.tally(*spelling));
    let is_quantity = of_ticks && is_quantity(&slot.name);
    let is_instrument = INSTRUMENT_NAMES.contains(&slot.name.to_lowercase().as_str());
    let guess = match tally.guess() {
        _ if is_instrument => Some(Type::Symbol),
        Some(ty) if is_quantity && !ty.is_number() => {
            Some(if tally.is_all_digits() { Type::Long } else { Type::Float })
        }
        guess => guess,
    };
    // A day on which every price is whole says nothing of the next.
    let is_whole_price = guess == Some(Type::Long) && is_price(&slot.name) && !tally.has_huge();
    let guess = if is_whole_price { Some(Type::Float) } else { guess };
    let declared = feeds.iter().filter_map(|(column, _)| column.declared);
    match declared.chain(guess).reduce(|first, next| first.widen(next).unwrap_or(first)) {
        Some(Type::Symbol) if !is_instrument && feeds.iter().any(|(column, _)| column.is_varied) => {
            (Type::String, Basis::Inferred)
        }
        Some(ty) => (ty, Basis::Inferred),
        None => (if is_quantity || is_price(&slot.name) { Type::Float } else { Type::Symbol }, Basis::NoValues),
    }
}

/// How each file spells its values. What neither the files nor the options decide stays open, and a cell that depends on
/// it is refused.
pub(crate) fn spellings(sources: &[Source]) -> Vec<Spelling> {
    let has_commas = sources.iter().any(|source| spelling(source, true).decimal == Some(DecimalMark::Comma));
    sources.iter().map(|source| spelling(source, !has_commas)).collect()
}

fn spelling(source: &Source, may_assume_points: bool) -> Spelling {
    let options = &source.options;
    let evidence = || source.contents.columns.iter().chain(&source.date_column).map(|column| &column.evidence);
    let needs = |mark| evidence().any(|evidence| evidence.needs(mark)).then_some(mark);
    let decimal = match source.contents.text.as_ref().map(|text| text.separator) {
        // Here a comma within quotes is as likely to part a list as a number.
        None | Some(b',') => Some(DecimalMark::Point),
        // Semicolons come from the lands of the decimal comma, where `1.234` may be a thousand and more.
        Some(b';') => needs(DecimalMark::Comma).or(needs(DecimalMark::Point)),
        Some(_) => needs(DecimalMark::Point)
            .or(needs(DecimalMark::Comma))
            .or((may_assume_points && evidence().any(|evidence| evidence.has_decimal_points()))
                .then_some(DecimalMark::Point)),
    };
    let votes = |order| evidence().map(|evidence| evidence.only_in(order)).sum::<u64>();
    let date_order = match (votes(DateOrder::DayFirst), votes(DateOrder::MonthFirst)) {
        (0, 0) => None,
        (day_first, month_first) if day_first > month_first => Some(DateOrder::DayFirst),
        _ => Some(DateOrder::MonthFirst),
    };
    Spelling { decimal: options.decimal.or(decimal), date_order: options.date_order.or(date_order) }
}
