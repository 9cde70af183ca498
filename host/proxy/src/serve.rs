//! The thread that accepts and serves connections on one sandbox's doors.

use std::io::Cursor;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use alp_model::network::host_name;
use anyhow::{Context, Result};
use rustix::net::{SocketFlags, SocketType, accept_with, sockopt};
use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::rules::Door;
use crate::{ProxyState, Target, dns, http};

const GREETING_BYTES: usize = 64 << 10;
/// After a failed `accept`, as when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);
/// How long the connections of a sandbox that has ended may take to deliver what it sent.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Dropping it closes every door, and returns once the connections have closed.
pub struct RunningProxy {
    ended: watch::Sender<()>,
    drained: mpsc::Receiver<()>,
}

impl Drop for RunningProxy {
    fn drop(&mut self) {
        self.ended.send_replace(());
        let _ = self.drained.recv();
    }
}

pub(crate) fn start(
    shared: Arc<ProxyState>,
    sockets: Vec<OwnedFd>,
    known: &[(SocketAddr, Door)],
) -> Result<RunningProxy> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(8)
        .build()?;
    let (ended, end) = watch::channel(());
    let mut doors = JoinSet::new();
    let entered = runtime.enter();
    for socket in sockets {
        rustix::io::ioctl_fionbio(&socket, true)?;
        if sockopt::socket_type(&socket)? == SocketType::DGRAM {
            let names = name_server(shared.clone(), UdpSocket::from_std(socket.into())?);
            doors.spawn(until(end.clone(), names));
            continue;
        }
        let listener = TcpListener::from_std(socket.into())?;
        let address = listener.local_addr()?;
        let (_, door) = known
            .iter()
            .find(|(known, _)| *known == address)
            .context("the sandbox opened an unknown door")?;
        doors.spawn(attend(shared.clone(), listener, door.clone(), end.clone()));
    }
    drop(entered);
    let (draining, drained) = mpsc::channel();
    std::thread::Builder::new()
        .name("proxy".into())
        .spawn(move || {
            runtime.block_on(async {
                doors.join_all().await;
                let deadline = Instant::now() + LAST_WORDS;
                while runtime.metrics().num_alive_tasks() > 0 && Instant::now() < deadline {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            });
            drop(draining);
            runtime.shutdown_background();
        })?;
    Ok(RunningProxy { ended, drained })
}

async fn until(mut end: watch::Receiver<()>, work: impl Future) {
    tokio::select! {
        _ = work => {}
        _ = end.changed() => {}
    }
}

async fn name_server(shared: Arc<ProxyState>, socket: UdpSocket) {
    let mut query = [0; 1500];
    while let Ok((length, asker)) = socket.recv_from(&mut query).await {
        let answer = dns::answer(&query[..length], |name| {
            let address = shared.rules.address_of(name);
            if address.is_none() && !name.ends_with(".arpa") {
                shared.record(
                    &Target {
                        name: name.to_owned(),
                        port: 443,
                    },
                    false,
                );
            }
            address
        });
        if let Some(answer) = answer {
            let _ = socket.send_to(&answer, asker).await;
        }
    }
}

async fn attend(
    shared: Arc<ProxyState>,
    listener: TcpListener,
    door: Door,
    end: watch::Receiver<()>,
) {
    until(end, async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => enter(shared.clone(), stream, &door),
                Err(_) => tokio::time::sleep(PAUSE).await,
            }
        }
    })
    .await;
    // Accept the connections that are still queued: a command may have connected, written and exited before the proxy saw it.
    while let Ok(stream) = accept_with(&listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
        if let Ok(stream) = TcpStream::from_std(stream.into()) {
            enter(shared.clone(), stream, &door);
        }
    }
}

fn enter(shared: Arc<ProxyState>, stream: TcpStream, door: &Door) {
    let _ = stream.set_nodelay(true);
    match door {
        Door::Proxy | Door::Http => http::serve(shared, Box::new(stream), None),
        Door::Tls => drop(tokio::spawn(pass_by_greeting(shared, stream))),
        Door::To(target) => drop(tokio::spawn(http::pass(
            shared,
            Box::new(stream),
            target.clone(),
        ))),
    }
}

/// The host that a TLS client asks for. None while the greeting is incomplete.
pub fn server_name(mut greeting: &[u8]) -> Result<Option<String>> {
    let mut acceptor = Acceptor::default();
    while !greeting.is_empty() {
        acceptor.read_tls(&mut greeting)?;
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| error)? {
            return accepted
                .client_hello()
                .server_name()
                .and_then(host_name)
                .context("it names no host")
                .map(Some);
        }
    }
    Ok(None)
}

async fn pass_by_greeting(shared: Arc<ProxyState>, mut stream: TcpStream) -> Result<()> {
    let mut greeting = Vec::with_capacity(4096);
    while greeting.len() < GREETING_BYTES && stream.read_buf(&mut greeting).await? > 0 {
        if let Some(name) = server_name(&greeting)? {
            let (reader, writer) = stream.into_split();
            return http::pass(
                shared,
                Box::new(tokio::io::join(Cursor::new(greeting).chain(reader), writer)),
                Target { name, port: 443 },
            )
            .await;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{Write, read_to_string};
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::{Proxy, Rules};

    #[test]
    fn what_a_sandbox_sent_as_it_ended_arrives_if_allowed_and_is_on_record() {
        for is_allowed in [true, false] {
            let [server, door] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let address = door.local_addr().unwrap();
            let port = server.local_addr().unwrap().port();
            let proxy = Proxy::new(Rules {
                ports: Vec::from_iter(is_allowed.then_some(port)),
                ..Rules::default()
            })
            .unwrap();
            let target = Target {
                name: "127.0.0.1".into(),
                port,
            };
            TcpStream::connect(address)
                .unwrap()
                .write_all(b"bye")
                .unwrap();
            drop(
                start(
                    proxy.0.clone(),
                    vec![door.into()],
                    &[(address, Door::To(target))],
                )
                .unwrap(),
            );

            server.set_nonblocking(true).unwrap();
            let arrived = server
                .accept()
                .map(|(stream, _)| read_to_string(stream).unwrap());
            assert_eq!(arrived.ok().as_deref(), is_allowed.then_some("bye"));
            assert_eq!(proxy.take_hosts().refused.is_empty(), is_allowed);
        }
    }
}
