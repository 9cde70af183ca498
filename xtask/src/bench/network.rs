//! What the closed network costs, on loopback.

use anyhow::{Context, Result};
use serde_json::json;

use super::lab::percentile;
use super::{Lab, report, report_ratio};

/// Sends 200 MB, or for `/slow` one byte and a second later another.
const SERVER: &str = r#"
import http.server, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_slow = self.path == "/slow"
        self.send_response(200)
        self.send_header("Content-Length", 2 if is_slow else 200_000_000)
        self.end_headers()
        chunk = bytes(1 if is_slow else 1_000_000)
        for _ in range(2 if is_slow else 200):
            self.wfile.write(chunk)
            time.sleep(is_slow)
http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"#;

fn gate(lab: &Lab, network: &str, command: &str) -> Result<String> {
    let hosts = (network == "closed").then_some(["localhost:8000"]);
    let task = json!({
        "id": "bench", "goal": "Fetch", "executor": "command", "command": command, "scope": {"network": network, "hosts": hosts},
        "acceptance_criteria": [{"id": "c", "verify": {"cmd": "true"}}],
    });
    Ok(format!(
        "ccs-dispatch-run {}",
        lab.write(&format!("{network}.yaml"), &task.to_string())?
    ))
}

pub fn speed(lab: &Lab) -> Result<()> {
    std::os::unix::fs::symlink(which::which("node")?, lab.path("bin/node"))?;
    let srt = format!(
        "{} --settings {}",
        super::session::installed("srt/node_modules/.bin/srt")?,
        lab.write(
            "srt.json",
            &json!({
                "network": {"allowedDomains": ["localhost"], "deniedDomains": []},
                "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
            })
            .to_string()
        )?
    );
    let [closed, open, theirs] = lab.time(
        [
            &gate(lab, "closed", "true")?,
            &gate(lab, "open", "true")?,
            &format!("{srt} true"),
        ],
        50,
    )?;
    let more = (closed - open) / 2.0;
    report(
        "Closing the network, for each launch",
        &format!("{more:.1} ms more"),
        &format!("`srt true` with an allow-list: {theirs:.0} ms"),
    );

    let server = lab.write("server.py", SERVER)?;
    // Each fetch adds curl's own figure to a file, so that no launch is counted.
    let measure = |path: &str, figure: &str, wrap: &dyn Fn(&str) -> Result<String>| {
        let fetch = format!(
            "for n in 1 2 3 4 5 6 7; do curl -sf --noproxy '' -o /dev/null -w '%{{{figure}}}\\n' http://localhost:8000/{path}; done >times"
        );
        let run = wrap(&format!("bash {}", lab.script("fetch", &fetch)?))?;
        let printed = lab.sh(&format!("python3 {server} >/dev/null 2>&1 & trap 'kill $!' EXIT; sleep 1; /usr/bin/time -f %M -o ../peak {run} >&2; cat times ../peak"))?;
        let mut figures = printed
            .lines()
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?;
        let megabytes = figures.pop().context("no peak")? * 1024.0 / 1e6;
        anyhow::Ok((percentile(figures, 50) * 1000.0, megabytes))
    };
    let through_alp = |command: &str| gate(lab, "closed", command);
    let (direct, _) = measure("big", "time_total", &|command| Ok(command.to_owned()))?;
    let (ours, peak) = measure("big", "time_total", &through_alp)?;
    let (theirs, _) = measure("big", "time_total", &|command| {
        Ok(format!("{srt} {command}"))
    })?;
    report_ratio(
        "A 200 MB download through the proxy",
        ours,
        (&format!("`srt`: {theirs:.0} ms; direct"), direct),
    );
    let (first_byte, idle) = measure("slow", "time_starttransfer", &through_alp)?;
    report(
        "alp's memory during seven of those",
        &format!("{peak:.0} MB"),
        &format!("during seven of 2 bytes: {idle:.0} MB"),
    );
    report(
        "The start of a reply that ends after 1 s",
        &format!("{first_byte:.1} ms"),
        "",
    );
    Ok(())
}
