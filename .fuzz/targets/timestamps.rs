//! Times as requests and files spell them. The first line is a time, and the second, if any, is a format or a zone.

#![no_main]

use std::sync::LazyLock;

use ticklake::time::{Moment, Zone, checked, parse_temporal, show_timestamp};
use ticklake::{Database, IngestOptions};
use ticklake_fuzz::{file, folder, open, or_refused};

static EMPTY: LazyLock<Database> = LazyLock::new(|| open(&folder()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (time, how) = text.split_once('\n').unwrap_or((text, ""));
    let zone: Option<Zone> = how.contains('/').then(|| how.parse().ok()).flatten();
    if let Some(value) = parse_temporal(time) {
        // Few spans of 100 hours or more, and no infinity, are spelt as this reads them.
        assert!(parse_temporal(&value.to_string()).is_none_or(|again| again == value), "{value}");
    }
    let instant = Moment::parse(time.as_bytes()).map(|moment| moment.instant(zone.as_ref().unwrap_or(&Zone::UTC)));
    if let Some(instant) = instant.and_then(checked) {
        assert_eq!(Moment::read(&show_timestamp(instant)).map(|moment| moment.wall), Ok(instant.into()));
    }

    let options = IngestOptions {
        time_format: how.parse().ok(),
        tz: zone,
        date: how.is_empty().then(|| "2024-01-02".to_owned()),
        dry_run: true,
        ..IngestOptions::default()
    };
    let rows = format!("time\tsym\tother\n{time}\tA\t{time}\n");
    or_refused(EMPTY.ingest("trade", file(rows), &options, &|_, _| ()));
});
