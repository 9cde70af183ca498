//! The servers that a project's tests need, judged from how its CI or its Compose file starts them.
//!
//! A client library among the dependencies would not tell, since tests often fake the server.

use alp_sdk::toolchain::{Clue, Service};

pub const CLUES: &str = ".github/workflows/* .gitlab-ci.yml .circleci/config.yml \
    compose.yaml compose.yml docker-compose.yaml docker-compose.yml";

/// Debian keeps the server's programs off `PATH`.
const POSTGRES: &str = "for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done; \
    initdb -N -A trust -U postgres /tmp/postgres && postgres -F -D /tmp/postgres -k /tmp";

/// Whether a line starts the server: from an image called one of `images`, or by one of the `starters`.
fn starts(line: &str, images: &[&str], starters: &[&str]) -> bool {
    let line = line.split('#').next().unwrap_or_default();
    let line = line.trim_start_matches([' ', '\t', '-']);
    let image = line.strip_prefix("image:").map(|image| {
        let image = image.trim().trim_matches(['"', '\'']);
        let name = image.split([':', '@']).next().unwrap_or_default();
        name.rsplit('/').next().unwrap_or_default()
    });
    image.is_some_and(|name| images.contains(&name))
        || starters.iter().any(|starter| line.contains(starter))
}

pub fn named_in(clues: &[Clue]) -> Vec<Service> {
    let files = clues
        .iter()
        .filter(|clue| clue.path.ends_with(".yml") || clue.path.ends_with(".yaml"));
    let lines = Vec::from_iter(files.flat_map(|clue| clue.text.lines()));
    let find = |images: &[&str], starters: &[&str], run: &str, ready: &str| {
        let is_started = lines.iter().any(|line| starts(line, images, starters));
        is_started.then(|| Service {
            run: run.to_owned(),
            ready: ready.to_owned(),
        })
    };
    let redis = find(
        &["redis"],
        &["redis-server", "redis-github-action", "setup-redis"],
        "redis-server --dir /tmp --save ''",
        "redis-cli ping",
    );
    let postgres = find(
        &["postgres", "postgresql"],
        &["setup-postgres", "start postgresql"],
        POSTGRES,
        "pg_isready -h localhost",
    );
    redis.into_iter().chain(postgres).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_is_started_counts() {
        for (path, text, ready) in [
            ("compose.yaml", "    image: 'redis:7'\r\n", "redis-cli ping"),
            (
                "ci.yml",
                "- uses: a/redis-github-action@1",
                "redis-cli ping",
            ),
            (
                "ci.yml",
                "- image: cimg/postgres:16",
                "pg_isready -h localhost",
            ),
            ("ci.yml", "# image: redis", ""),
            ("ci.yml", "image: redis-commander", ""),
            ("ci.yml", "run: pip install redis", ""),
            ("Makefile", "redis-server", ""),
        ] {
            let path = path.to_owned();
            let text = text.to_owned();
            let found = named_in(&[Clue { path, text }]).into_iter();
            assert_eq!(String::from_iter(found.map(|one| one.ready)), ready);
        }
    }
}
