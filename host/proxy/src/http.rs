//! Answering HTTP from the sandbox: as a proxy, or in the place of a registry or of a host whose key is held here.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use alp_model::network::host_name;
use anyhow::Result;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{HOST, RETRY_AFTER};
use hyper::http::uri::Authority;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, upgrade};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::dial::{Refused, Stream};
use crate::registry::{NotARead, RegistryReader};
use crate::{ProxyState, Target};

const BUFFER_BYTES: usize = 256 << 10;
/// The first byte of a TLS connection.
const TLS_HANDSHAKE: u8 = 22;

type Answer = Response<Either<Incoming, Full<Bytes>>>;

pub async fn relay(mut inside: Stream, mut outside: Stream) -> Result<()> {
    Ok(tokio::io::copy_bidirectional_with_sizes(
        &mut inside,
        &mut outside,
        BUFFER_BYTES / 8,
        BUFFER_BYTES,
    )
    .await
    .map(drop)?)
}

/// A response from the proxy itself. `words` go in the status line too, which is all that most clients show of a refused tunnel.
fn own_answer(status: StatusCode, words: &str) -> Answer {
    let mut answer = Response::new(Either::Right(Full::from(format!("{words}\n"))));
    *answer.status_mut() = status;
    ReasonPhrase::try_from(words.as_bytes())
        .into_iter()
        .for_each(|phrase| drop(answer.extensions_mut().insert(phrase)));
    answer
}

/// Serves one connection. With `fixed`, all its requests go to that host, by TLS or not, whatever host they name.
pub fn serve(shared: Arc<ProxyState>, stream: Stream, fixed: Option<(Target, bool)>) {
    let reader = Arc::new(RegistryReader::default());
    let service = service_fn(move |request| {
        let shared = shared.clone();
        let reader = reader.clone();
        let fixed = fixed.clone();
        async move { Ok::<_, Infallible>(answer(shared, &reader, request, fixed).await) }
    });
    tokio::spawn(
        hyper::server::conn::http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades(),
    );
}

/// Serves a stream that the sandbox meant for `target`.
pub async fn pass(shared: Arc<ProxyState>, inside: Stream, target: Target) -> Result<()> {
    if !shared.rules.inspects(&target) {
        let outside = shared.tunnel(&target, shared.rules.permit(&target)).await?;
        return relay(inside, outside).await;
    }
    let mut inside = BufReader::new(inside);
    let is_tls = inside.fill_buf().await?.first() == Some(&TLS_HANDSHAKE);
    let inside: Stream = match shared.authority.as_ref().filter(|_| is_tls) {
        Some(authority) => Box::new(authority.acceptor(&target.name)?.accept(inside).await?),
        None => Box::new(inside),
    };
    serve(shared, inside, Some((target, is_tls)));
    Ok(())
}

/// The host that the request names, and whether its URL is `https`.
fn named_in(request: &Request<Incoming>) -> Option<(Target, bool)> {
    let in_header = || Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok();
    let authority = request.uri().authority().cloned().or_else(in_header)?;
    let is_tls = request.uri().scheme_str() == Some("https");
    let target = Target {
        name: host_name(authority.host())?,
        port: authority
            .port_u16()
            .unwrap_or(if is_tls { 443 } else { 80 }),
    };
    Some((target, is_tls))
}

async fn answer(
    shared: Arc<ProxyState>,
    reader: &RegistryReader,
    request: Request<Incoming>,
    fixed: Option<(Target, bool)>,
) -> Answer {
    let is_tunnel = request.method() == Method::CONNECT;
    let Some((target, is_tls)) =
        fixed.map_or_else(|| named_in(&request), |fixed| (!is_tunnel).then_some(fixed))
    else {
        return own_answer(StatusCode::BAD_REQUEST, "alp: the request names no host");
    };
    let answered = if is_tunnel {
        open_tunnel(shared, request, target.clone()).await
    } else if shared.rules.is_read_only(&target) {
        let response = reader.read(&shared, request, &target, is_tls).await;
        response.map(|response| response.map(Either::Left))
    } else {
        forward(&shared, request, &target, is_tls).await
    };
    answered.unwrap_or_else(|error| failure(&error, &target))
}

fn failure(error: &anyhow::Error, target: &Target) -> Answer {
    let reason = if let Some(Refused(host)) = error.downcast_ref() {
        format!("the network is closed, and {host} is not allowed")
    } else if error.is::<NotARead>() {
        format!("the registry {} can only be read", target.pattern(false))
    } else {
        let words = format!("alp: cannot reach {}: {error:#}", target.pattern(true));
        return own_answer(StatusCode::BAD_GATEWAY, &words);
    };
    let words = format!("alp: {reason}. Only the user can add it to scope.hosts");
    own_answer(StatusCode::FORBIDDEN, &words)
}

async fn open_tunnel(
    shared: Arc<ProxyState>,
    request: Request<Incoming>,
    target: Target,
) -> Result<Answer> {
    let outside = match shared.rules.inspects(&target) {
        true => None,
        false => Some(shared.tunnel(&target, shared.rules.permit(&target)).await?),
    };
    tokio::spawn(async move {
        let inside = Box::new(TokioIo::new(upgrade::on(request).await?));
        match outside {
            Some(outside) => relay(inside, outside).await,
            None => pass(shared, inside, target).await,
        }
    });
    Ok(Response::new(Either::Right(Full::default())))
}

async fn forward(
    shared: &ProxyState,
    mut request: Request<Incoming>,
    target: &Target,
    is_tls: bool,
) -> Result<Answer> {
    let broker = shared.rules.broker(target);
    if let Some(broker) = broker
        && !broker.sign(&mut request).await
    {
        return Ok(own_answer(
            StatusCode::FORBIDDEN,
            "alp: a request to the model's host may carry only the sandbox's own key, and may not be a TRACE",
        ));
    }
    // The broker decides on TLS, so that the sandbox cannot have a real key sent unencrypted.
    let is_tls = broker.map_or(is_tls, |broker| broker.is_tls);
    let permit = shared.rules.permit(target);
    let (route, mut sender) = shared.connect(target, permit, is_tls).await?;
    route.address(&mut request)?;
    let inside = upgrade::on(&mut request);
    let mut response = sender.send_request(request).await?;
    if broker.is_some_and(|broker| broker.has_keys()) {
        let wait = response
            .headers()
            .get(RETRY_AFTER)
            .filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
        shared.seen().retry_after = wait
            .and_then(|wait| wait.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
    }
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let outside = upgrade::on(&mut response);
        tokio::spawn(async {
            relay(
                Box::new(TokioIo::new(inside.await?)),
                Box::new(TokioIo::new(outside.await?)),
            )
            .await
        });
    }
    Ok(response.map(Either::Left))
}
