//! Ticks' times: formats, dates from elsewhere, epochs and local clocks.

use ticklake_core::time::{MINUTE, SECOND, Zone, show_timestamp};

use crate::{assert_refused, read_with, show};

const NEW_YORK: &str = "tz = 'America/New_York'";

fn file(header: &str, rows: &[&str]) -> String {
    rows.iter().fold(format!("{header},sym\n"), |file, row| file + row + ",A\n")
}

#[test]
fn each_way_to_give_a_time_reads_the_same_instant() {
    let cases = [
        ("time", "09:30:00.123", "date = '2024-01-02'"),
        ("time", "9:30:00.123 AM", "date = '20240102'"),
        ("time", "0D09:30:00.123000000", "date = '2024.01.02'"),
        ("time", "34200.123", "date = '2024-01-02'\ntime_format = 's'"),
        ("time", "34200123", "date = '2024-01-02'\ntime_format = 'ms'"),
        ("time", "093000123000000", "date = '2024-01-02'\ntime_format = '%H%M%S%9f'"),
        ("time", "93000123", "date = '2024-01-02'\ntime_format = '%H%M%S%3f'"),
        ("time", "20240102 093000123", "time_format = '%Y%m%d %H%M%S%3f'"),
        ("time", "01/02/24 15:30:00.123+01:00", "time_format = '%m/%d/%y %T%.f%z'"),
        ("time", "1704205800123000", "time_format = 'us'"),
        ("Date,time", "2024-01-02,9:30:00.123", ""),
        ("d,time", "20240102,09:30:00.123", "time = 'd,time'"),
        ("d,time", "02/01/2024,09:30:00.123", "time = 'd,time'\ndate_order = 'dmy'"),
        ("d,time", "2024-01-02,34200123", "time = 'd,time'\ntime_format = 'ms'"),
        ("d,time", "240102,093000123", "time = 'd,time'\ntime_format = '%y%m%d %H%M%S%3f'"),
    ];
    for (header, row, given) in cases {
        let batch = read_with(file(header, &[row]), &format!("{NEW_YORK}\n{given}")).unwrap();
        assert_eq!(show(&batch, "time"), "timestamp: 2024.01.02D14:30:00.123000000", "{row}");
        assert!(batch.schema().names().eq(["time", "sym"]));
    }
}

#[test]
fn each_row_has_its_own_date() {
    let batch =
        read_with(file("date,time", &["2024-01-03,01:00", "2024-01-02,02:00", "2024-01-02,03:00"]), "").unwrap();
    let want = "timestamp: 2024.01.03D01 2024.01.02D02 2024.01.02D03";
    assert_eq!(show(&batch, "time").replace(":00:00.000000000", ""), want);
}

#[test]
fn a_unit_reaches_before_1980() {
    let batch = read_with(file("time", &["-1.5"]), "time_format = 's'").unwrap();
    assert_eq!(show(&batch, "time"), "timestamp: 1969.12.31D23:59:58.500000000");
}

#[test]
fn doubtful_times_are_refused() {
    let cases: [(&str, &[&str], &str, &str); 10] = [
        ("time", &["09:30"], "", "line 2, column \"time\": \"09:30\" is a time of day; give its date with --date"),
        (
            "time",
            &["1704205800", "1704205800123"],
            "",
            "line 3, column \"time\": \"1704205800123\" is not an epoch time in s",
        ),
        ("time", &["1704205800123"], "date = '2024-01-02'\ntime_format = 'ms'", "format ms, counted from midnight"),
        ("time", &["2024-01-01T10:00"], "date = '2024-01-02'", "is not of 2024-01-02"),
        (
            "time",
            &["096000"],
            "date = '2024-01-02'\ntime_format = '%H%M%S'",
            "\"096000\" is not in the time format %H%M%S",
        ),
        ("time", &["20240230"], "time_format = '%Y%m%d'", "is not in the time format"),
        ("time", &["09:30"], "date = '2024-13-01'", "--date: \"2024-13-01\" is not a date"),
        ("date,time", &["2024-01-02,09:30", ",09:31"], "", "line 3, column \"date\": there is no date"),
        ("date,time", &["2024-01-02,09:30", "2024-01-03,"], "", "line 3, column \"time\": there is no time"),
        (
            "time",
            &["2024-03-10 01:59", "2024-03-10 02:30"],
            NEW_YORK,
            "\"2024-03-10 02:30\" never came in America/New_York",
        ),
    ];
    cases
        .into_iter()
        .for_each(|(header, rows, given, want)| assert_refused(read_with(file(header, rows), given), want));
}

#[test]
fn the_order_of_rows_places_the_repeated_hour() {
    const FOUR_UTC: i64 = 1_730_606_400 * SECOND;
    let zone: Zone = "America/New_York".parse().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for is_by_id in [false, true] {
        let mut ticks: Vec<(i64, u8)> =
            (0..3000).map(|_| (FOUR_UTC + random.i64(0..240 * MINUTE), random.u8(..5))).collect();
        ticks.sort_unstable_by_key(|(time, id)| (is_by_id.then_some(*id), *time));
        let row = |(time, id): &(i64, u8)| format!("{},{id}\n", show_timestamp(zone.wall(*time) as i64));
        let batch = read_with(format!("time,sym\n{}", ticks.iter().map(row).collect::<String>()), NEW_YORK).unwrap();
        assert!(batch.column("time").unwrap().as_ints().iter().eq(ticks.iter().map(|(time, _)| time)));
    }
}

#[test]
fn a_repeated_time_that_the_order_does_not_place_is_refused() {
    let cases: [(&str, &[&str]); 6] = [
        ("no step back", &["00:50,A", "01:30,A", "02:10,A"]),
        ("the same reading", &["01:30,A", "01:30,A"]),
        ("a little disorder", &["01:30:01,A", "01:30:00,A"]),
        ("two steps back", &["01:50,A", "01:30,A", "01:10,A"]),
        ("newest first", &["02:10,A", "01:50,A", "01:10,A"]),
        ("the next id starts", &["00:50,A", "01:50,A", "01:10,B", "02:10,B"]),
    ];
    for (why, rows) in cases {
        let file = rows.iter().fold("time,sym\n".to_owned(), |file, row| file + "2024-11-03 " + row + "\n");
        let error = read_with(file, NEW_YORK).expect_err(why);
        assert!(error.starts_with("0: line ") && error.contains("came twice in America/New_York"), "{why}: {error}");
    }
}
