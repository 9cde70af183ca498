//! The settings files of Maven and Gradle.

use crate::lines::{Line, blocks};
use crate::settings::{Purpose, Settings};

pub const ALL: &[Settings] = &[
    Settings {
        names: &["pom.xml"],
        read_by: &["mvn", "mvnw"],
        purpose: Purpose::Manifest,
        compare: |edit| edit.differs_in(maven),
    },
    Settings {
        names: &["build.gradle", "build.gradle.kts"],
        read_by: &["gradle", "gradlew"],
        purpose: Purpose::Manifest,
        compare: |edit| edit.differs_in(gradle),
    },
    Settings::runner(
        &["mvn", "mvnw", "gradle", "gradlew"],
        &["junit-platform.properties", "testng.xml", "maven.config"],
    ),
];

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

fn gradle(lines: Vec<Line>) -> Vec<Line> {
    let opens = |line: &str| {
        line.starts_with("test {")
            || line.starts_with("test.")
            || line.starts_with("tasks") && has_any(line, &["test", "Test"])
            || has_any(line, &["ignoreFailures", "excludedTaskNames"])
            || line.starts_with("sourceSets") && line.contains("test")
    };
    let decides = |line: &Line| {
        has_any(
            line.text,
            &[
                "clude",
                "ignoreFailures",
                "nabled",
                "onlyIf",
                "filter",
                "useJUnit",
                "useTestNG",
                "srcDir",
                "failOn",
            ],
        )
    };
    blocks(&lines, opens).into_iter().filter(decides).collect()
}

fn maven(lines: Vec<Line>) -> Vec<Line> {
    let mut in_runner = false;
    let decides = |line: &Line| {
        in_runner = (in_runner || has_any(line.text, &["maven-surefire", "maven-failsafe"]))
            && !line.text.contains("</plugin>");
        has_any(
            line.text,
            &[
                "<skipTests",
                "<skipITs",
                "<maven.test.",
                "testFailureIgnore",
                "<testSourceDirectory",
            ],
        ) || in_runner
            && has_any(
                line.text,
                &["clude", "<skip", "<groups", "<test>", "<phase>"],
            )
    };
    lines.into_iter().filter(decides).collect()
}
