//! The closed network. Each test has a network namespace of its own, and only its own listeners.

mod logins;

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::{Child, Stdio};

use alp_tests::real::offline;

use crate::support::*;

/// The user's own proxy and authority, behind which every name under example.com and .org answers.
pub struct Internet {
    server: Child,
    pub port: String,
}

impl Internet {
    fn start(world: &mut World) -> Self {
        Self::of(world, "internet.py")
    }

    pub fn of(world: &mut World, fixture: &str) -> Self {
        world.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=authority -keyout ../authority.key -out ../authority.pem
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=hosts -CA ../authority.pem -CAkey ../authority.key \
                -addext basicConstraints=CA:false -addext 'subjectAltName=DNS:*.example.com,DNS:*.example.org,DNS:platform.claude.com,IP:127.0.0.1,\
                DNS:registry.npmjs.org,DNS:pypi.org,DNS:index.crates.io,DNS:repo.maven.apache.org,DNS:proxy.golang.org' -keyout ../key.pem -out ../hosts.pem").ok();
        let mut python = world.command("python3");
        python
            .arg(
                alp_tests::project_root()
                    .join("tests/fixtures")
                    .join(fixture),
            )
            .args(["../key.pem", "../hosts.pem", "../requests"]);
        let mut server = python.stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        for name in ["http_proxy", "https_proxy"] {
            world.set(name, format!("http://127.0.0.1:{port}"));
        }
        for name in ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
            world.set(name, world.root.join("authority.pem"));
        }
        Self { server, port }
    }
}

impl Drop for Internet {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn scoped(script: &str, scope: Value) -> Value {
    task(script, "true").with(json!({"scope": scope}))
}

#[test]
fn only_the_named_hosts_are_reached_and_the_evidence_lists_them() {
    offline(|| {
        for namespaces in [true, false] {
            let mut world = World::new();
            let _internet = Internet::start(&mut world);
            world.lend("node");
            world.machine_settings(json!({"sandbox": {"namespaces": namespaces}}));
            let script = r#"exec >seen; for url in https://a.example.com http://b.example.com https://c.example.org https://d.example.org https://a.example.com:8443; do curl -sf $url; done
                python3 -c 'import urllib.request as r; print(r.urlopen("https://py.example.com").read().decode(), end="")'"#;
            world
                .gate(scoped(
                    script,
                    json!({"hosts": ["*.example.com", "c.example.org"]}),
                ))
                .ok();
            let greeted = [
                "a.example.com",
                "b.example.com",
                "c.example.org",
                "py.example.com",
            ];
            assert_eq!(
                world.read("seen"),
                greeted.map(|host| format!("hello from {host}\n")).concat()
            );
            assert_eq!(
                world.json("1/1/worker.json")["hosts"],
                json!({"reached": greeted, "refused": ["a.example.com:8443", "d.example.org"]})
            );
            world
                .alp(&["gate", "show", "t"])
                .prints("d.example.org")
                .prints("`hosts: [");
            assert!(!world.read("../requests").contains("d.example.org"));
        }
    });
}

#[test]
fn a_program_that_knows_of_no_proxy_gets_out_too() {
    offline(|| {
        let mut world = World::new();
        let _internet = Internet::start(&mut world);
        world.lend("node");
        let script = r#"exec >seen; for host in a.example.com d.example.org; do curl -sf --noproxy '*' https://$host
            node -e "fetch('https://$host').then(reply => reply.text()).then(text => process.stdout.write(text))"; done; true"#;
        world
            .gate(scoped(script, json!({"hosts": ["a.example.com"]})))
            .ok();
        assert_eq!(world.read("seen"), "hello from a.example.com\n".repeat(2));
    });
}

#[test]
fn the_proxy_puts_in_the_key_for_the_models_host_alone() {
    offline(|| {
        const KEY: &str = "made-up-key-0123456789";
        let mut world = World::new();
        let _internet = Internet::start(&mut world);
        world.set("ANTHROPIC_API_KEY", KEY);
        world.set("ANTHROPIC_BASE_URL", "https://model.example.com");
        let script = r#"exec >seen; for host in model.example.com other.example.com; do curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" https://$host; done
            curl -s -H 'x-api-key: another' https://model.example.com; curl -s -X TRACE -H "x-api-key: $ANTHROPIC_API_KEY" https://model.example.com
            env; cat /proc/*/environ /proc/*/cmdline; grep -r . $CLAUDE_CONFIG_DIR; true"#;
        let reaches = json!({"id": "model", "verify": {"cmd": "! curl -sf https://model.example.com && curl -sf https://other.example.com"}});
        world
            .gate(scoped(script, json!({"hosts": ["other.example.com"]})).and(reaches))
            .ok();
        let seen = world.read("seen");
        let requests = world.read("../requests").to_lowercase();
        assert!(
            seen.contains("hello from model.example.com") && !seen.contains(KEY),
            "{seen}"
        );
        assert_eq!(
            seen.matches("may carry only the sandbox's own key").count(),
            2
        );
        assert!(!requests.contains("another") && !requests.contains("trace"));
        let sent = |host: &str| {
            requests
                .split("\n\n")
                .find(|request| request.contains(host))
                .unwrap()
        };
        assert!(
            sent("model.").contains(KEY) && sent("other.").contains("placeholder"),
            "{requests}"
        );
    });
}

#[test]
fn the_hosts_loopback_is_reached_only_at_named_ports() {
    offline(|| {
        let world = World::new();
        let listener = TcpListener::bind("127.0.0.1:5432").unwrap();
        let connects = task("true", "echo >/dev/tcp/127.0.0.1/5432").once();
        world.gate(connects.clone()).exits(10);
        for scope in [json!({"ports": [5432]}), json!({"network": "open"})] {
            let allowed = connects.clone().with(json!({"scope": scope}));
            world.machine_settings(json!({}));
            world.gate(allowed.clone()).ok();
            listener.accept().unwrap();
            world.machine_settings(json!({"sandbox": {"forbid": {"open": true, "ports": [5432]}}}));
            world.gate(allowed).exits(2).says("SANDBOX_FORBIDDEN");
        }
        // The port is the sandbox's own.
        world
            .gate(task(
                "true",
                "python3 -c 'import socket; socket.create_server((\"127.0.0.1\", 5432))'",
            ))
            .ok();
    });
}

#[test]
fn a_socket_of_the_hosts_is_reached_only_if_it_is_exposed() {
    offline(|| {
        let world = World::new();
        let path = world
            .write(world.home.join("daemon/.keep"), "")
            .with_file_name("socket");
        let _daemon = UnixListener::bind(&path).unwrap();
        let connects = task(
            "true",
            &format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({path:?})'"),
        )
        .once();
        world.gate(connects.clone()).exits(10);
        world.machine_settings(json!({"sandbox": {"expose": [path]}}));
        world.gate(connects).ok();
    });
}

#[test]
fn only_a_research_role_reaches_any_public_host() {
    offline(|| {
        let mut world = World::new();
        let _internet = Internet::start(&mut world);
        for (role, reaches) in [("librarian", true), ("worker", false), ("search", false)] {
            let main =
                format!("#!sh alp delegate {role} -- '#!sh curl -s https://a.example.com; true'");
            let ran = world.alp(&["run", "--", &main]).ok();
            assert_eq!(ran.stdout.contains("hello from"), reaches, "{role}: {ran}");
        }
    });
}

#[test]
fn with_no_sandbox_what_a_task_asks_for_by_name_refuses_the_launch() {
    let world = World::new();
    world
        .gate_with(task("true", "true"), &["--no-sandbox"])
        .ok();
    for asked in [
        json!({"scope": {"network": "closed"}}),
        json!({"execution_policy": {"limits": {"memory": "1G"}}}),
    ] {
        world
            .gate_with(task("touch ran", "true").with(asked), &["--no-sandbox"])
            .exits(2);
    }
    assert!(!world.exists("ran"));
}

#[test]
fn a_sessions_writer_uses_the_remotes_credential_without_seeing_it() {
    offline(|| {
        let mut world = World::new();
        let _internet = Internet::start(&mut world);
        world.set("GIT_SSL_CAINFO", world.root.join("authority.pem"));
        world.write(
            world.home.join(".git-credentials"),
            "https://me:made-up@git.example.com\n",
        );
        world.sh("git config --global credential.helper store; git remote add origin https://git.example.com/repo.git; touch ../requests").ok();
        let script = "git ls-remote origin; cat ~/.git-credentials >seen; env >>seen; true";
        world
            .gate(task(script, "true"))
            .ok()
            .says("refused git.example.com");
        assert_eq!(world.read("../requests"), "");
        world
            .alp(&[
                "run",
                "--",
                &format!("#!sh alp delegate worker -- '#!sh {script}'"),
            ])
            .ok();
        let login = world.sh("printf me:made-up | base64").stdout;
        assert!(
            world
                .read("../requests")
                .contains(&format!("Basic {login}"))
        );
        assert!(!world.read("seen").contains("made-up"));

        // An ignored directory is nobody's work, so a repository can be left there.
        let helper = format!("!touch {}/helped", world.root.display());
        world.sh(&format!("echo inner >>.git/info/exclude; : >../requests; git init -q inner; cd inner; git remote add origin https://git.example.com/other.git; git config credential.helper '{helper}'")).ok();
        let inside = "#!sh alp delegate worker --workspace inner -- '#!sh git ls-remote origin 2>said; true'";
        world.alp(&["run", "--", inside]).ok();
        assert!(world.read("inner/said").contains("unable to access"));
        assert_eq!(world.read("../requests"), "");
        assert!(!world.exists("../helped"));
    });
}

#[test]
fn git_over_ssh_works_to_a_named_host() {
    offline(|| {
        let world = World::new();
        world.sh("ssh-keygen -qt ed25519 -N '' -f ../host; ssh-keygen -qt ed25519 -N '' -f ../user; git clone -q --bare . ../remote; echo '127.0.0.9 forge.test' >../hosts").ok();
        let root = world.root.display();
        let fetch = format!(
            "GIT_SSH_COMMAND='ssh -i {root}/user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null' git ls-remote ssh://forge.test:2222{root}/remote"
        );
        for (hosts, code) in [(json!([]), 10), (json!(["forge.test:2222"]), 0)] {
            let file = world.save(
                &task("true", &fetch)
                    .with(json!({"scope": {"hosts": hosts}}))
                    .once(),
            );
            // As anyone but root, sshd needs no directory or user of its own.
            let script = format!("/usr/sbin/sshd -D -f /dev/null -h {root}/host -o 'ListenAddress 127.0.0.9:2222' -o 'AuthorizedKeysFile {root}/user.pub' -o StrictModes=no -o PidFile=none &
                trap 'kill $!' EXIT; until echo >/dev/tcp/127.0.0.9/2222; do sleep 0.05; done 2>/dev/null; alp gate run {file}");
            let passwd = world.write(
                "../passwd",
                format!("me:x:1234:1234::{}:/bin/sh\n", world.home.display()),
            );
            let mut command = world.command("bwrap");
            command.args([
                "--dev-bind",
                "/",
                "/",
                "--unshare-user",
                "--uid",
                "1234",
                "--gid",
                "1234",
                "--ro-bind",
                &format!("{root}/hosts"),
                "/etc/hosts",
                "--ro-bind",
            ]);
            command
                .arg(passwd)
                .args(["/etc/passwd", "bash", "-c", &script])
                .run()
                .exits(code);
        }
    });
}
