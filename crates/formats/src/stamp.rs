//! Dates and times as logs and spreadsheets write them.

use std::ops::RangeInclusive;

use iogauge_core::Refusal;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// What the user has said about times that do not say it themselves.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    /// None is this machine's.
    pub zone: Option<TimeZone>,
    pub order: Option<DateOrder>,
}

/// A time as written. `01/02/2026` has two readings, of which the file must settle one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    /// By `DateOrder`.
    readings: [Option<DateTime>; 2],
    offset: Option<Offset>,
}

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

fn offset_of(text: &str) -> Option<Offset> {
    let parts = pattern!(r"^([+-])(\d{1,2}):?(\d\d)?$").captures(text)?;
    let part = |at: usize| parts.get(at).map_or(Some(0), |part| part.as_str().parse::<i32>().ok());
    let sign = if &parts[1] == "-" { -1 } else { 1 };
    Offset::from_seconds(sign * (part(2)? * 3600 + part(3).filter(|minutes| *minutes < 60)? * 60))
        .ok()
}

impl Stamp {
    pub fn parse(text: &str) -> Option<Stamp> {
        if text.len() > 80 {
            return None;
        }
        let text = text.to_lowercase().replace(char::is_whitespace, " ");
        let clock = pattern!(
            r"(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? *(?:([ap])\.? ?m\b\.?)? *(z\b|utc|gmt)? *([+-]\d\d?(?::?\d\d)?\b)?"
        );
        let parts = clock.captures(&text)?;
        let (whole, number) = (parts.get(0)?, |at: usize| {
            parts.get(at).map_or(Some(0), |part| part.as_str().parse::<i8>().ok())
        });
        let hour = match parts.get(5).map(|half| half.as_str()) {
            Some(half) => {
                number(1).filter(|hour| *hour <= 12)? % 12 + if half == "p" { 12 } else { 0 }
            }
            None => number(1)?,
        };
        let nanos =
            format!("{:0<9}", parts.get(4).map_or("", |part| part.as_str())).parse().ok()?;
        let time = Time::new(hour, number(2)?, number(3)?, nanos).ok()?;
        let offset = match parts.get(7) {
            Some(offset) => Some(offset_of(offset.as_str())?),
            None => parts.get(6).map(|_| Offset::UTC),
        };
        let dates = dates(&format!("{} {}", &text[..whole.start()], &text[whole.end()..]))?;
        Some(Stamp { readings: dates.map(|date| Some(date?.to_datetime(time))), offset })
    }

    /// Unix time in seconds, milliseconds or microseconds; or a spreadsheet's count of days.
    pub fn from_number(text: &str) -> Option<Stamp> {
        let number: f64 = text.replace(',', ".").parse().ok()?;
        let (seconds, offset) = match number {
            30e3..80e3 => ((number - 25_569.0) * 86_400.0, None),
            5e8..5e9 => (number, Some(Offset::UTC)),
            5e11..5e12 => (number / 1e3, Some(Offset::UTC)),
            5e14..5e15 => (number / 1e6, Some(Offset::UTC)),
            _ => return None,
        };
        let at = Offset::UTC
            .to_datetime(Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok()?);
        Some(Stamp { readings: [Some(at); 2], offset })
    }

    pub fn has_zone(&self) -> bool {
        self.offset.is_some()
    }

    /// The times of one log as its clock showed them. Of two readings of the dates, one that is
    /// impossible or jumps by weeks is ruled out. `usual` settles the rest, or else the user must.
    pub fn wall_times(
        name: &str,
        stamps: &[Stamp],
        order: Option<DateOrder>,
        usual: Option<DateOrder>,
    ) -> Result<Vec<DateTime>, Refusal> {
        let days = |order: DateOrder| {
            let times: Vec<DateTime> =
                stamps.iter().map(|stamp| stamp.readings[order as usize]).collect::<Option<_>>()?;
            Some(
                times
                    .windows(2)
                    .map(|pair| pair[1].duration_since(pair[0]).as_hours().abs())
                    .max()
                    .unwrap_or(0)
                    / 24,
            )
        };
        let smoother = match days(DateOrder::DayFirst).zip(days(DateOrder::MonthFirst)) {
            None => None,
            Some((by_day, by_month)) if by_day.abs_diff(by_month) < 20 => usual,
            Some((by_day, by_month)) => {
                Some(if by_day < by_month { DateOrder::DayFirst } else { DateOrder::MonthFirst })
            }
        };
        let unzoned = Vec::from_iter(stamps.iter().map(|stamp| Stamp { offset: None, ..*stamp }));
        let moments = Clock { zone: Some(TimeZone::UTC), order: order.or(smoother) }
            .moments(name, &unzoned, None)?;
        Ok(moments.into_iter().map(|at| Offset::UTC.to_datetime(at)).collect())
    }

    pub fn days_later(self, days: i64) -> Stamp {
        Stamp {
            readings: self
                .readings
                .map(|at| at?.checked_add(SignedDuration::from_hours(24 * days)).ok()),
            ..self
        }
    }
}

fn dates(text: &str) -> Option<[Option<Date>; 2]> {
    let (mut numbers, mut month) = (Vec::new(), None);
    for token in pattern!(r"\d+|[a-z]+").find_iter(text).map(|token| token.as_str()) {
        let named = |names: &[&str]| names.iter().position(|name| token.starts_with(name));
        match token.parse::<i16>() {
            Ok(number) => numbers.push((number, token.len())),
            Err(_)
                if token == "t"
                    || named(&["mon", "tue", "wed", "thu", "fri", "sat", "sun"]).is_some() => {}
            Err(_) => month = Some(named(&MONTHS)? as i16 + 1),
        }
    }
    let date = |year: i16, month: i16, day: i16| {
        let year = if year < 100 { year + if year < 70 { 2000 } else { 1900 } } else { year };
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    };
    let readings = match (&numbers[..], month) {
        (&[(year, 4), (day, _)] | &[(day, _), (year, _)], Some(month)) => {
            [date(year, month, day); 2]
        }
        (&[(year, 4), (month, _), (day, _)], None) => [date(year, month, day); 2],
        // No region puts the month first between points.
        (&[(day, _), (month, _), (year, _)], None) if text.contains('.') => {
            [date(year, month, day); 2]
        }
        (&[(a, _), (b, _), (year, _)], None) => [date(year, b, a), date(year, a, b)],
        _ => return None,
    };
    readings.iter().any(Option::is_some).then_some(readings)
}

impl Clock {
    /// Reads `Europe/Berlin`, `UTC`, `+02:00` or `local`.
    pub fn zone_named(name: &str) -> Result<TimeZone, Refusal> {
        let fixed = offset_of(name.trim_start_matches("UTC")).map(TimeZone::fixed);
        let local = (name == "local").then(TimeZone::system);
        fixed.or(local).or_else(|| TimeZone::get(name).ok()).ok_or_else(|| {
            Refusal::new(
                format!("`{name}` is not a time zone"),
                "write it like Europe/Berlin, UTC or +02:00",
            )
        })
    }

    pub(crate) fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or_else(TimeZone::system)
    }

    /// The moments of one file's stamps. A reading of their dates is ruled out if it gives an
    /// impossible date, or if only the other one comes within a day of `expected`.
    pub(crate) fn moments(
        &self,
        name: &str,
        stamps: &[Stamp],
        expected: Option<&RangeInclusive<Timestamp>>,
    ) -> Result<Vec<Timestamp>, Refusal> {
        let zone = self.zone();
        let read = |order: DateOrder| {
            let moment = |stamp: &Stamp| {
                let civil = stamp.readings[order as usize]?;
                stamp
                    .offset
                    .map_or_else(|| zone.to_timestamp(civil), |offset| offset.to_timestamp(civil))
                    .ok()
            };
            self.order
                .is_none_or(|given| given == order)
                .then(|| stamps.iter().map(moment).collect::<Option<Vec<_>>>())?
        };
        let is_near = |moments: &[Timestamp]| {
            let day = SignedDuration::from_hours(24);
            expected.is_some_and(|span| {
                moments.iter().any(|at| {
                    span.start().duration_since(*at) < day && at.duration_since(*span.end()) < day
                })
            })
        };
        const FIX: &str = "say which comes first, with --date-order dmy or --date-order mdy";
        match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
            (Some(only), None) | (None, Some(only)) => Ok(only),
            (Some(a), Some(b)) if a == b || (is_near(&a) && !is_near(&b)) => Ok(a),
            (Some(a), Some(b)) if is_near(&b) && !is_near(&a) => Ok(b),
            (Some(_), Some(_)) => {
                let differing = stamps
                    .iter()
                    .map(|stamp| stamp.readings)
                    .find(|[a, b]| a != b)
                    .unwrap_or_default();
                let both = Vec::from_iter(
                    differing.iter().flatten().map(|at| at.strftime("%-d %B %Y").to_string()),
                );
                Err(Refusal::new(
                    format!("the dates in {name} can be read two ways: {}", both.join(" or ")),
                    FIX,
                ))
            }
            (None, None) => Err(Refusal::new(
                format!(
                    "some dates in {name} do not fit the order of day and month that the others or --date-order give"
                ),
                "write all dates the same way, best as 2026-01-31",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moments(texts: &[&str], expected: Option<&str>) -> Result<String, Refusal> {
        let stamps = Vec::from_iter(
            texts.iter().map(|text| Stamp::parse(text).or(Stamp::from_number(text)).unwrap()),
        );
        let clock = Clock { zone: Some(Clock::zone_named("Europe/Berlin")?), order: None };
        let expected = expected.map(|at| at.parse().unwrap()).map(|at| at..=at);
        Ok(clock.moments("test", &stamps, expected.as_ref())?[0].to_string())
    }

    #[test]
    fn every_spelling_gives_the_same_moment() {
        for text in [
            "2026-07-25T13:04:05Z",
            "2026-07-25 15:04:05",
            "2026/07/25 08:04:05,000 -0500",
            "7/25/2026 3:04:05\u{202f}PM",
            "25/07/26 03:04:05 p. m.",
            "25.07.2026 15:04:05",
            "Sat Jul 25 13:04:05 UTC 2026",
            "Saturday, 25 July 2026 15:04:05",
            "1784984645",
            "46228,627835648",
        ] {
            assert_eq!(moments(&[text], None).unwrap(), "2026-07-25T13:04:05Z", "{text}");
        }
    }

    #[test]
    fn a_date_with_two_readings_is_settled_by_the_data_or_refused() {
        assert!(moments(&["01/02/2026 12:00 AM"], None).unwrap_err().fix.contains("--date-order"));
        assert_eq!(
            moments(&["01/02/2026 1:00", "13/02/2026 1:00"], None).unwrap(),
            "2026-02-01T00:00:00Z"
        );
        assert_eq!(
            moments(&["01/02/2026 1:00"], Some("2026-01-02T09:00:00Z")).unwrap(),
            "2026-01-02T00:00:00Z"
        );
    }

    #[test]
    fn a_zone_that_is_not_understood_is_not_dropped() {
        assert_eq!(Stamp::parse("2026-07-25 15:04:05 CST"), None);
    }
}
