//! q text as an expression, a clause and a literal. What parses is evaluated.

#![no_main]

use serde_json::json;
use ticklake_fuzz::{MARKET, ask, or_refused};

libfuzzer_sys::fuzz_target!(|text: &str| {
    or_refused(ticklake_q::parse_data(text, 0));
    or_refused(ticklake_q::parse(text, 0)).map(|expr| expr.to_string());
    if or_refused(ticklake_q::parse_columns(text, 0)).is_some() {
        for clause in ["freeformwhere", "freeformby", "freeformcolumn"] {
            let request =
                json!({"tablename": "trade", "starttime": "2024.01.02", "endtime": "2024.01.03", clause: text});
            ask(&MARKET, "getdata", &request);
        }
        let request = json!({"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-04", "agg": {"a": text},
            "running": true, "bucketInterval": 60});
        ask(&MARKET, "aggregate", &request);
    }
});
