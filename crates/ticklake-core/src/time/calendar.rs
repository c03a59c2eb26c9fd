//! The proleptic Gregorian calendar on plain day numbers, total over every date that an expression can make.
//!
//! Years are counted from March, which puts the leap day last: see Howard Hinnant, "chrono-Compatible Low-Level Date
//! Algorithms".

use super::DAY;

const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_FROM_YEAR_0_TO_1970: i64 = 719_468;

/// The UTC date of a timestamp, in days since 1970-01-01.
#[inline]
pub fn day_of(time: i64) -> i64 {
    time.div_euclid(DAY)
}

/// The day number of a date. `month` is 1 to 12.
#[inline]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - DAYS_FROM_YEAR_0_TO_1970
}

/// The year, month and day of a day number.
#[inline]
pub fn civil_from_days(days: i64) -> (i64, i64, i64) {
    let days = days.saturating_add(DAYS_FROM_YEAR_0_TO_1970);
    let (era, in_era) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
    let year = (in_era - in_era / 1460 + in_era / 36_524 - in_era / (DAYS_IN_400_YEARS - 1)) / 365;
    let in_year = in_era - (365 * year + year / 4 - year / 100);
    let month = (5 * in_year + 2) / 153;
    let day = in_year - (153 * month + 2) / 5 + 1;
    if month < 10 { (era * 400 + year, month + 3, day) } else { (era * 400 + year + 1, month - 9, day) }
}

/// The month that holds a day, in months since 1970-01.
pub fn months_from_days(days: i64) -> i64 {
    let (year, month, _) = civil_from_days(days);
    (year - 1970) * 12 + month - 1
}

/// The first day of a month.
pub fn days_from_months(months: i64) -> i64 {
    days_from_civil(1970 + months.div_euclid(12), months.rem_euclid(12) + 1, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_jiff_on_every_day_of_a_timestamp() {
        let mut date = jiff::civil::date(1677, 9, 21);
        for days in day_of(i64::MIN)..=day_of(i64::MAX) {
            let civil = (date.year().into(), date.month().into(), date.day().into());
            assert_eq!(civil_from_days(days), civil);
            assert_eq!(days_from_civil(civil.0, civil.1, civil.2), days);
            assert_eq!(days_from_months(months_from_days(days)), days - civil.2 + 1);
            date = date.tomorrow().unwrap();
        }
    }
}
