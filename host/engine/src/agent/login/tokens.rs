//! Finding the tokens in a login file, and telling a refresh from any other change.
//!
//! Every CLI keeps an OAuth login as a JSON object with a refresh token in it, so this goes by the
//! names of the fields, and knows no CLI.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use crate::agent::keys::SHORTEST_KEY;

/// No CLI refreshes a token earlier than this before it expires, unless the server has refused it.
const DUE: SignedDuration = SignedDuration::from_hours(1);
/// A number of seconds this large would be past the year 5000, so it counts milliseconds.
const FIRST_MILLISECONDS: i64 = 100_000_000_000;

/// The facts, besides the files' contents, that decide whether a change is a real refresh.
pub struct LoginHistory<'a> {
    pub now: Timestamp,
    /// Every token that the user's file has held. A copy that goes back to one of them is not a refresh.
    pub earlier: &'a BTreeSet<String>,
    /// False if the sandbox is known not to have been to the login's server.
    pub may_have_asked: bool,
}

/// Whether a field with this name holds a token.
/// Common names such as `key` count only near the top of the file, since deeper levels may hold settings.
fn names_token(name: &str, is_shallow: bool) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    let endings = ["token", "apikey", "privatekey", "secret"];
    endings.iter().any(|end| name.ends_with(end))
        || is_shallow && matches!(&*name, "access" | "refresh" | "key")
}

/// A path, or a reference such as `${NAME}`, is no token.
fn as_token(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| {
        text.len() >= SHORTEST_KEY
            && text.bytes().all(|byte| byte.is_ascii_graphic())
            && !text.starts_with(['/', '~', '$', '{'])
    })
}

pub fn all_in(file: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (pointer, object) in objects(file) {
        let is_shallow = pointer.matches('/').count() < 2;
        let named = object
            .iter()
            .filter(|(name, _)| names_token(name, is_shallow));
        found.extend(named.filter_map(|(_, value)| Some(as_token(value)?.to_owned())));
    }
    found
}

/// Every object in `file`, nested ones included, with its JSON pointer.
fn objects(file: &Value) -> Vec<(String, &Map<String, Value>)> {
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), file)];
    while let Some((pointer, value)) = pending.pop() {
        let Some(object) = value.as_object() else {
            continue;
        };
        for (name, inner) in object.iter().filter(|(_, inner)| inner.is_object()) {
            let step = name.replace('~', "~0").replace('/', "~1");
            pending.push((format!("{pointer}/{step}"), inner));
        }
        found.push((pointer, object));
    }
    found
}

fn as_time(name: &str, value: &Value) -> Option<Timestamp> {
    let name = name.to_ascii_lowercase();
    let words = ["expir", "last_refresh", "_time", "_at"];
    words.iter().find(|word| name.contains(**word))?;
    match value.as_f64().map(|number| number as i64) {
        Some(number) if number < FIRST_MILLISECONDS => Timestamp::from_second(number).ok(),
        Some(number) => Timestamp::from_millisecond(number).ok(),
        None => value.as_str()?.parse().ok(),
    }
}

/// The login's earliest expiry time, from its fields or from the `exp` claim of a token that is a JWT.
fn expiry(login: &Map<String, Value>) -> Option<Timestamp> {
    let of_field = |(name, value): (&String, &Value)| {
        let name = name.to_ascii_lowercase();
        if name.contains("expir") {
            return as_time(&name, value);
        }
        // Skip the id token: it expires long before the login needs a refresh.
        let token = value.as_str().filter(|_| !name.starts_with("id"))?;
        let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        as_time(
            "expiry",
            &serde_json::from_slice::<Value>(&claims).ok()?["exp"],
        )
    };
    login.iter().filter_map(of_field).min()
}

/// `current` with the tokens and times of each login that `copy` has refreshed since it was `given`.
/// Nothing else of `copy` is taken. None if there is no such login, or if the user has replaced it meanwhile.
pub fn refreshed(
    given: &Value,
    copy: &Value,
    current: &Value,
    circumstances: &LoginHistory,
) -> Option<Value> {
    let mut result = current.clone();
    for (pointer, login) in objects(given) {
        let tokens = new_tokens(login, copy.pointer(&pointer), circumstances.earlier);
        let is_due = expiry(login).is_none_or(|end| end < circumstances.now + DUE);
        let is_current = |(name, _): &(&String, &Value)| {
            current.pointer(&pointer).and_then(|now| now.get(name)) == login.get(*name)
        };
        let Some(tokens) = tokens.filter(|tokens| tokens.iter().all(is_current)) else {
            continue;
        };
        // A CLI may keep the time of the refresh beside the object that has the tokens.
        let above = &pointer[..pointer.rfind('/').unwrap_or_default()];
        let times = [&*pointer, above].map(|place| {
            let old = given.pointer(place);
            let new = copy.pointer(place);
            (place, later_times(old, new, circumstances.now))
        });
        let is_newer = times.iter().any(|(_, times)| !times.is_empty());
        if !is_newer || !(is_due || circumstances.may_have_asked) {
            continue;
        }
        for (place, fields) in times.into_iter().chain([(&*pointer, tokens)]) {
            let object = result.pointer_mut(place)?.as_object_mut()?;
            object.extend(
                fields
                    .iter()
                    .map(|&(name, new)| (name.clone(), new.clone())),
            );
        }
    }
    (result != *current).then_some(result)
}

type Fields<'a> = Vec<(&'a String, &'a Value)>;

/// The tokens that `new` has changed.
/// None if `old` has no refresh token, no token changed, or a new one is malformed or was used before.
fn new_tokens<'a>(
    old: &'a Map<String, Value>,
    new: Option<&'a Value>,
    earlier: &BTreeSet<String>,
) -> Option<Fields<'a>> {
    let tokens = old
        .iter()
        .filter(|(name, value)| names_token(name, true) && as_token(value).is_some());
    tokens
        .clone()
        .find(|(name, _)| name.to_ascii_lowercase().contains("refresh"))?;
    let mut changed = Vec::new();
    for (name, token) in tokens {
        let Some(new) = new?.get(name).filter(|new| !new.is_null() && *new != token) else {
            continue;
        };
        as_token(new).filter(|new| !earlier.contains(*new))?;
        changed.push((name, new));
    }
    (!changed.is_empty()).then_some(changed)
}

/// The times in `new` that have moved forward. A token that was revoked early is followed by one
/// that may expire sooner, so any new time in the future counts too.
fn later_times<'a>(old: Option<&Value>, new: Option<&'a Value>, now: Timestamp) -> Fields<'a> {
    let is_later = |(name, value): &(&String, &Value)| {
        let before = old
            .and_then(|old| old.get(name))
            .filter(|old| !old.is_null());
        let is_alike = before.is_none_or(|before| before.is_number() == value.is_number());
        let before = before.and_then(|before| as_time(name, before));
        is_alike
            && as_time(name, value)
                .is_some_and(|time| Some(time) != before && (Some(time) > before || time > now))
    };
    let fields = new.and_then(Value::as_object).into_iter().flatten();
    fields.filter(is_later).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: i64 = 1_800_000_000;

    fn login(number: u32, hours_left: i64) -> Value {
        json!({"oauth": {
            "accessToken": format!("access-token-{number}"),
            "refreshToken": format!("refresh-token-{number}"),
            "expiresAt": (NOW + hours_left * 3600) * 1000,
            "plan": "max",
        }})
    }

    fn with(mut login: Value, name: &str, value: Value) -> Value {
        login["oauth"][name] = value;
        login
    }

    fn merged(given: &Value, copy: &Value, current: &Value, may_have_asked: bool) -> Option<Value> {
        let circumstances = LoginHistory {
            now: Timestamp::from_second(NOW).unwrap(),
            earlier: &all_in(&login(0, 0)),
            may_have_asked,
        };
        refreshed(given, copy, current, &circumstances)
    }

    #[test]
    fn only_a_whole_and_newer_login_is_a_refresh() {
        let old = login(1, -1);
        let new = login(2, 8);
        assert_eq!(merged(&old, &new, &old, true), Some(new.clone()));
        for copy in [
            json!({}),
            json!([]),
            json!({"oauth": null}),
            old.clone(),
            login(2, -1),
            login(2, -2),
            login(0, 8),
            login(1, 8),
            with(new.clone(), "refreshToken", json!("")),
            with(new.clone(), "refreshToken", json!(7)),
            with(new.clone(), "accessToken", json!("no token, but words")),
            with(new.clone(), "expiresAt", json!("2099-01-01T00:00:00Z")),
        ] {
            assert_eq!(merged(&old, &copy, &old, true), None, "{copy}");
        }
    }

    #[test]
    fn nothing_but_tokens_and_times_is_taken() {
        let old = login(1, -1);
        let mut copy = with(login(2, 8), "plan", json!("other"));
        copy["planted"] = json!({"type": "wellknown", "key": "planted-key-0123"});
        copy["API_KEY"] = json!("planted-key-0123");
        assert_eq!(merged(&old, &copy, &old, true), Some(login(2, 8)));
    }

    #[test]
    fn what_the_user_did_meanwhile_stays() {
        let old = login(1, -1);
        let new = login(2, 8);
        for current in [login(7, 1), json!({})] {
            assert_eq!(merged(&old, &new, &current, true), None);
        }
        let upgraded = |login: &Value| with(login.clone(), "plan", json!("team"));
        assert_eq!(
            merged(&old, &new, &upgraded(&old), true),
            Some(upgraded(&new))
        );
    }

    #[test]
    fn a_login_that_is_not_due_is_replaced_only_after_a_visit_to_its_server() {
        let due = login(1, 0);
        let lasting = login(1, 100);
        let new = login(2, 8);
        assert_eq!(merged(&lasting, &new, &lasting, false), None);
        assert_eq!(merged(&lasting, &new, &lasting, true), Some(new.clone()));
        assert_eq!(merged(&due, &new, &due, false), Some(new));
    }

    #[test]
    fn the_times_may_be_in_a_jwt_and_beside_the_tokens() {
        let login = |number: u32, expiry: i64, day: &str| {
            let claims = URL_SAFE_NO_PAD.encode(json!({"exp": expiry, "n": number}).to_string());
            json!({
                "tokens": {"access_token": format!("a.{claims}.c"), "refresh_token": format!("next-refresh-{number}")},
                "last_refresh": format!("{day}T00:00:00Z"),
            })
        };
        let new = login(2, NOW + 90_000, "2026-02-02");
        for (expiry, is_due) in [(NOW, true), (NOW + 90_000, false)] {
            let old = login(1, expiry, "2026-01-01");
            assert_eq!(merged(&old, &new, &old, false), is_due.then(|| new.clone()));
        }
    }

    #[test]
    fn the_tokens_of_a_file_are_found_and_its_settings_are_not() {
        let file = json!({
            "OPENAI_API_KEY": "found-at-the-top",
            "one": {"key": "found-by-provider", "account_id": "not-a-secret-at-all"},
            "flags": {"a": {"key": "name_of_a_feature", "GITHUB_TOKEN": "found-deep-down"}},
            "two": {"apiKey": "{env:SOME_LONG_NAME}", "token": "short"},
        });
        let found = ["found-at-the-top", "found-by-provider", "found-deep-down"];
        assert_eq!(all_in(&file), found.map(String::from).into());
    }
}
