//! Tokens to expressions.
//!
//! q has no precedence: a function takes everything on its right. So an expression is a row of functions, each with or
//! without a term on its left, and then a last term. The row is read in a loop and folded from the right; only brackets
//! recurse.

use ticklake_core::expr::{Function, MAX_DEPTH, RowFunction};
use ticklake_core::{Error, Expr, Result, Value};

use crate::further::is_further;
use crate::lexer::{Kind, Token, locate, tokens};
use crate::words::{self, left_out, not_a_function};
use crate::{balanced, check_size, too_deep, with_options};

/// Reads one expression. `now` is the time that `.z.p` and `.z.d` stand for.
///
/// # Errors
/// If the text is not in the supported subset of q, or is too large. The refusal gives the place.
pub fn parse(text: &str, now: i64) -> Result<Expr> {
    let mut parser = Parser::new(text, now)?;
    let expr = parser.phrase()?;
    parser.expect("")?;
    Ok(expr)
}

/// A function that waits for the value on its right.
struct Pending<'a> {
    name: &'a str,
    start: usize,
    /// What stands on its left: nothing, one term, or each term of a run of `&` or of `|`.
    left: Vec<Expr>,
}

pub(crate) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    /// How many brackets and pending functions are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(text: &'a str, now: i64) -> Result<Self> {
        Ok(Self { text, tokens: tokens(text, now)?, next: 0, depth: 0 })
    }

    /// Reads a whole expression.
    pub(crate) fn phrase(&mut self) -> Result<Expr> {
        check_size(self.expression()?)
    }

    /// Reads `name:`, if that comes next.
    pub(crate) fn label(&mut self) -> Result<Option<&'a str>> {
        let name = self.peek(0).text;
        match (&self.peek(0).kind, self.peek(1).text) {
            (Kind::Name, ":") => {
                self.next += 2;
                Ok(Some(name))
            }
            (Kind::Function, ":") => Err(self.refuse(format!("\"{name}\" is a function, so it cannot name a column"))),
            _ => Ok(None),
        }
    }

    /// Steps over the token spelt `text`, if it comes next.
    pub(crate) fn skip(&mut self, text: &str) -> bool {
        let is_next = self.peek(0).text == text;
        self.next += usize::from(is_next);
        is_next
    }

    /// Steps over a closing bracket or, for empty text, the end.
    pub(crate) fn expect(&mut self, text: &str) -> Result<()> {
        if self.skip(text) {
            return Ok(());
        }
        match self.peek(0).text {
            found @ ("," | ":") => Err(self.here(not_a_function(found))),
            _ if text.is_empty() => Err(self.unexpected("the end")),
            _ => Err(self.unexpected(&format!("\"{text}\""))),
        }
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn here(&self, error: Error) -> Error {
        locate(error, self.text, self.peek(0).start)
    }

    fn refuse(&self, message: String) -> Error {
        self.here(Error::invalid(message))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        match self.peek(0).text {
            "" => self.refuse(format!("expected {wanted}, but the text ends")),
            found => self.refuse(format!("expected {wanted}, not \"{found:.40}\"")),
        }
    }

    fn expression(&mut self) -> Result<Expr> {
        let outer_depth = self.depth;
        let mut row: Vec<Pending<'a>> = Vec::new();
        let last = loop {
            self.depth = outer_depth + row.len() + 1;
            if self.depth > MAX_DEPTH {
                return Err(self.here(too_deep()));
            }
            let is_prefix = self.peek(0).kind == Kind::Function && self.peek(1).text != "[";
            let left = if is_prefix { None } else { Some(self.term()?) };
            let Token { text: name, start, .. } = *self.peek(0);
            match (left, row.last_mut()) {
                (None, _) if takes_two(name) || name == "?" => return Err(self.lacks_left_side()),
                (Some(last), _) if !takes_two(name) => break last,
                (Some(left), Some(run)) if joins(name).is_some() && joins(name) == joins(run.name) => {
                    run.left.push(left)
                }
                (left, _) => row.push(Pending { name, start, left: left.into_iter().collect() }),
            }
            self.next += 1;
        };
        self.depth = outer_depth;
        if self.starts_a_value(0) || self.peek(0).text == "[" {
            return Err(self.lacks_function());
        }
        row.into_iter().try_rfold(last, |right, Pending { name, start, left: mut arguments }| {
            arguments.push(right);
            match joins(name) {
                Some(function) => Ok(balanced(&function, arguments).expect("there is a right side")),
                None => apply(name, arguments).map_err(|error| locate(error, self.text, start)),
            }
        })
    }

    fn term(&mut self) -> Result<Expr> {
        if self.skip("(") {
            return self.parenthesised();
        }
        let Token { text, start, .. } = *self.peek(0);
        let term = match &self.peek(0).kind {
            Kind::Constant(constant) => constant.clone(),
            Kind::Name if is_further(text) && self.peek(1).text == "[" => {
                self.next += 2;
                let call = with_options(text, self.items("]")?, &serde_json::Map::new());
                return call.map_err(|error| locate(error, self.text, start));
            }
            Kind::Name => Expr::column(text),
            Kind::Function => {
                self.next += 2;
                return apply(text, self.items("]")?).map_err(|error| locate(error, self.text, start));
            }
            _ if text == ":" => return Err(self.here(not_a_function(text))),
            _ => return Err(self.unexpected("a value")),
        };
        self.next += 1;
        Ok(term)
    }

    /// Reads what follows `(`: one expression, a list, the `(f;x)` of `fby` or its keys `([]a;b)`.
    fn parenthesised(&mut self) -> Result<Expr> {
        if self.skip("[") {
            self.expect("]")?;
            return self.items(")").map(Expr::List);
        }
        if self.peek(0).kind == Kind::Function && self.peek(1).text == ";" {
            let function = words::function(self.peek(0).text).map_err(|error| self.here(error))?;
            self.next += 2;
            let call = Expr::Call(function, self.items(")")?);
            return if matches!(self.peek(0).text, "fby" | ";") { Ok(call) } else { Err(self.unexpected("fby")) };
        }
        let mut items = self.items(")")?;
        Ok(if items.len() == 1 { items.remove(0) } else { Expr::List(items) })
    }

    /// Reads expressions separated by `;`, and the bracket that closes them.
    fn items(&mut self, close: &str) -> Result<Vec<Expr>> {
        let mut items = Vec::new();
        while if items.is_empty() { self.peek(0).text != close } else { self.skip(";") } {
            items.push(self.expression()?);
        }
        self.expect(close)?;
        Ok(items)
    }

    fn starts_a_value(&self, ahead: usize) -> bool {
        match self.peek(ahead) {
            Token { kind: Kind::Function, text, .. } => !takes_two(text),
            Token { kind, text, .. } => matches!(kind, Kind::Constant(_) | Kind::Name) || *text == "(",
        }
    }

    fn lacks_left_side(&self) -> Error {
        self.refuse(match self.peek(0).text {
            "-" => "- needs a value on its left; to negate, write neg".to_owned(),
            "?" => "? is written ?[condition;a;b]".to_owned(),
            name => format!("{name} needs a value on its left"),
        })
    }

    /// The refusal of two values side by side. One of them was probably meant as a function.
    fn lacks_function(&self) -> Error {
        let (before, after) = (&self.tokens[self.next - 1], self.peek(0));
        let is_prefix = before.kind == Kind::Name && (left_out(before.text).is_some() || !self.starts_a_value(1));
        let meant = match after.kind {
            _ if after.text.starts_with('-') => {
                return self.refuse("this - is a sign; to subtract, put a space on both sides or neither".to_owned());
            }
            Kind::Name if !is_prefix => after,
            _ if before.kind == Kind::Name => before,
            _ => return self.unexpected("a function of two values"),
        };
        locate(not_a_function(meant.text), self.text, meant.start)
    }
}

/// Whether `name` is a function that stands between its arguments.
fn takes_two(name: &str) -> bool {
    name == "$" || Function::named(name).is_some_and(|function| function.arity().contains(&2))
}

/// The function, if `name` is one whose long runs are regrouped to keep the tree shallow.
fn joins(name: &str) -> Option<RowFunction> {
    match name {
        "&" | "and" => Some(RowFunction::Lesser),
        "|" | "or" => Some(RowFunction::Greater),
        _ => None,
    }
}

fn apply(name: &str, mut arguments: Vec<Expr>) -> Result<Expr> {
    let is_text = |expr: &Expr| matches!(expr, Expr::Literal(Value::Text(_)));
    match (name, &mut arguments[..]) {
        ("enlist", _) => Ok(Expr::List(arguments)),
        ("$", [Expr::Literal(Value::Text(ty)), Expr::List(texts)]) if ty.is_empty() && texts.iter().all(is_text) => {
            Ok(arguments.remove(1))
        }
        ("$", [Expr::Literal(Value::Text(ty)), text]) if ty.is_empty() && is_text(text) => Ok(arguments.remove(1)),
        ("$", [Expr::Literal(Value::Text(ty)), _]) => Ok(Expr::call(words::cast(ty)?, arguments.pop())),
        ("$", _) => Err(Error::invalid("$ takes a type and a value, as in `long$price; to choose, write ?[c;a;b]")),
        ("fby", [_, Expr::List(keys)]) => {
            let keys = std::mem::take(keys);
            Ok(Expr::call(Function::By, arguments.into_iter().take(1).chain(keys)))
        }
        _ => Ok(Expr::Call(words::function(name)?, arguments)),
    }
}
