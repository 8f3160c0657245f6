//! Reads one call, or says with JSON-RPC's codes what is wrong with it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::protocol::{
    Envelope, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, OTHER_PROTOCOL, Outcome, PARSE_ERROR,
    PROTOCOL, Request,
};

pub(super) fn parse(line: &[u8]) -> (Envelope, Result<Request, Outcome>) {
    // Parsed apart, so that a client of another build is recognised whatever it asks.
    let envelope: Envelope = match serde_json::from_slice(line) {
        Ok(envelope) => envelope,
        Err(cause) => return refuse(line, &cause),
    };
    let request = match envelope.protocol.filter(|&spoken| spoken != PROTOCOL) {
        Some(spoken) => {
            Err(error(OTHER_PROTOCOL, format!("the daemon speaks protocol {PROTOCOL}, not {spoken}")))
        }
        None => serde_json::from_slice(line).or_else(|_| look_closer(line)),
    };
    match request {
        Err(Outcome::Error { code: INVALID_REQUEST, .. }) if envelope.id.is_none() => {
            (answerable(Value::Null), request)
        }
        request => (envelope, request),
    }
}

/// The reply has the call's id if there is any way to read it, or the client would wait for ever.
fn refuse(line: &[u8], cause: &serde_json::Error) -> (Envelope, Result<Request, Outcome>) {
    match serde_json::from_slice::<Value>(line) {
        Ok(call) => (answerable(call["id"].clone()), Err(error(INVALID_REQUEST, cause))),
        Err(cause) => (answerable(Value::Null), Err(error(PARSE_ERROR, cause))),
    }
}

fn answerable(id: Value) -> Envelope {
    Envelope { id: Some(id), ..Envelope::default() }
}

/// Slower than reading a request straight from the text, which matters for a link's many arguments.
fn look_closer(line: &[u8]) -> Result<Request, Outcome> {
    let mut call: Value = serde_json::from_slice(line).map_err(|cause| error(PARSE_ERROR, cause))?;
    let Some(method) = call["method"].as_str().filter(|_| call["jsonrpc"] == "2.0").map(str::to_owned) else {
        return Err(error(INVALID_REQUEST, r#"a call is one object, with "jsonrpc": "2.0" and a "method""#));
    };
    // Many libraries send empty parameters in place of none.
    if call["params"] == json!({}) || call["params"] == json!([]) {
        call["params"] = Value::Null;
    }
    Request::deserialize(call).map_err(|cause| match cause.to_string() {
        text if text.starts_with(&format!("unknown variant `{method}`")) => {
            error(METHOD_NOT_FOUND, format!("there is no method {method}"))
        }
        text => error(INVALID_PARAMS, text),
    })
}

fn error(code: i32, message: impl ToString) -> Outcome {
    Outcome::Error { code, message: message.to_string() }
}
