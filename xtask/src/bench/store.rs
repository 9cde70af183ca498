//! Whether a long history slows the commands that look at one session.

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::{Lab, report_ratio};

/// Runs one session of two executions, stores copies of it, and gives the id of its root.
fn fill(lab: &Lab, home: &str, executions: u32) -> Result<String> {
    let home = lab.path(home);
    let task = lab.task("main", "alp delegate worker -- nothing")?;
    let result = lab.sh(&format!(
        "ALP_STATE_HOME={} alp run --json -- {task}",
        home.display()
    ))?;
    let copy = |column: &str| {
        format!("replace(replace({column}, 'exec_', 'exec_' || n), 'req_', 'req_' || n)")
    };
    let id = copy("id");
    let session = copy("session");
    let request = copy("request");
    let record = copy("record");
    Connection::open(home.join("alp.db"))?.execute_batch(&format!(
        "BEGIN;
        CREATE TEMP TABLE copies AS WITH RECURSIVE numbers(n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {}) SELECT n FROM numbers;
        INSERT INTO sessions (id, thread, record) SELECT {id}, thread, {record} FROM sessions, copies;
        INSERT INTO executions (id, session, request, ended_at, record)
            SELECT {id}, {session}, {request}, ended_at, {record} FROM executions, copies;
        COMMIT;",
        executions / 2 - 1,
    ))?;
    let result: serde_json::Value = serde_json::from_str(&result)?;
    Ok(result["executionId"]
        .as_str()
        .context("the session has no id")?
        .to_owned())
}

pub fn speed(lab: &Lab) -> Result<()> {
    let homes = [
        ("many", fill(lab, "many", 100_000)?),
        ("few", fill(lab, "few", 100)?),
    ];
    for command in ["status", "tree"] {
        let [many, few] = homes.each_ref().map(|(home, id)| {
            format!(
                "env ALP_STATE_HOME={} alp delegation {command} {id}",
                lab.path(home).display()
            )
        });
        let [many, few] = lab.time([&many, &few], 200)?;
        report_ratio(
            &format!("`{command}`, 100,000 executions"),
            many,
            ("with 100", few),
        );
    }
    Ok(())
}
