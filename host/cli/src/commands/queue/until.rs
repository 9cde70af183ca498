//! `--until`.

use alp_model::Time;
use jiff::{SignedDuration, Timestamp};

pub fn parse(text: &str) -> Result<Time, String> {
    let now = Timestamp::now();
    let zone = jiff::tz::TimeZone::system();
    let of_day = |time: jiff::civil::Time| {
        let today = zone.to_datetime(now).date();
        [today, today.tomorrow().ok()?]
            .into_iter()
            .flat_map(|day| zone.to_timestamp(day.to_datetime(time)))
            .find(|moment| *moment > now)
    };
    let clock = || {
        ["%H:%M", "%I:%M%P", "%I%P"].iter().find_map(|form| {
            jiff::civil::Time::strptime(form, text.replace(' ', "").to_lowercase()).ok()
        })
    };
    let moment = clock()
        .and_then(of_day)
        .or_else(|| text.parse().ok())
        .or_else(|| zone.to_timestamp(text.parse().ok()?).ok())
        .or_else(|| now.checked_add(text.parse::<SignedDuration>().ok()?).ok());
    match moment {
        Some(moment) if moment > now => Ok(moment.into()),
        Some(_) => Err("that has passed".to_owned()),
        None => Err("write a time of day (07:00 or 7am), a length (8h), or a date and time (2027-01-31T07:00)".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_way_to_write_a_time_is_in_the_next_day() {
        let now = alp_store::now();
        for text in ["07:00", "7:00", "7am", "6:30 PM", "8h", "1h 30m"] {
            assert!(
                (1..=25 * 3600).contains(&now.until(super::parse(text).unwrap()).as_secs()),
                "{text}"
            );
        }
        assert!(
            ["2001-01-01T07:00", "soon", "8"]
                .iter()
                .all(|text| super::parse(text).is_err())
        );
    }
}
