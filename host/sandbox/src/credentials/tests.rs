use super::*;

#[track_caller]
fn check(format: Format, text: &str, expected: &str, secrets: &[&str]) {
    let cleaned = clean(text, format, &|name| name == "LET_IN");
    assert_eq!(cleaned.text, expected);
    assert_eq!(cleaned.secrets, secrets);
}

#[test]
fn npm_keeps_its_registries() {
    check(
        Format::Lines,
        "@token:registry=https://token.corp.example:8443/\n//corp.example/:_authToken=one\n\
         ; _auth=old\n//corp.example/:_password = \"two\"\nalways-auth=true\n\
         //a.example/:_authToken=${LET_IN}\n//b.example/:_authToken=${KEPT_OUT}\n",
        "@token:registry=https://token.corp.example:8443/\n//corp.example/:_authToken=\"\"\n\
         //corp.example/:_password = \"\"\nalways-auth=true\n\
         //a.example/:_authToken=${LET_IN}\n//b.example/:_authToken=\"\"\n",
        &["one", "two"],
    );
}

#[test]
fn yarn_loses_a_credential_however_it_is_spelt() {
    check(
        Format::Lines,
        "npmScopes:\n  corp:\n    npmAuthToken:\n      one\n    npmAuthIdent: me:two\n    npmRegistryServer: x\n\
         \x20 other: {npmAuthToken: three, a: b}\n\"//corp.example/:_authToken\" \"four=\"\n",
        "npmScopes:\n  corp:\n    npmAuthToken: \"\"\n    npmAuthIdent: \"\"\n    npmRegistryServer: x\n\
         \"//corp.example/:_authToken\" \"\"\n",
        &["one", "me:two", "three", "four="],
    );
}

#[test]
fn a_url_loses_its_login() {
    check(
        Format::Lines,
        "[global]\nindex-url = https://me:p@ss@corp.example/simple\nextra-index-url =\n  https://aaaabbbbccccddddeeee@b.example/\n\
         \x20 https://me:${LET_IN}@c.example/\n  - https://d.example/t/ab-aaaabbbbccccddddeeee/corp\n",
        "[global]\nindex-url = https://corp.example/simple\nextra-index-url =\n  https://b.example/\n\
         \x20 https://me:${LET_IN}@c.example/\n  - https://d.example/corp\n",
        &["p@ss", "aaaabbbbccccddddeeee", "ab-aaaabbbbccccddddeeee"],
    );
}

#[test]
fn a_property_stays_with_no_value() {
    check(
        Format::Properties,
        "mavenUser=me\nmavenPassword=one\ngpr.key two\nsigningKey=a\\\n  b\norg.gradle.jvmargs=-Xmx2g\n",
        "mavenUser=me\nmavenPassword=\ngpr.key \nsigningKey=\norg.gradle.jvmargs=-Xmx2g\n",
        &["one", "two", "a\\\n  b"],
    );
}

#[test]
fn git_keeps_its_identity_and_its_includes() {
    let text = "[user]\n\tname = Me\n\tsigningKey = ABCDEF12\n[url \"https://x:one@forge.example/\"]\n\tinsteadOf = ssh://git@forge.example/\n\
        [http]\n\textraHeader = Authorization: Bearer two\n[credential]\n\thelper = \"!f() { echo password=three; }; f\"\n\
        [includeIf \"gitdir:~/work/\"]\n\tpath = \"work config\" # mine\n";
    check(
        Format::Git,
        text,
        "[user]\n\tname = Me\n\tsigningKey = ABCDEF12\n[url \"https://forge.example/\"]\n\tinsteadOf = ssh://git@forge.example/\n\
         [http]\n\textraHeader = \"\"\n[credential]\n[includeIf \"gitdir:~/work/\"]\n\tpath = \"work config\" # mine\n",
        &["one", "two", "three"],
    );
    let include = ("includeif.path".to_owned(), "work config".to_owned());
    assert_eq!(
        clean(text, Format::Git, &|_| false).settings.last(),
        Some(&include)
    );
    check(Format::Git, "A diary\n[day]\n", "", &[]);
}

#[test]
fn toml_stays_valid() {
    check(
        Format::Toml,
        "[env]\nA_KEY = { value = 'one' }\n[registries]\ncorp = { index = 'sparse+https://me:two@corp.example/', token = '''\nBearer three''' }\n",
        "[env.A_KEY]\n\n[registries.corp]\nindex = \"sparse+https://corp.example/\"\n",
        &["one", "two", "three"],
    );
    check(Format::Toml, "token = 'never closed", "", &[]);
}

#[test]
fn maven_keeps_its_mirrors() {
    check(
        Format::Xml,
        "<s><!-- <password>old</password> --><password>\n<![CDATA[o>ne]]></password><password>${env.LET_IN}</password>\
         <httpHeaders><value>two</value></httpHeaders><value>kept</value><url>https://me:three@corp.example</url></s>",
        "<s><password></password><password>${env.LET_IN}</password>\
         <httpHeaders><value></value></httpHeaders><value>kept</value><url>https://corp.example</url></s>\n",
        &["o>ne", "two", "three"],
    );
    check(Format::Xml, "<s><password>never closed", "", &[]);
}

#[test]
fn an_issued_token_goes_under_any_name() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    check(
        Format::Properties,
        &format!("forge={token}\n"),
        "forge=[REDACTED]\n",
        &[&token],
    );
}

#[test]
fn the_way_to_a_credential_is_no_secret() {
    check(
        Format::Lines,
        "password = System.getenv(\"A\")\n",
        "password = \"\"\n",
        &[],
    );
    let helper = "[credential]\nhelper = \"!echo password=$FORGE_TOKEN\"\n";
    check(Format::Git, helper, "[credential]\n", &[]);
}
