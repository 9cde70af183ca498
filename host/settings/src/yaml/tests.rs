use serde_json::json;

use super::*;

fn read(text: &str) -> Result<Node, Error> {
    parse(Path::new("f.yaml"), text.as_bytes())
}

fn fault(text: &str) -> String {
    read(text).unwrap_err().to_string()
}

#[test]
fn scalars_keep_what_was_typed() {
    let root = read("a: false\nb: 1.10\nc: 007\nd: '30'\ne: 2026-03-01\nf: 1_000\ng:\n").unwrap();
    let texts = ["a", "b", "c", "e"].map(|key| root.get(key).unwrap().as_text().unwrap());
    assert_eq!(texts, ["false", "1.10", "007", "2026-03-01"]);
    let integers = ["b", "c", "d", "f"].map(|key| root.get(key).unwrap().as_integer());
    assert_eq!(integers, [None, None, None, Some(1000)]);
    assert_eq!(root.get("g"), None);
}

#[test]
fn files_as_people_save_them_read_alike() {
    let clean = json!({"x": {"a": 1, "b": "t\nu\n"}, "y": {"a": 2, "b": "t\nu\n"}});
    let text = "---\n# note\nx: &x\n  a: 1 # one\n  b: |\n    t\n    u\ny: {<<: *x, a: 2}\n---\n";
    for saved in [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        assert_eq!(read(&saved).unwrap().to_json(), clean);
    }
}

#[test]
fn ambiguous_files_name_the_line_and_the_cause() {
    assert_eq!(
        fault("a: 1\na: 2"),
        "YAML_INVALID: f.yaml:2: a: this key is given twice"
    );
    assert!(fault("a: 1\ncmd: ! grep x y").contains("f.yaml:2: YAML reads `!` as a tag"));
    assert!(fault("a: 1\n---\nb: 2").contains("f.yaml:3: a second document"));
    assert!(fault("a: &a [*a]").contains("f.yaml:1:"));
    for (pasted, cause) in [
        ("a:\u{a0}1\nb: 2", "f.yaml:1: a no-break space"),
        ("a:\n  b:\u{a0}2", "f.yaml:2: a no-break space"),
        ("a:\n\u{a0}\u{a0}b: 2", "f.yaml:2: a no-break space"),
        ("```yaml\na: 1\n```", "f.yaml:1: this is a Markdown fence"),
        ("a:\n\tb: 2", "f.yaml:2: this line is indented with a tab"),
    ] {
        assert!(fault(pasted).contains(cause), "{}", fault(pasted));
    }
    assert!(read("a: Bonjour\u{a0}! Voici\u{a0}le but").is_ok());
    let latin = parse(Path::new("f.yaml"), b"a: 1\nb: caf\xe9").unwrap_err();
    assert_eq!(latin.message, "f.yaml:2: this is not UTF-8 text");
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(read(&nested(MAX_DEPTH)).is_ok());
    assert!(fault(&nested(MAX_DEPTH + 2)).starts_with("YAML_TOO_LARGE"));
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(fault(&bomb).starts_with("YAML_TOO_LARGE"));
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(99));
    assert!(fault(&wide).contains("over 32 MiB"));
    assert!(fault(&"#".repeat(MAX_BYTES + 1)).contains("over 4 MiB"));
}

#[test]
fn a_typed_fault_names_its_key() {
    #[derive(Debug, serde::Deserialize)]
    struct Role {
        limits: std::collections::BTreeMap<String, u32>,
    }
    let typed = |text: &str| deserialize::<Role>(Path::new("f.yaml"), text.as_bytes());
    assert_eq!(
        typed("\u{feff}limits:\r\n  a: 1\r\n").unwrap().limits["a"],
        1
    );
    let message = typed("limits:\n  a: x\n").unwrap_err().message;
    assert!(message.starts_with("f.yaml:2: limits.a: "), "{message}");
}

#[test]
fn what_is_written_reads_back_the_same() {
    let texts = [
        "",
        "it's: #1",
        "null",
        "30",
        "a\nb",
        "a\n\n  b\n",
        " a\nb",
        "a\nb\n\n",
        "a\n \nb",
        "\t\"\\\u{1b}\u{85}",
        "tệp\n文件",
    ];
    let source = json!({"z": [texts, [], {}], "null": {"k y": null, "n": [{"a": 1.5, "b": true}]}});
    let written = to_text(&read(&source.to_string().replace('\u{85}', "\\u0085")).unwrap());
    assert_eq!(read(&written).unwrap().to_json(), source, "{written}");
    let sorted = to_text(&read("b: [{y: 1.10, x: a b}]\na: '5'").unwrap());
    assert_eq!(sorted, "a: '5'\nb:\n  - x: a b\n    y: 1.10\n");
}
