//! Requests to every API. The first byte picks one, and each line after it is an argument's name, a space and its JSON.
//!
//! A line that is not JSON is left out, so a mutation spoils one argument and not the whole request.

#![no_main]

use serde_json::json;
use ticklake::{APIS, parse_request};
use ticklake_fuzz::{MARKET, ask, or_refused};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((api, Ok(text))) = bytes.split_first().map(|(api, text)| (*api, str::from_utf8(text))) else { return };
    let api = APIS[usize::from(api) % APIS.len()];
    let mut request = match api {
        "getdata" | "buildquery" => json!({"tablename": "trade", "starttime": "2024.01.02", "endtime": "2024.01.03"}),
        _ => json!({"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-04"}),
    };
    for (name, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        if let Some(value) = or_refused(parse_request(value)) {
            request[name] = value;
        }
    }
    ask(&MARKET, api, &request);
});
