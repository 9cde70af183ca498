//! The CLIs' login servers have fixed HTTPS addresses. This lets the mock stand in for them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::RealWorld;

const HOSTS: [&str; 6] = [
    "*.anthropic.com",
    "*.claude.com",
    "claude.ai",
    "*.openai.com",
    "chatgpt.com",
    "*.googleapis.com",
];

/// Ends every tunnel at the mock, whichever host was asked for.
const PROXY: &str = r#"
const [key, cert] = process.argv.slice(1, 3).map((path) => fs.readFileSync(path));
const proxy = http.createServer().on("connect", (_, client) => {
  client.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
  const secure = new tls.TLSSocket(client, { isServer: true, key, cert });
  stream.pipeline(secure, net.connect(new URL(process.argv[3]).port, "127.0.0.1"), secure, () => {});
});
proxy.listen(0, "127.0.0.1", () => console.log(String(proxy.address().port)));
"#;

pub struct HttpsProxy(Child);

impl HttpsProxy {
    /// Only this world's processes trust its certificate.
    pub fn start(world: &mut RealWorld) -> Self {
        let names = HOSTS.map(|host| format!("DNS:{host}")).join(",");
        let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| world.root.join(name));
        world
            .sh(&format!(
                "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=mock \
                 -addext basicConstraints=CA:FALSE -addext 'subjectAltName={names}' -keyout ../key.pem -out ../certificate.pem"
            ))
            .ok();
        let mut node = world.command("node");
        node.args(["-e", PROXY])
            .args([&key, &certificate])
            .arg(&world.mock.url);
        let mut proxy = Self(node.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(proxy.0.stdout.take().unwrap()).lines();
        let port = lines.next().expect("the proxy's port").unwrap();
        world.set("HTTPS_PROXY", format!("http://127.0.0.1:{port}"));
        world.set("NODE_EXTRA_CA_CERTS", certificate);
        proxy
    }
}

impl Drop for HttpsProxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
