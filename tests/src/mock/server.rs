//! Answering one HTTP request.

use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use super::anthropic::Anthropic;
use super::google::{self, Google};
use super::openai::OpenAi;
use super::{Protocol, State, Step, TITLE, Tokens, Turn};

enum Answer {
    Json(u16, Value),
    Events(Vec<Value>),
    None,
}

pub(super) fn serve(state: &mut State, mut request: Request) {
    let mut bytes = Vec::new();
    // The body of a WebSocket upgrade never ends.
    if *request.method() == Method::Post && request.as_reader().read_to_end(&mut bytes).is_err() {
        return;
    }
    let path = request.url().split('?').next().unwrap().to_owned();
    state.log.push(format!("{} {path}", request.method()));
    let mut headers = request.headers().iter();
    let authorization = headers.find(|header| header.field.equiv("authorization"));
    let authorization = authorization.map_or("", |header| header.value.as_str());
    let headers: String = request
        .headers()
        .iter()
        .map(|header| format!("{header}\n"))
        .collect();
    let (status, kind, content) = match answer(
        state,
        &path,
        (&headers, authorization),
        &String::from_utf8_lossy(&bytes),
    ) {
        Answer::None => return state.held.push(request),
        Answer::Json(status, value) => (status, "application/json", value.to_string()),
        Answer::Events(events) => (200, "text/event-stream", events.iter().map(event).collect()),
    };
    state.log.push(format!("  {status}"));
    let response = Response::from_string(content)
        .with_status_code(status)
        .with_header(Header::from_bytes("content-type", kind).unwrap());
    // An agent may have been stopped meanwhile.
    let _ = request.respond(response);
}

fn event(data: &Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

fn answer(
    state: &mut State,
    path: &str,
    (headers, authorization): (&str, &str),
    body: &str,
) -> Answer {
    if let Some(account) = &mut state.account {
        if path.ends_with("/token") {
            let (status, tokens) = account.refresh(body);
            return Answer::Json(status, tokens);
        }
        if !account.accepts(authorization) {
            return error(401);
        }
    }
    let protocol: &dyn Protocol = match path.rsplit(['/', ':']).next() {
        Some("messages") => &Anthropic,
        Some("responses") => &OpenAi,
        Some("streamGenerateContent") => &Google,
        other => {
            let known = other.and_then(google::account_service);
            return known.map_or_else(|| error(404), |value| Answer::Json(200, value));
        }
    };
    match serde_json::from_str(body) {
        Ok(body) => converse(state, protocol, path, headers, &body),
        Err(_) => error(400),
    }
}

fn converse(
    state: &mut State,
    protocol: &dyn Protocol,
    path: &str,
    headers: &str,
    body: &Value,
) -> Answer {
    let id = format!("n{}", state.log.len());
    if protocol.is_aside(body) {
        let title = Step::say(TITLE);
        return Answer::Events(protocol.events(body, &id, &title, Tokens::default()));
    }
    let turn = Turn {
        path: path.to_owned(),
        headers: headers.to_owned(),
        body: body.clone(),
        user_text: protocol.user_text(body),
        tools: protocol.tools(body),
        last_tool_result: protocol.last_tool_result(body).unwrap_or_default(),
        received: jiff::Timestamp::now(),
    };
    // A later script wins, so a person can go on to a new topic in one session.
    let mut scripts = state.conversations.iter_mut();
    let Some(conversation) = scripts.rfind(|script| turn.user_text.contains(&script.cue)) else {
        state
            .log
            .push(format!("  no script for: {:.2000}", turn.user_text));
        return error(400);
    };
    let cue = &conversation.cue;
    let result = &turn.last_tool_result;
    state.log.push(format!("  {cue}, after: {result:.600}"));
    match conversation.next_step(turn) {
        Step::Hang => Answer::None,
        Step::Refuse(status) => error(status),
        Step::RunOut => {
            let mut events = protocol.events(body, &id, &Step::say("First I"), Tokens::default());
            events.iter_mut().for_each(run_out);
            Answer::Events(events)
        }
        step => {
            let tokens = conversation.charge(&step, protocol.counts_cache_writes());
            Answer::Events(protocol.events(body, &id, &step, tokens))
        }
    }
}

/// Makes the closing event of any of the three protocols say that the tokens ran out.
fn run_out(event: &mut Value) {
    for (place, reason) in [
        ("/delta/stop_reason", "max_tokens"),
        ("/candidates/0/finishReason", "MAX_TOKENS"),
    ] {
        event
            .pointer_mut(place)
            .into_iter()
            .for_each(|it| *it = json!(reason));
    }
    if event["type"] == "response.completed" {
        event["type"] = json!("response.incomplete");
        event["response"]["status"] = json!("incomplete");
        event["response"]["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
}

/// In a form that all three protocols read.
fn error(code: u16) -> Answer {
    let (kind, status) = match code {
        401 => ("authentication_error", "UNAUTHENTICATED"),
        404 => ("not_found_error", "NOT_FOUND"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        500.. => ("api_error", "INTERNAL"),
        _ => ("invalid_request_error", "INVALID_ARGUMENT"),
    };
    let message = if code == 429 {
        "The mock's rate limit is reached."
    } else {
        "The mock says no."
    };
    let error = json!({"type": kind, "status": status, "code": code, "message": message});
    Answer::Json(code, json!({"type": "error", "error": error}))
}
