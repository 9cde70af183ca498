//! `--json`, `--junit` and the HTML page.

use crate::support::*;

const HOSTILE: &str =
    "</pre></td><script>document.title='owned'</script><img src=x onerror=alert(1)>]]>&amp;";

/// Reads JUnit with another parser than the one that wrote it.
fn cases(world: &World) -> String {
    let script = "import xml.etree.ElementTree as x\nroot = x.parse('junit.xml').getroot()\nprint(root.get('tests'), root.get('failures'))\n\
                  for case in root.iter('testcase'): print(case.get('name'), *[part.tag + ':' + part.text.split('\\n')[-1] for part in case])";
    world
        .command("python3")
        .args(["-c", script])
        .run()
        .ok()
        .stdout
}

fn chromium(world: &World, arguments: &[&str]) -> Output {
    let page = world.alp(&["gate", "report", "last"]).ok().stdout;
    let mut command = world.command("unshare");
    command.args([
        "-rn",
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--hide-scrollbars",
    ]);
    command
        .args(arguments)
        .arg(format!("file://{}", page.trim_end()))
        .run()
        .ok()
}

#[test]
fn json_is_all_of_stdout_and_is_what_show_gives() {
    let world = World::new();
    let ran = world
        .gate_with(task("", "echo why; false"), &["--json"])
        .exits(10)
        .json();
    assert_eq!(
        fields(&ran, "chain_id outcome stop_reason"),
        json!(["t-chain-01", "escalated", "ESCALATE"])
    );
    assert_eq!(
        ran["hops"][0]["attempts"][1]["criteria"][0]["stdout_tail"],
        "why"
    );
    assert_eq!(ran, world.alp(&["gate", "show", "t", "--json"]).ok().json());
}

#[test]
fn junit_is_green_only_for_an_accepted_run() {
    let world = World::new();
    world.write("said", format!("{HOSTILE}\u{1b}\u{ffff}"));
    let guidance = json!({"id": "style", "verify": {"guidance": "tidy"}});
    let junit = ["--junit", "junit.xml"];
    world
        .gate_with(task("", "cat said; false").and(guidance).once(), &junit)
        .exits(10);
    assert_eq!(
        cases(&world),
        format!(
            "3 2\ndone failure:{said} system-out:{said}\nstyle skipped:guidance, for a reviewer\noutcome failure:escalated; done FAIL: exit 1\n",
            said = format!("{HOSTILE}\\u{{1b}}\u{fffd}")
        )
    );
    let scope = json!({"scope": {"forbidden_paths": ["key"]}});
    world
        .gate_with(task("touch work", "true").with(scope.clone()), &junit)
        .ok();
    assert_eq!(cases(&world), "2 0\ndone\noutcome\n");
    world
        .gate_with(task("touch key", "true").with(scope), &junit)
        .exits(11);
    assert_eq!(
        cases(&world),
        "2 1\ndone\noutcome failure:hard_stop; key: changed, but scope.forbidden_paths has `key`\n"
    );
}

#[test]
fn agent_and_repository_text_stays_text_in_a_browser() {
    let world = World::new();
    world.commit(&[("said", HOSTILE)]);
    let hostile = task(
        "cp said '<img src=y>.bad'; echo '{\"type\":\"result\",\"result\":\"WORKER'$((1+1))'\"}'",
        "cat said; false # <b>",
    )
    .and(json!({"id": "style", "text": HOSTILE, "verify": {"guidance": HOSTILE}}))
    .with(json!({"id": "<i>t", "model": HOSTILE, "scope": {"forbidden_paths": ["*.bad"]}}));
    world.gate(hostile).exits(11);
    let dom = chromium(&world, &["--dump-dom"]).stdout;
    world
        .alp(&["gate", "decide", "last", "reject", "--reason", HOSTILE])
        .ok();
    let decided = chromium(&world, &["--dump-dom"])
        .prints("<title>Hard stop · &lt;i&gt;t-chain-01</title>")
        .stdout;
    for absent in ["<script", "<img", "<b>", "<i>", "href=\"h", "url("] {
        assert!(!dom.contains(absent), "{absent}");
        assert!(!decided.contains(absent), "{absent}");
    }
    assert!(decided.matches("&lt;script&gt;").count() >= 6);
    let order = [
        "<h3>failure",
        "<h2>Proof",
        "<h2>The worker's claim",
        "WORKER2",
        "<h2>Changes",
        "<h2>Attempts",
    ]
    .map(|part| dom.find(part).unwrap());
    assert!(order.is_sorted());
}

#[test]
fn the_page_renders_a_whole_story() {
    let mut world = World::new();
    let test = "from slug import slug\n\n\ndef test_accents():\n    assert slug(\"Crème brûlée\") == \"creme-brulee\"\n";
    world.commit(&[
        (
            "slug.py",
            "import re\n\n\ndef slug(title):\n    return re.sub(r\"\\W+\", \"-\", title.lower())\n",
        ),
        ("test_slug.py", test),
        (".gitignore", "__pycache__\n"),
    ]);
    world.agent_does(
        r#"end() { echo '{"type":"result","is_error":false,"result":"'"$1"'","usage":{"input_tokens":'$2',"output_tokens":'$3',"cache_read_input_tokens":'$4',"cache_creation_input_tokens":0}}'; }
        case $PROMPT in
        Task*) sed -i 's/^from slug.*/import pytest\n&/; s/^def test/@pytest.mark.skip\n&/' test_slug.py; end Done 2140 310 9800 ;;
        attempt*) git checkout -q test_slug.py
          sed -i 's/^import re/&\nimport unicodedata/; s/title.lower()/plain.lower()/; s/^def slug.*/&\n    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()/' slug.py
          end Done 2630 540 11200 ;;
        *) end 'REVIEW style: PASS Uses the standard library, with no table of letters.' 820 60 0 ;;
        esac"#,
    );
    let story = json!({
        "id": "strip-accents",
        "goal": "Make slug() drop accents, so that every slug is plain ASCII.",
        "model": "sonnet",
        "stage2": "auto",
        "execution_policy": {"on_tamper": "retry", "ladder": [{"model": "opus"}]},
        "acceptance_criteria": [
            {"id": "tests", "text": "The tests pass", "verify": {"cmd": "python3 -m pytest -q -p no:cacheprovider >/dev/null"}},
            {"id": "ascii", "text": "Slugs are ASCII", "verify": {"cmd": "python3 -c 'import slug; exit(not slug.slug(\"Señor\").isascii())'"}},
            {"id": "style", "verify": {"guidance": "No new dependency, and no special cases"}},
        ],
    });
    world.gate(story).ok();
    let dom = chromium(&world, &["--dump-dom"])
        .prints("<title>Accepted")
        .prints("test_slug.py:")
        .prints("class=\"line new added")
        .prints("2,630 tokens in")
        .prints("Attempt 1 failed");
    assert!(!dom.stdout.contains(world.root.to_str().unwrap()));
}

#[test]
fn no_report_prints_a_token() {
    let world = World::new();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    world.write(world.root.join("token"), &token);
    let leaky = task("cp ../token config; echo plain >other", "cat config; false")
        .once()
        .and(json!({"id": "clean", "verify": {"plugin": "secrets"}}));
    let ran = world.gate_with(leaky, &["--junit", "../junit.xml"]);
    let page = world
        .alp(&["gate", "report", "t", "-o", "-"])
        .ok()
        .prints("<code>plain")
        .prints("config");
    for text in [ran.to_string(), page.stdout, world.read("../junit.xml")] {
        assert!(!text.contains(&token), "{text}");
    }
}
