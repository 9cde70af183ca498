//! Answering HTTP from the sandbox: as a proxy, or in the place of a host whose key is held here.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use alp_model::network::host_name;
use anyhow::{Context, Result};
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{HOST, PROXY_AUTHORIZATION, RETRY_AFTER};
use hyper::http::uri::Authority;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, upgrade};
use hyper_util::rt::TokioIo;

use crate::dial::{Refused, Stream};
use crate::{Shared, Target};

const BUFFER_BYTES: usize = 256 << 10;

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

/// The words go in the status line too, which is all that most clients show of a refused tunnel.
fn own_answer(status: StatusCode, words: &str) -> Answer {
    let mut answer = Response::new(Either::Right(Full::from(format!("{words}\n"))));
    *answer.status_mut() = status;
    ReasonPhrase::try_from(words.as_bytes())
        .into_iter()
        .for_each(|phrase| drop(answer.extensions_mut().insert(phrase)));
    answer
}

/// Serves one connection. With `fixed`, all its requests go there, whatever host they name.
pub fn serve(shared: Arc<Shared>, stream: Stream, fixed: Option<Target>) {
    let service = service_fn(move |request| {
        let (shared, fixed) = (shared.clone(), fixed.clone());
        async move { Ok::<_, Infallible>(answer(shared, request, fixed).await) }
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
pub async fn pass(shared: Arc<Shared>, inside: Stream, target: Target) -> Result<()> {
    let inside: Stream = match (shared.rules.broker(&target), &shared.authority) {
        (None, _) => return relay(inside, shared.tunnel(&target).await?).await,
        (Some(broker), Some(authority)) if broker.is_tls => {
            Box::new(authority.acceptor.accept(inside).await?)
        }
        (Some(_), _) => inside,
    };
    serve(shared, inside, Some(target));
    Ok(())
}

fn named_in(request: &Request<Incoming>) -> Option<Target> {
    let in_header = || Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok();
    let authority = request.uri().authority().cloned().or_else(in_header)?;
    let usual = if request.uri().scheme_str() == Some("https") {
        443
    } else {
        80
    };
    Some(Target {
        name: host_name(authority.host())?,
        port: authority.port_u16().unwrap_or(usual),
    })
}

async fn answer(shared: Arc<Shared>, request: Request<Incoming>, fixed: Option<Target>) -> Answer {
    let is_tunnel = request.method() == Method::CONNECT;
    let Some(target) =
        fixed.map_or_else(|| named_in(&request), |fixed| (!is_tunnel).then_some(fixed))
    else {
        return own_answer(StatusCode::BAD_REQUEST, "alp: the request names no host");
    };
    let answered = if is_tunnel {
        open_tunnel(shared, request, target.clone()).await
    } else {
        forward(&shared, request, &target).await
    };
    answered.unwrap_or_else(|error| match error.is::<Refused>() {
        true => own_answer(StatusCode::FORBIDDEN, &format!("alp: the network is closed, and {} is not allowed. Only the user can add it to scope.hosts", target.pattern(false))),
        false => own_answer(StatusCode::BAD_GATEWAY, &format!("alp: cannot reach {}: {error:#}", target.pattern(true))),
    })
}

async fn open_tunnel(
    shared: Arc<Shared>,
    request: Request<Incoming>,
    target: Target,
) -> Result<Answer> {
    let outside = if shared.rules.broker(&target).is_none() {
        Some(shared.tunnel(&target).await?)
    } else {
        None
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
    shared: &Shared,
    mut request: Request<Incoming>,
    target: &Target,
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
    let is_tls = broker.map_or(request.uri().scheme_str() == Some("https"), |broker| {
        broker.is_tls
    });
    let (stream, proxy) = match is_tls {
        true => (
            shared
                .rules
                .upstream
                .secure(&target.name, shared.tunnel(target).await?)
                .await?,
            None,
        ),
        false => shared.plain(target).await?,
    };
    let host = target.pattern(target.port != if is_tls { 443 } else { 80 });
    let path = request
        .uri()
        .path_and_query()
        .context("the request has no path")?;
    *request.uri_mut() = proxy
        .as_ref()
        .map_or(path.to_string(), |_| format!("http://{host}{path}"))
        .parse()?;
    // A server that has many names must not be asked for another.
    request.headers_mut().insert(HOST, host.parse()?);
    request.headers_mut().remove("proxy-connection");
    request
        .headers_mut()
        .extend(proxy.and_then(|proxy| Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))));

    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection.with_upgrades());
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
