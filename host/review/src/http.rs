//! The HTTP server: three static files that contain no data, and three endpoints that answer only the page.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alp_model::{Code, Error};
use alp_report::page::{STYLE, live};
use anyhow::Result;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::TcpListener;

use crate::api::Api;
use crate::guard::Guard;

const SCRIPT: &str = include_str!("page.js");
const MAX_REQUEST_BYTES: usize = 256 << 10;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const JSON: &str = "application/json";

type Answer = Response<Full<Bytes>>;

/// Starts serving on a new thread.
pub fn serve(listener: std::net::TcpListener, guard: Guard, api: Api) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let shared = Arc::new((guard, api));
    std::thread::Builder::new().spawn(move || runtime.block_on(accept(listener, shared)))?;
    Ok(())
}

async fn accept(listener: TcpListener, shared: Arc<(Guard, Api)>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| {
            let shared = shared.clone();
            async move { Ok::<_, Infallible>(route(shared, request).await) }
        });
        let mut connection = http1::Builder::new();
        connection.timer(TokioTimer::new());
        tokio::spawn(connection.serve_connection(TokioIo::new(stream), service));
    }
}

async fn route(shared: Arc<(Guard, Api)>, request: Request<Incoming>) -> Answer {
    let guard = &shared.0;
    let headers = request.headers();
    let file = |kind, text: String| answer(StatusCode::OK, kind, text);
    match (request.method(), request.uri().path()) {
        _ if !guard.is_own_host(headers) => forbidden(),
        (&Method::GET, "/") => file("text/html; charset=utf-8", live::shell()),
        (&Method::GET, "/style.css") => file("text/css; charset=utf-8", STYLE.into()),
        (&Method::GET, "/page.js") => file("text/javascript; charset=utf-8", SCRIPT.into()),
        (&Method::POST, "/enter") => match guard.redeem(headers, Instant::now()) {
            Some(secret) => file(JSON, json!(secret).to_string()),
            None => forbidden(),
        },
        (&Method::POST, "/leave" | "/api") if guard.admits(headers) => {
            match call(shared, request).await {
                Ok(text) => file(JSON, text),
                Err(error) => refusal(StatusCode::BAD_REQUEST, &Error::of(error.as_ref())),
            }
        }
        _ => forbidden(),
    }
}

async fn call(shared: Arc<(Guard, Api)>, request: Request<Incoming>) -> Result<String> {
    let invalid = |error: &dyn std::fmt::Display| {
        Error::new(
            Code::InvalidRequest,
            format!("cannot read the request: {error}"),
        )
        .hint("write less, or load the page again")
    };
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
    let body = body.map_err(|error| invalid(&error))?.to_bytes();
    if head.uri.path() == "/leave" {
        shared.0.expect(&body, Instant::now());
        return Ok("null".to_owned());
    }
    let call = serde_json::from_slice(&body).map_err(|error| invalid(&error))?;
    tokio::task::spawn_blocking(move || Ok(shared.1.answer(call)?.to_string())).await?
}

fn forbidden() -> Answer {
    let error = Error::new(Code::InvalidRequest, "this page does not have the secret")
        .hint("a link works once, so start `alp review` again; saved comments are kept");
    refusal(StatusCode::FORBIDDEN, &error)
}

fn refusal(status: StatusCode, error: &Error) -> Answer {
    answer(status, JSON, json!(error).to_string())
}

fn answer(status: StatusCode, kind: &'static str, text: String) -> Answer {
    let mut answer = Response::new(Full::from(text));
    *answer.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        answer
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    answer
}
