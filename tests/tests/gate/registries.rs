//! A registry can be read, and nothing else.

use alp_tests::real::offline;

use crate::network::Internet;
use crate::support::*;

/// It is also the user's proxy, and so answers for the public registries.
fn with_registry() -> (World, Internet) {
    let mut world = World::new();
    let registry = Internet::of(&mut world, "registry.py");
    world.write("../requests", "");
    (world, registry)
}

/// `script` installs `sample` from `$FROM`, or from the public registry if that is empty.
fn installs(lend: impl Fn(&mut World), script: &str, download: &str) {
    let (mut world, registry) = with_registry();
    lend(&mut world);
    let on_loopback =
        ["http", "https"].map(|scheme| format!("{scheme}://127.0.0.1:{}", registry.port));
    for from in on_loopback.iter().map(String::as_str).chain([""]) {
        // Any variable that a preset follows makes the host a registry.
        world.set("GOPROXY", from);
        world.set("FROM", from);
        world.write("../requests", "");
        let script = format!("mkdir /tmp/project; cd /tmp/project\n{script}");
        let ran = world.gate(task("true", &script).once());
        assert_eq!(
            ran.code,
            Some(0),
            "{from}: {}",
            world.text("1/1/gate/done.json")
        );
        assert!(world.read("../requests").contains(download), "{from}");
    }
}

#[test]
fn npm_installs_and_audits() {
    offline(|| {
        let script = "export npm_config_registry=${FROM:-https://registry.npmjs.org} npm_config_cache=/tmp/cache
            echo {} >package.json; npm install --no-audit sample; test -d node_modules/sample; npm audit";
        let lend = |world: &mut World| ["node", "npm"].iter().for_each(|tool| world.lend(tool));
        installs(lend, script, "/-/npm/v1/security/advisories/bulk");
    });
}

#[test]
fn pnpm_installs() {
    let script = "echo {} >package.json; pnpm add ${FROM:+--registry $FROM} --store-dir /tmp/store sample; test -d node_modules/sample";
    installs(|world| world.lend_installed("pnpm"), script, ".tgz");
}

#[test]
fn pip_installs() {
    offline(|| {
        let script = "python3 -m pip install --isolated --no-cache-dir ${FROM:+-i $FROM/simple} --target . sample; test -f sample.py";
        installs(|_| {}, script, ".whl");
    });
}

#[test]
fn uv_installs() {
    let script = "uv pip install --no-cache ${FROM:+--default-index $FROM/simple} --target . sample; test -f sample.py";
    installs(|world| world.lend_installed("uv"), script, ".whl");
}

#[test]
fn cargo_installs() {
    offline(|| {
        let script = r#"export CARGO_HOME=/tmp/cargo CARGO_NET_OFFLINE=false CARGO_REGISTRIES_OWN_INDEX=sparse+$FROM/
            cargo init --name project --vcs none; cargo add ${FROM:+--registry own} sample; cargo fetch; ls /tmp/cargo/registry/cache/*/sample-1.0.0.crate"#;
        installs(World::lend_rust, script, "/download");
    });
}

#[test]
fn maven_installs() {
    offline(|| {
        let script = r#"mirror="<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>$FROM</url></mirror></mirrors>"
            echo "<settings>${FROM:+$mirror}</settings>" >settings.xml
            parent='<parent><groupId>test</groupId><artifactId>sample</artifactId><version>1.0.0</version></parent>'
            echo "<project><modelVersion>4.0.0</modelVersion>$parent<artifactId>project</artifactId></project>" >pom.xml
            mvn -B -C -gs settings.xml -s settings.xml -Dmaven.repo.local=/tmp/m2 validate"#;
        installs(|world| world.lend("mvn"), script, ".pom");
    });
}

#[test]
fn an_upload_is_refused_unless_the_user_names_the_host() {
    offline(|| {
        let (mut world, registry) = with_registry();
        let own = format!("127.0.0.1:{}", registry.port);
        world.set("npm_config_registry", format!("http://{own}"));
        let script = format!(
            "exec >seen; for url in http://{own} https://{own} http://pypi.org https://pypi.org; do for way in '' '*'; do
                for method in PUT POST DELETE GET; do curl -s --noproxy \"127.0.0.1,$way\" -X $method -d @README.md $url/sample; done
            done; done"
        );
        world.gate(task(&script, "true")).ok();
        assert_eq!(world.read("seen").matches("can only be read").count(), 32);
        assert_eq!(world.read("../requests"), "");
        let refused = &world.json("1/1/worker.json")["hosts"]["refused"];
        assert_eq!(*refused, json!([own, "pypi.org"]));

        let named = json!({"scope": {"hosts": [own, "pypi.org"]}});
        world.gate(task(&script, "true").with(named)).ok();
        assert_eq!(world.read("../requests").matches(" None 7\n").count(), 32);
    });
}

#[test]
fn a_registrys_redirect_opens_that_url_alone() {
    offline(|| {
        let (world, registry) = with_registry();
        let moved = |url: &str| format!("https://proxy.golang.org/moved?{url}");
        let file = "https://files.example.com/sample-1.0.0.pom";
        let fetch = |url: &str| {
            world.write("../requests", "");
            let script = format!("curl -sSL -H 'Authorization: mine' '{url}' >seen 2>&1; true");
            world.gate(task(&script, "true")).ok();
            (world.read("seen"), world.read("../requests"))
        };

        let twice = moved(&format!("https://a.example.org/moved?{file}"));
        let (seen, requests) = fetch(&twice);
        assert!(seen.contains("<project>"), "{seen}");
        assert!(requests.ends_with("GET files.example.com /sample-1.0.0.pom None 0\n"));
        assert_eq!(requests.matches(" mine ").count(), 1);

        let (seen, requests) = fetch(&format!("{}' '{file}?more", moved(file)));
        assert!(seen.contains("<project>") && seen.contains("403"), "{seen}");
        assert!(!requests.contains("more"));

        let loopback = format!("https://127.0.0.1:{}/sample-1.0.0.pom", registry.port);
        world.machine_settings(json!({"sandbox": {"forbid": {"hosts": ["no.example.com"]}}}));
        for (url, said) in [
            (&*loopback, "is not allowed"),
            ("https://no.example.com/a", "no.example.com is not allowed"),
            ("http://files.example.com/a", "from HTTPS to HTTP"),
        ] {
            let (seen, requests) = fetch(&moved(url));
            assert!(seen.contains(said), "{seen}");
            assert_eq!(requests.lines().count(), 1);
        }
    });
}
