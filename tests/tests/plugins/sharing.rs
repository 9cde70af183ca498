//! Plugins from a registry, a repository or a URL, each a server of the test's own on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use alp_tests::real::offline;
use alp_tests::{World, eventually};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{edit, frozen, gate, judged_by};

const REFERENCE: &str = "localhost:5000/team/judge:1";

struct Registry(Child);

impl Registry {
    /// It takes only the login that `docker login` has left in this world.
    fn start(world: &World) -> Self {
        let hash = world
            .sh("perl -e 'print crypt(\"made-up\", q($2b$05$) . \"a\" x 21 . \".\")'")
            .ok()
            .stdout;
        let users = world.write(world.root.join("users"), format!("me:{hash}\n"));
        let config = json!({"version": "0.1", "http": {"addr": "127.0.0.1:5000"}, "auth": {"htpasswd": {"realm": "own", "path": users}},
            "storage": {"filesystem": {"rootdirectory": world.root.join("registry")}}});
        let mut command = world.command("docker-registry");
        command
            .arg("serve")
            .arg(world.write(world.root.join("registry.yaml"), config.to_string()));
        let registry = Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("the registry", || {
            TcpStream::connect("127.0.0.1:5000").is_ok()
        });
        log_in(world);
        registry
    }
}

fn log_in(world: &World) {
    world.sh(r#"mkdir -p ~/.docker; echo "{\"auths\": {\"localhost:5000\": {\"auth\": \"$(printf me:made-up | base64)\"}}}" >~/.docker/config.json"#).ok();
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn is_installed(world: &World) -> bool {
    world.exists(world.home.join(".alp/plugins"))
}

#[test]
fn a_pushed_plugin_is_installed_with_the_users_login_and_updated() {
    offline(|| {
        let author = World::new();
        let user = World::new();
        let _registry = Registry::start(&author);
        let project = frozen(&author, "evaluator");
        author
            .alp(&["plugin", "push", REFERENCE, &project])
            .ok()
            .prints("team/judge@sha256:");
        let image = author.sh("curl -sf -u me:made-up -H 'Accept: application/vnd.oci.image.manifest.v1+json' localhost:5000/v2/team/judge/manifests/1").ok().json();
        assert_eq!(
            [
                &image["config"]["mediaType"],
                &image["layers"][0]["mediaType"]
            ],
            ["application/vnd.wasm.config.v0+json", "application/wasm"]
        );

        user.alp(&["plugin", "install", REFERENCE])
            .exits(2)
            .says("PLUGIN_DOWNLOAD_FAILED");
        log_in(&user);
        user.on_terminal(&format!("alp plugin install {REFERENCE}"), "no\n")
            .exits(1)
            .prints("may read the workspace");
        assert!(!is_installed(&user));
        user.alp(&["plugin", "install", REFERENCE]).ok();
        gate(
            &user,
            json!({"acceptance_criteria": judged_by("frozen-evaluator")}),
        )
        .ok();
        user.alp(&["plugin", "update"]).ok().prints("is up to date");

        edit(&author, &format!("{project}/plugin.toml"), "0.1.0", "0.2.0");
        author.alp(&["plugin", "push", REFERENCE, &project]).ok();
        user.alp(&["plugin", "update", "--check"])
            .exits(1)
            .prints("- version     0.1.0")
            .prints("+ version     0.2.0");
        user.alp(&["plugin", "update"])
            .ok()
            .prints("installed evaluator `frozen-evaluator` 0.2.0");
    });
}

#[test]
fn a_lock_gives_a_team_the_same_bytes_and_no_trust() {
    offline(|| {
        let author = World::new();
        let mate = World::new();
        let _registry = Registry::start(&author);
        let project = frozen(&author, "evaluator");
        let preset = frozen(&author, "toolchain");
        for (reference, directory) in [
            (REFERENCE, &project),
            ("localhost:5000/team/preset:1", &preset),
        ] {
            author.alp(&["plugin", "push", reference, directory]).ok();
            author
                .alp(&["plugin", "install", "--project", reference])
                .ok();
        }
        assert_eq!(
            author.sh("git status --porcelain -uall").stdout,
            "?? .alp/plugins.lock\n"
        );
        // The tag moves on, and the lock does not.
        author
            .alp(&["plugin", "push", REFERENCE, &frozen(&author, "router")])
            .ok();

        log_in(&mate);
        let lock = author.read(".alp/plugins.lock");
        let digest = author
            .sh(&format!("sha256sum {project}/plugin.wasm | cut -c-64"))
            .stdout;
        mate.write(
            ".alp/plugins.lock",
            lock.replace(digest.trim(), &"0".repeat(64)),
        );
        mate.alp(&["plugin", "sync", "--install"])
            .exits(2)
            .says("PLUGIN_DIGEST_MISMATCH");
        mate.write(".alp/plugins.lock", lock.replace('\n', "\r\n"));
        mate.alp(&["plugin", "sync"])
            .exits(1)
            .says("TERMINAL_REQUIRED");
        assert!(!is_installed(&mate));
        let judged = || {
            gate(
                &mate,
                json!({"acceptance_criteria": judged_by("frozen-evaluator")}),
            )
        };
        judged().exits(2).says("PLUGIN_UNTRUSTED");
        mate.on_terminal("alp trust plugins", "yes\n").ok();
        judged().ok();
        mate.on_terminal("alp plugin sync", "yes\n")
            .ok()
            .prints("installed toolchain");
        mate.alp(&["plugin", "sync"]).ok().prints("none is missing");
    });
}

#[test]
fn a_git_source_needs_a_revision_and_is_pinned_to_its_commit() {
    let author = World::new();
    let user = World::new();
    author
        .sh(&format!(
            "cp -r {} judge; git add -A; git commit -qm judge; git tag v1",
            frozen(&author, "evaluator")
        ))
        .ok();
    let url = format!("git+file://{}", author.repo.display());
    user.alp(&["plugin", "install", &format!("{url}#judge")])
        .exits(2)
        .says("names no revision");
    user.alp(&["plugin", "install", &format!("{url}@v1")])
        .exits(2)
        .says("plugin.wasm must be committed");
    user.alp(&["plugin", "install", &format!("{url}@v1#judge")])
        .ok();
    user.alp(&["plugin", "inspect", "frozen-evaluator"])
        .ok()
        .prints(author.sh("git rev-parse HEAD").stdout.trim());
}

#[test]
fn a_download_that_is_wrong_cut_or_too_large_installs_nothing() {
    offline(|| {
        let world = World::new();
        let listener = TcpListener::bind("127.0.0.1:8000").unwrap();
        let file = frozen(&world, "evaluator") + "/plugin.wasm";
        let wasm = std::fs::read(&file).unwrap();
        let digest = world.sh(&format!("sha256sum {file} | cut -c-64")).stdout;
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = Vec::from_iter(
                    BufReader::new(&client)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty()),
                );
                let length = [("cut", wasm.len() + 1), ("large", 1 << 30)]
                    .iter()
                    .find(|(name, _)| lines[0].contains(name))
                    .map_or(wasm.len(), |(_, length)| *length);
                let _ = client.write_all(
                    &[
                        format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").as_bytes(),
                        &wasm,
                    ]
                    .concat(),
                );
            }
        });
        let install = |url: &str, digest: &str| {
            world.alp(&["plugin", "install", url, "--sha256", digest.trim()])
        };
        install("http://127.0.0.1:8000/judge.wasm", "0123")
            .exits(2)
            .says("PLUGIN_DIGEST_MISMATCH");
        install("http://127.0.0.1:8000/cut.wasm", &digest)
            .exits(2)
            .says("cut short");
        install("http://127.0.0.1:8000/large.wasm", &digest)
            .exits(2)
            .says("larger than 128 MiB");
        install("http://example.com/judge.wasm", &digest)
            .exits(2)
            .says("only HTTPS");
        assert!(!is_installed(&world));
        install("http://127.0.0.1:8000/judge.wasm", &digest)
            .ok()
            .prints("installed evaluator `judge`");
    });
}

/// A registry with a token service, whose one plugin stands second in an index. `private/*` needs a login.
fn serve_an_index(listener: &TcpListener, wasm: &[u8]) {
    let entry = |kind: &str, bytes: &[u8]| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
        json!({"mediaType": kind, "digest": digest, "size": bytes.len()})
    };
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let config = entry("application/vnd.wasm.config.v0+json", b"{}");
    let image = json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [entry("application/wasm", wasm)]}).to_string();
    let mut native = entry(kind, b"other");
    let mut ours = entry(kind, image.as_bytes());
    native["platform"] = json!({"architecture": "amd64", "os": "linux"});
    ours["platform"] = json!({"architecture": "wasm", "os": "wasip2"});
    let index = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [native, &ours]}).to_string();
    for mut client in listener.incoming().flatten() {
        let mut reader = BufReader::new(&client);
        let head = Vec::from_iter(
            (&mut reader)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty()),
        );
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
        let mut form = String::new();
        let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut form).unwrap();
        let asks = |text: &str| head[0].contains(text);
        let (status, body) = match header("authorization: Bearer ") {
            _ if form.contains("refresh_token=made%2Bup&") => {
                (200, &br#"{"access_token": "user"}"#[..])
            }
            _ if asks("GET /token") => (200, &br#"{"token": "anyone"}"#[..]),
            None => (401, &b"{}"[..]),
            Some("anyone") if asks("/private/") => (401, &b"{}"[..]),
            _ if asks("/blobs/") => (200, wasm),
            _ if asks(ours["digest"].as_str().unwrap()) => (200, image.as_bytes()),
            _ => (200, index.as_bytes()),
        };
        let head = format!(
            "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\
             WWW-Authenticate: Bearer realm=\"http://127.0.0.1:5001/token\",service=\"own\"\r\n\r\n",
            body.len()
        );
        let _ = client.write_all(&[head.as_bytes(), body].concat());
    }
}

#[test]
fn a_plugin_comes_from_an_index_and_with_an_identity_token() {
    offline(|| {
        let world = World::new();
        let listener = TcpListener::bind("127.0.0.1:5001").unwrap();
        let wasm = crate::wat::passing();
        std::thread::spawn(move || serve_an_index(&listener, &wasm));
        let install = |token: &str, name: &str| {
            let logins = json!({"auths": {"127.0.0.1:5001": {"identitytoken": token}}});
            world.write(world.home.join(".docker/config.json"), logins.to_string());
            world.alp(&[
                "plugin",
                "install",
                &format!("oci://127.0.0.1:5001/{name}:1"),
            ])
        };
        install("expired", "private/one")
            .exits(2)
            .says("log in to the registry again");
        assert!(!is_installed(&world));
        install("made+up", "private/one").ok();
        install("expired", "public/two").ok();
    });
}
