//! A name server that knows only the allowed names, and asks no other. So a look-up carries nothing out.

use std::net::Ipv4Addr;

use alp_model::network::host_name;

const HEADER_BYTES: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const NO_SUCH_NAME: u8 = 3;

/// The reply to a DNS query. None if `query` is not a valid one.
pub fn answer(query: &[u8], address_of: impl FnOnce(&str) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let header = query
        .get(..HEADER_BYTES)
        .filter(|header| header[2] & 0xf8 == 0 && header[4..6] == [0, 1])?;
    let mut labels = Vec::new();
    let mut at = HEADER_BYTES;
    while let length @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?));
        at += 1 + length;
    }
    let question = query.get(HEADER_BYTES..at + 5)?;
    let kind = &query[at + 1..at + 3];
    let address = host_name(&labels.join(".")).and_then(|name| address_of(&name));
    let given = address.filter(|_| kind == TYPE_A);
    let outcome = if address.is_some() { 0 } else { NO_SUCH_NAME };
    let mut answer = vec![
        header[0],
        header[1],
        0x84 | (header[2] & 1),
        0x80 | outcome,
        0,
        1,
        0,
        given.is_some().into(),
        0,
        0,
        0,
        0,
    ];
    answer.extend(question);
    if let Some(address) = given {
        // The question's name, an address in the Internet class, a minute to live, four bytes.
        answer.extend([0xc0, HEADER_BYTES as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
        answer.extend(address.octets());
    }
    Some(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\x00\x00\x01\0\0\0\0\0\0\x01A\x04test\0\0\x01\0\x01";

    #[test]
    fn an_allowed_name_has_an_address_and_any_other_does_not_exist() {
        let known = answer(QUERY, |name| {
            (name == "a.test").then_some(Ipv4Addr::new(1, 2, 3, 4))
        })
        .unwrap();
        assert!(known.starts_with(b"\x12\x34") && known.ends_with(&[1, 2, 3, 4]));
        assert_eq!(answer(QUERY, |_| None).unwrap()[3] & 0xf, NO_SUCH_NAME);
    }

    #[test]
    fn no_damaged_query_is_a_crash_or_gives_more_than_it_held() {
        let mut random = fastrand::Rng::with_seed(53);
        for _ in 0..50_000 {
            let mut query = QUERY[..random.usize(1..=QUERY.len())].to_vec();
            let place = random.usize(..query.len());
            query[place] = random.u8(..);
            assert!(
                answer(&query, |_| Some(Ipv4Addr::LOCALHOST))
                    .is_none_or(|answer| answer.len() <= query.len() + 16)
            );
        }
    }
}
