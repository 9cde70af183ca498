//! Sockets that listen in a sandbox's own network, and that alp serves from outside it.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

const SPACE: usize = rustix::cmsg_space!(ScmRights(253));

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doors {
    pub tcp: Vec<SocketAddr>,
    pub udp: Vec<SocketAddr>,
}

impl Doors {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Opens the doors and sends their sockets to alp, skipping any that fail. Call inside the sandbox's network namespace.
    pub(crate) fn open_and_send(&self, channel: impl AsFd) -> Result<()> {
        let tcp = self
            .tcp
            .iter()
            .flat_map(TcpListener::bind)
            .map(OwnedFd::from);
        let sockets =
            Vec::from_iter(tcp.chain(self.udp.iter().flat_map(UdpSocket::bind).map(OwnedFd::from)));
        let borrowed = Vec::from_iter(sockets.iter().map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&borrowed));
        Ok(sendmsg(
            channel,
            &[IoSlice::new(b"+")],
            &mut control,
            SendFlags::empty(),
        )
        .map(drop)?)
    }
}

/// Receives the doors' sockets. The list is empty if the sandbox was never set up.
pub fn receive(channel: impl AsFd) -> Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        recvmsg(
            &channel,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let sockets = control.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(sockets) => sockets.collect(),
        _ => Vec::new(),
    });
    Ok(sockets.collect())
}
