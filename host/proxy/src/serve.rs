//! The thread that attends one sandbox's doors.

use std::io::Cursor;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use alp_model::network::host_name;
use anyhow::{Context, Result};
use rustix::net::{SocketType, sockopt};
use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::oneshot;

use crate::rules::Door;
use crate::{Shared, Target, dns, http};

const GREETING_BYTES: usize = 64 << 10;
/// After a failed `accept`, as when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);

/// Dropping it closes every door and connection.
pub struct Serving {
    _alive: oneshot::Sender<()>,
}

pub(crate) fn start(shared: Arc<Shared>, doors: Vec<OwnedFd>) -> Result<Serving> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(8)
        .build()?;
    let (known, entered) = (shared.rules.tcp_doors(), runtime.enter());
    for socket in doors {
        rustix::io::ioctl_fionbio(&socket, true)?;
        if sockopt::socket_type(&socket)? == SocketType::DGRAM {
            runtime.spawn(name_server(
                shared.clone(),
                UdpSocket::from_std(socket.into())?,
            ));
            continue;
        }
        let listener = TcpListener::from_std(socket.into())?;
        let address = listener.local_addr()?;
        let (_, door) = known
            .iter()
            .find(|(known, _)| *known == address)
            .context("the sandbox opened an unknown door")?;
        runtime.spawn(attend(shared.clone(), listener, door.clone()));
    }
    drop(entered);
    let (alive, ended) = oneshot::channel();
    std::thread::Builder::new()
        .name("proxy".into())
        .spawn(move || {
            let _ = runtime.block_on(ended);
            runtime.shutdown_background();
        })?;
    Ok(Serving { _alive: alive })
}

async fn name_server(shared: Arc<Shared>, socket: UdpSocket) {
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

async fn attend(shared: Arc<Shared>, listener: TcpListener, door: Door) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        match &door {
            Door::Proxy | Door::Http => http::serve(shared.clone(), Box::new(stream), None),
            Door::Tls => drop(tokio::spawn(pass_by_greeting(shared.clone(), stream))),
            Door::To(target) => drop(tokio::spawn(http::pass(
                shared.clone(),
                Box::new(stream),
                target.clone(),
            ))),
        }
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

async fn pass_by_greeting(shared: Arc<Shared>, mut stream: TcpStream) -> Result<()> {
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
