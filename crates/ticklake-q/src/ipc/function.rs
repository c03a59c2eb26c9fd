//! The names of the functions that q sends as values.

/// q's unary primitives, from opcode 1.
const UNARY: &str = "flip neg first reciprocal where reverse null group iasc idesc string enlist count floor not key \
    distinct type value read0 read1 2:: avg last sum prd min max exit getenv abs sqrt log exp sin asin cos acos tan \
    atan enlist var dev hopen";

/// Its binary primitives, from opcode 0. Conditions know `&` and `|` only by their names.
const BINARY: &str = ": + - * % and or ^ = < > $ , # _ ~ ! ? @ . 0: 1: 2: in within like bin ss insert wsum wavg div \
    xexp setenv binr cov cor";

pub(super) fn unary(opcode: u8) -> Option<&'static str> {
    UNARY.split(' ').nth(usize::from(opcode).checked_sub(1)?)
}

pub(super) fn binary(opcode: u8) -> Option<&'static str> {
    BINARY.split(' ').nth(opcode.into())
}

pub(super) fn iterator(opcode: u8) -> Option<&'static str> {
    ["'", "/", "\\", "':", "/:", "\\:"].get(usize::from(opcode)).copied()
}

/// The keyword whose definition is this source, in one version of q or another.
pub(super) fn lambda(source: &[u8]) -> Option<&'static str> {
    match source {
        b"k){avg x(<x)@_.5*-1 0+#x,:()}" | b"k){avg x(<x)@_.5*-1 0+#x}" => Some("med"),
        b"k){x*y div x:$[16h=abs[@x];\"j\"$x;x]}" | b"k){x*y div x}" => Some("xbar"),
        _ => None,
    }
}

/// The keyword that is one function applied to the result of another.
pub(super) fn composed(outer: &str, inner: &str) -> Option<&'static str> {
    match (outer, inner) {
        ("not", ">") => Some("<="),
        ("not", "<") => Some(">="),
        ("not", "=") => Some("<>"),
        _ => None,
    }
}

/// The keyword that is a primitive under an iterator, such as `+\`.
pub(super) fn derived(function: &str, iterator: &str) -> Option<&'static str> {
    Some(match (function, iterator) {
        ("+", "\\") => "sums",
        ("*", "\\") => "prds",
        ("and", "\\") => "mins",
        ("or", "\\") => "maxs",
        ("^", "\\") => "fills",
        ("-", "':") => "deltas",
        ("%", "':") => "ratios",
        (":", "':") => "prev",
        _ => return None,
    })
}
