//! Time zones. The rules are compiled in, so that no answer depends on the host.

use std::fmt::{self, Display};
use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::SECOND;
use crate::{Error, Result};

/// An IANA time zone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone(TimeZone);

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(TimeZone::UTC);

    /// The name, such as `America/New_York`.
    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// What this zone's clocks read at an instant, in nanoseconds since they read 1970-01-01T00:00.
    pub fn wall(&self, instant: i64) -> i128 {
        i128::from(instant) + nanoseconds(self.0.to_offset(timestamp(instant.into())))
    }

    /// The instants around one during which the clocks are not changed.
    pub fn steady_around(&self, instant: i64) -> Range<i128> {
        let instant = i128::from(instant);
        let before = self.0.preceding(timestamp(instant + i128::from(SECOND))).next();
        let after = self.0.following(timestamp(instant)).next();
        before.map_or(i128::MIN, |change| change.timestamp().as_nanosecond())
            ..after.map_or(i128::MAX, |change| change.timestamp().as_nanosecond())
    }

    /// When the clocks read `wall`. A repeated reading means the earlier instant; a skipped one moves later by the gap.
    pub fn instant(&self, wall: i128) -> i128 {
        let (AmbiguousOffset::Unambiguous { offset: before }
        | AmbiguousOffset::Gap { before, .. }
        | AmbiguousOffset::Fold { before, .. }) = self.offsets(wall);
        wall - nanoseconds(before)
    }

    /// The offsets from UTC at which the clocks read `wall`: one, or two around a change.
    pub fn offsets(&self, wall: i128) -> AmbiguousOffset {
        self.0.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(wall))).offset()
    }
}

/// The whole second that holds a time: offsets change on whole seconds, and jiff would round negative times up.
fn timestamp(nanoseconds: i128) -> Timestamp {
    let seconds = nanoseconds.div_euclid(SECOND.into());
    let nearest = if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    i64::try_from(seconds).ok().and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or(nearest)
}

fn nanoseconds(offset: Offset) -> i128 {
    i128::from(offset.seconds()) * i128::from(SECOND)
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).map(Self).ok_or_else(|| {
            Error::invalid(format!("\"{name}\" is not an IANA time zone such as America/New_York"))
                .suggest(name, jiff::tz::db().available().map(|zone| zone.to_string()))
        })
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name().to_owned()
    }
}

impl Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
