//! q text to tokens.

use ticklake_core::time::day_of;
use ticklake_core::{Error, Expr, Result, Type, Value};

use crate::words::is_function;
use crate::words::not_a_function;
use crate::{MAX_LENGTH, number};

/// What a token is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    /// A literal, or a list of them such as `5 43`.
    Constant(Expr),
    /// A name that is not reserved.
    Name,
    /// A function's name or symbol.
    Function,
    /// One of `( ) [ ] ; , :`.
    Punctuation,
    /// The end of the text.
    End,
}

/// A piece of the text.
#[derive(Debug, Clone)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) text: &'a str,
    /// The byte at which it starts.
    pub(crate) start: usize,
}

/// Adds to an error the place in `text` where it arose, which is the byte `at`.
pub(crate) fn locate(error: Error, text: &str, at: usize) -> Error {
    const CONTEXT: usize = 40;
    let (from, to) = (text.floor_char_boundary(at.saturating_sub(CONTEXT)), text.ceil_char_boundary(at + CONTEXT));
    let (before, after) = (if from > 0 { "…" } else { "" }, if to < text.len() { "…" } else { "" });
    error.about(format_args!("at character {} of '{before}{}{after}'", text[..at].chars().count() + 1, &text[from..to]))
}

/// The tokens of `text`, the last of which is [`Kind::End`]. `now` is the value of `.z.p`.
pub(crate) fn tokens(text: &str, now: i64) -> Result<Vec<Token<'_>>> {
    Lexer { rest: text, now, is_data: false }.tokens()
}

/// Like [`tokens`], for literal data, which may also hold `!`, `~:` and text in single quotes.
pub(crate) fn data_tokens(text: &str, now: i64) -> Result<Vec<Token<'_>>> {
    Lexer { rest: text, now, is_data: true }.tokens()
}

struct Lexer<'a> {
    rest: &'a str,
    now: i64,
    is_data: bool,
}

impl<'a> Lexer<'a> {
    fn tokens(mut self) -> Result<Vec<Token<'a>>> {
        let text = self.rest;
        if text.len() > MAX_LENGTH {
            return Err(Error::invalid(format!("q text may be at most {MAX_LENGTH} bytes long, not {}", text.len())));
        }
        let mut tokens: Vec<Token<'a>> = Vec::new();
        loop {
            let touches_a_value = !self.rest.starts_with(char::is_whitespace)
                && tokens.last().is_some_and(|last| {
                    matches!(last.kind, Kind::Constant(_) | Kind::Name) || matches!(last.text, ")" | "]")
                });
            self.rest = self.rest.trim_start();
            let start = text.len() - self.rest.len();
            let mut fault = self.rest;
            let kind = self.token(touches_a_value, &mut fault);
            let kind = kind.map_err(|error| locate(error, text, text.len() - fault.len()))?;
            let is_last = kind == Kind::End;
            tokens.push(Token { kind, text: &text[start..text.len() - self.rest.len()], start });
            if is_last {
                return Ok(tokens);
            }
        }
    }

    /// Reads a token. In a list of numbers, `fault` moves along to the one being read.
    fn token(&mut self, touches_a_value: bool, fault: &mut &'a str) -> Result<Kind> {
        let Some(first) = self.rest.chars().next() else { return Ok(Kind::End) };
        match first {
            _ if starts_with_number(self.rest) && !(first == '-' && touches_a_value) => self.numbers(fault),
            _ if first.is_alphabetic() || matches!(first, '_' | '.') => self.name(),
            '"' => self.string(),
            '\'' if self.is_data => self.string(),
            '!' if self.is_data => {
                self.take(1);
                Ok(Kind::Punctuation)
            }
            '~' if self.is_data && self.rest.starts_with("~:") => {
                self.take(2);
                Ok(Kind::Function)
            }
            '`' if self.rest.starts_with("`$\"") => {
                self.take(2);
                self.string()
            }
            '`' => Ok(self.symbols()),
            '\\' if !touches_a_value && self.rest[1..].starts_with(char::is_alphabetic) => {
                Err(Error::invalid("\"\\\" is refused: system calls are not supported"))
            }
            '(' | ')' | '[' | ']' | ';' | ',' | ':' => {
                self.take(1);
                Ok(Kind::Punctuation)
            }
            _ => {
                let pairs = ["<>", "<=", ">=", "==", "!=", "&&", "||", "**"];
                let is_pair = pairs.iter().any(|pair| self.rest.starts_with(pair));
                let symbol = self.take(if is_pair { 2 } else { first.len_utf8() });
                is_function(symbol).then_some(Kind::Function).ok_or_else(|| not_a_function(symbol))
            }
        }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Takes letters, digits and the characters in `also`.
    fn word(&mut self, also: &str) -> &'a str {
        self.take(self.rest.find(|c: char| !c.is_alphanumeric() && !also.contains(c)).unwrap_or(self.rest.len()))
    }

    fn name(&mut self) -> Result<Kind> {
        match self.word("_.") {
            ".z.p" => Ok(constant(vec![Value::Int(Type::Timestamp, self.now)])),
            ".z.d" => Ok(constant(vec![Value::Int(Type::Date, day_of(self.now))])),
            name if name.starts_with('.') => Err(Error::invalid(format!(
                "\"{name}\" is refused: of the system's names only .z.p and .z.d are supported"
            ))),
            name if is_function(name) => Ok(Kind::Function),
            _ => Ok(Kind::Name),
        }
    }

    fn numbers(&mut self, fault: &mut &'a str) -> Result<Kind> {
        let mut values = Vec::new();
        loop {
            *fault = self.rest;
            let word = self.take(number::length(self.rest));
            let refusal = || Error::invalid(format!("\"{word}\" is not a number, date or time that q can hold"));
            values.push(number::read(word).ok_or_else(refusal)?);
            if !(self.rest.starts_with(char::is_whitespace) && starts_with_number(self.rest.trim_start())) {
                return Ok(constant(values));
            }
            self.rest = self.rest.trim_start();
        }
    }

    fn symbols(&mut self) -> Kind {
        let mut values = Vec::new();
        while let Some(rest) = self.rest.strip_prefix('`') {
            self.rest = rest;
            values.push(self.word("_.:/").into());
        }
        constant(values)
    }

    fn string(&mut self) -> Result<Kind> {
        let mut text = String::new();
        let mut characters = self.rest.chars();
        let quote = characters.next();
        loop {
            match characters.next() {
                closing if closing == quote => break,
                Some('\\') => match characters.next() {
                    Some(escaped @ ('"' | '\\')) => text.push(escaped),
                    _ => return Err(Error::invalid("in text, a backslash can only come before \" or \\")),
                },
                Some(character) => text.push(character),
                None => return Err(Error::invalid("this text has no closing quote")),
            }
        }
        self.rest = characters.as_str();
        Ok(constant(vec![Value::Text(text)]))
    }
}

fn starts_with_number(text: &str) -> bool {
    let text = text.strip_prefix('-').unwrap_or(text);
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

fn constant(mut values: Vec<Value>) -> Kind {
    Kind::Constant(match values.len() {
        1 => Expr::Literal(values.remove(0)),
        _ => Expr::List(values.into_iter().map(Expr::Literal).collect()),
    })
}
