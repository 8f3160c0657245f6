//! As much of an editor as it takes to talk to `thindb lsp`.

use std::collections::HashMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lsp_server::{Message, Notification, Request};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

/// Only a hung server takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Files are named relative to the root, or absolutely. Dropping it kills the server.
pub struct Editor {
    server: Child,
    incoming: Receiver<Message>,
    root: PathBuf,
    requests_sent: i32,
    diagnostics: HashMap<PathBuf, Vec<Value>>,
    pub shown_messages: Vec<String>,
}

impl Editor {
    /// `server` is `thindb lsp`.
    pub fn start(mut server: Command, root: &Path) -> Result<Self> {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(server.stdout.take().context("it is piped")?);
        let (sender, incoming) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut output).ok()?).all(|it| sender.send(it).is_ok())
        });
        let (diagnostics, shown_messages) = Default::default();
        let mut editor =
            Self { server, incoming, root: root.to_owned(), requests_sent: 0, diagnostics, shown_messages };
        let capabilities = json!({ "textDocument": { "hover": { "contentFormat": ["markdown"] } } });
        editor.request("initialize", json!({ "rootUri": editor.uri(""), "capabilities": capabilities }))?;
        editor.notify("initialized", json!({}))?;
        Ok(editor)
    }

    pub fn open(&mut self, file: &str, text: &str) -> Result<()> {
        let document = json!({ "uri": self.uri(file), "languageId": "c", "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }))
    }

    pub fn change(&mut self, file: &str, text: &str) -> Result<()> {
        let document = json!({ "uri": self.uri(file), "version": 2 });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        )
    }

    pub fn hover(&mut self, file: &str, position: &Value) -> Result<Value> {
        self.request(
            "textDocument/hover",
            json!({ "textDocument": { "uri": self.uri(file) }, "position": position }),
        )
    }

    pub fn hints(&mut self, file: &str) -> Result<Vec<Value>> {
        let range =
            json!({ "start": { "line": 0, "character": 0 }, "end": { "line": i32::MAX, "character": 0 } });
        self.list(
            "textDocument/inlayHint",
            json!({ "textDocument": { "uri": self.uri(file) }, "range": range }),
        )
    }

    pub fn lenses(&mut self, file: &str) -> Result<Vec<Value>> {
        self.list("textDocument/codeLens", json!({ "textDocument": { "uri": self.uri(file) } }))
    }

    /// Waits until the file has so many.
    pub fn diagnostics(&mut self, file: &str, count: usize) -> Result<Vec<Value>> {
        let path = self.root.join(file);
        self.wait_until(|editor| editor.diagnostics.get(&path).map_or(0, Vec::len) == count)?;
        Ok(self.diagnostics.get(&path).cloned().unwrap_or_default())
    }

    pub fn wait_until(&mut self, condition: impl Fn(&Self) -> bool) -> Result<()> {
        while !condition(self) {
            self.receive().with_context(|| format!("the diagnostics are {:#?}", self.diagnostics))?;
        }
        Ok(())
    }

    /// Returns whether the server ended well.
    pub fn quit(mut self) -> Result<bool> {
        self.request("shutdown", Value::Null)?;
        self.notify("exit", Value::Null)?;
        Ok(self.server.wait()?.success())
    }

    pub fn uri(&self, file: &str) -> String {
        let path = self.root.join(file).display().to_string();
        format!("file://{}", utf8_percent_encode(&path, NON_ALPHANUMERIC).to_string().replace("%2F", "/"))
    }

    fn list(&mut self, method: &str, parameters: Value) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.request(method, parameters)?)?)
    }

    fn request(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.requests_sent += 1;
        self.send(Request::new(self.requests_sent.into(), method.into(), parameters).into())?;
        loop {
            if let Message::Response(response) = self.receive()? {
                return response.response_result.map_err(|error| anyhow!(error.message));
            }
        }
    }

    fn notify(&mut self, method: &str, parameters: Value) -> Result<()> {
        self.send(Notification::new(method.into(), parameters).into())
    }

    fn send(&mut self, message: Message) -> Result<()> {
        Ok(message.write(self.server.stdin.as_mut().context("it is piped")?)?)
    }

    fn receive(&mut self) -> Result<Message> {
        let message = self.incoming.recv_timeout(PATIENCE).context("the server is silent")?;
        if let Message::Notification(Notification { params, .. }) = &message {
            self.shown_messages.extend(params["message"].as_str().map(str::to_owned));
            if let (Some(uri), Some(list)) = (params["uri"].as_str(), params["diagnostics"].as_array()) {
                let path = percent_decode_str(uri.trim_start_matches("file://")).decode_utf8()?;
                self.diagnostics.insert(path.as_ref().into(), list.clone());
            }
        }
        Ok(message)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
