//! Handles one event at a time: the editor's messages, and news from the daemon.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, ensure};
use lsp_server::{Connection, ErrorCode, Message, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification, PublishDiagnostics, ShowMessage,
};
use lsp_types::request::{
    CodeLensRefresh, CodeLensRequest, HoverRequest, InlayHintRefreshRequest, InlayHintRequest,
    Request as Method, Shutdown,
};
use lsp_types::{
    ClientCapabilities, Diagnostic, Hover, HoverContents, MarkupKind, MessageType, Position,
    PublishDiagnosticsParams, ShowMessageParams, Uri,
};
use serde_json::{Value, from_value};

use super::daemon::Daemon;
use super::diagnostics::{self, Documents};
use super::document::Document;
use super::hover::{self, Target};
use super::markup::{Markup, without_links};
use super::{Event, annotations, uri};
use crate::session::Session;

/// Diagnostics wait for a pause this long, so that a burst of keys or of new objects costs one update.
const QUIET_TIME: Duration = Duration::from_millis(30);

pub struct Server {
    connection: Connection,
    capabilities: ClientCapabilities,
    daemon: Daemon,
    documents: Documents,
    published: HashMap<PathBuf, Vec<Diagnostic>>,
    /// The editor has shown these since the daemon last had an answer about every file.
    shown_problems: Vec<String>,
    requests_sent: i32,
}

/// What has to be done at the next pause, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Backlog {
    None,
    Publish,
    Ask,
}

impl Server {
    pub fn new(
        connection: Connection,
        session: Session,
        capabilities: ClientCapabilities,
        accepted: Vec<String>,
    ) -> Self {
        Self {
            connection,
            capabilities,
            daemon: Daemon::new(session, accepted),
            documents: Documents::new(),
            published: HashMap::new(),
            shown_problems: Vec::new(),
            requests_sent: 0,
        }
    }

    /// Returns whether the editor asked for a shutdown first.
    pub fn serve(mut self, events: &Receiver<Event>) -> bool {
        let (mut backlog, mut is_shut_down) = (Backlog::None, false);
        loop {
            let wait = if backlog == Backlog::None || is_shut_down { Duration::MAX } else { QUIET_TIME };
            match events.recv_timeout(wait) {
                Err(RecvTimeoutError::Timeout) => {
                    self.catch_up(std::mem::replace(&mut backlog, Backlog::None))
                }
                Err(RecvTimeoutError::Disconnected) | Ok(Event::EditorLeft) => return is_shut_down,
                Ok(Event::Subscribed) => {
                    self.daemon.disconnect();
                    backlog = Backlog::Ask;
                }
                Ok(Event::Updated) => backlog = Backlog::Ask,
                Ok(Event::Editor(Message::Request(request))) => {
                    is_shut_down |= request.method == Shutdown::METHOD;
                    let response = self.respond(request);
                    self.send(response);
                }
                Ok(Event::Editor(Message::Notification(it))) if it.method == Exit::METHOD => {
                    return is_shut_down;
                }
                Ok(Event::Editor(Message::Notification(it))) => {
                    backlog = backlog.max(self.take_note(&it.method, it.params).unwrap_or(Backlog::None));
                }
                Ok(Event::Editor(Message::Response(_))) => {}
            }
        }
    }

    fn respond(&mut self, request: lsp_server::Request) -> Response {
        match request.method.as_str() {
            Shutdown::METHOD => Response::new_ok(request.id, ()),
            HoverRequest::METHOD => reply::<HoverRequest>(request, |parameters| {
                let at = parameters.text_document_position_params;
                self.hover(&at.text_document.uri, at.position)
            }),
            InlayHintRequest::METHOD => reply::<InlayHintRequest>(request, |parameters| {
                let path = self.current(&parameters.text_document.uri)?.ok();
                Some(path.map_or_else(Vec::new, |path| {
                    annotations::hints(&self.documents[&path], parameters.range)
                }))
            }),
            CodeLensRequest::METHOD => reply::<CodeLensRequest>(request, |parameters| {
                let path = self.current(&parameters.text_document.uri)?.ok();
                Some(path.map_or_else(Vec::new, |path| annotations::lenses(&self.documents[&path])))
            }),
            method => {
                Response::new_err(request.id, ErrorCode::MethodNotFound as i32, format!("no method {method}"))
            }
        }
    }

    /// `None` for what is malformed or of no concern.
    fn take_note(&mut self, method: &str, parameters: Value) -> Option<Backlog> {
        let document = self.document(from_value(parameters["textDocument"]["uri"].clone()).ok()?)?;
        match method {
            DidOpenTextDocument::METHOD => {
                document.is_open = true;
                document.set_buffer(read::<DidOpenTextDocument>(parameters)?.text_document.text.as_bytes());
            }
            DidChangeTextDocument::METHOD => {
                document.set_buffer(
                    read::<DidChangeTextDocument>(parameters)?.content_changes.last()?.text.as_bytes(),
                );
                return Some(Backlog::Publish);
            }
            DidCloseTextDocument::METHOD => (document.is_open, document.marks) = (false, None),
            DidSaveTextDocument::METHOD => {}
            _ => return None,
        }
        document.read_file();
        Some(Backlog::Ask)
    }

    fn document(&mut self, uri: Uri) -> Option<&mut Document> {
        let path = uri::to_path(&uri)?;
        let document =
            self.documents.entry(real_path(&path)).or_insert_with(|| Document::new(uri.clone(), path));
        document.uri = uri;
        Some(document)
    }

    /// The key of an open document, whose marks are then those of the files as they are; or what to do about it.
    fn current(&mut self, uri: &Uri) -> Option<Result<PathBuf>> {
        let path = real_path(&uri::to_path(uri)?);
        let document = self.documents.get_mut(&path).filter(|document| document.is_open)?;
        Some(self.daemon.update(document).map(|()| path))
    }

    fn hover(&mut self, uri: &Uri, cursor: Position) -> Option<Hover> {
        let formats = self
            .capabilities
            .text_document
            .as_ref()
            .and_then(|it| it.hover.as_ref()?.content_format.as_ref());
        let mut markup =
            Markup::new(formats.and_then(|it| it.first().cloned()).unwrap_or(MarkupKind::PlainText));
        let range = self.current(uri)?.and_then(|path| {
            let document = &self.documents[&path];
            ensure!(!document.is_pending(), "still reading the debug info of this link");
            let Some((token, target)) = Target::at(document, cursor) else { return Ok(None) };
            hover::describe(
                &mut markup,
                document.link_name(),
                target,
                self.daemon.glance(document, target)?.as_ref(),
            );
            Ok(Some(document.buffer.range(&token)))
        });
        let range = match range {
            Ok(range) => Some(range?),
            Err(problem) => {
                markup.heading("thindb").text(&format!(": {}", one_line(&problem)));
                None
            }
        };
        Some(Hover { contents: HoverContents::Markup(markup.finish()), range })
    }

    fn catch_up(&mut self, backlog: Backlog) {
        if backlog == Backlog::Ask {
            self.ask_about_open_files();
        }
        self.publish();
        if backlog == Backlog::Ask {
            self.have_editor_ask_again();
            self.warm_up();
        }
    }

    fn ask_about_open_files(&mut self) {
        let open = self.documents.values_mut().filter(|document| document.is_open);
        let problems: Vec<String> =
            open.filter_map(|it| self.daemon.update(it).err()).map(|it| one_line(&it)).collect();
        for problem in &problems {
            if !self.shown_problems.contains(problem) {
                let message = without_links(&format!("thindb: {problem}"));
                self.notify::<ShowMessage>(ShowMessageParams { typ: MessageType::INFO, message });
                self.shown_problems.push(problem.clone());
            }
        }
        self.shown_problems.retain(|_| !problems.is_empty());
        let files =
            diagnostics::conflicts(&self.documents).flat_map(|conflict| conflict.files.iter().flatten());
        for path in files.map(|(path, _)| path.clone()).collect::<BTreeSet<_>>() {
            self.documents
                .entry(path.clone())
                .or_insert_with(|| Document::new(uri::from_path(&path), path))
                .read_file();
        }
    }

    fn publish(&mut self) {
        let all = diagnostics::all(&self.documents)
            .into_iter()
            .map(|(path, list)| (path.to_owned(), list))
            .collect();
        let before = std::mem::replace(&mut self.published, all);
        for (path, document) in
            self.documents.iter().filter(|(path, _)| before.get(*path) != self.published.get(*path))
        {
            let diagnostics = self.published.get(path).cloned().unwrap_or_default();
            self.notify::<PublishDiagnostics>(PublishDiagnosticsParams::new(
                document.uri.clone(),
                diagnostics,
                None,
            ));
        }
    }

    fn have_editor_ask_again(&mut self) {
        let Some(workspace) = &self.capabilities.workspace else { return };
        let methods = [
            (
                InlayHintRefreshRequest::METHOD,
                workspace.inlay_hint.as_ref().and_then(|it| it.refresh_support),
            ),
            (CodeLensRefresh::METHOD, workspace.code_lens.as_ref().and_then(|it| it.refresh_support)),
        ];
        for (method, _) in methods.into_iter().filter(|&(_, is_supported)| is_supported == Some(true)) {
            self.requests_sent += 1;
            self.send(lsp_server::Request::new(self.requests_sent.into(), method.into(), ()));
        }
    }

    /// Has the daemon solve attributes now, so that the next hover does not wait for that.
    fn warm_up(&mut self) {
        let with_symbol = self.documents.values().find_map(|document| {
            let mut definitions = document.versions().iter().flat_map(|version| &version.definitions);
            Some((document, definitions.find(|it| !it.symbols.is_empty())?))
        });
        if let Some((document, definition)) = with_symbol {
            self.daemon.glance(document, Target::Definition(definition)).ok();
        }
    }

    fn notify<N: Notification>(&self, parameters: N::Params) {
        self.send(lsp_server::Notification::new(N::METHOD.into(), parameters));
    }

    /// If the editor is gone, the next event says so.
    fn send(&self, message: impl Into<Message>) {
        self.connection.sender.send(message.into()).ok();
    }
}

fn reply<M: Method>(request: lsp_server::Request, handle: impl FnOnce(M::Params) -> M::Result) -> Response {
    match from_value(request.params) {
        Ok(parameters) => Response::new_ok(request.id, handle(parameters)),
        Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}

fn read<N: Notification>(parameters: Value) -> Option<N::Params> {
    from_value(parameters).ok()
}

/// The same before a new file's first save as after it.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(folder).join(name),
        None => path.to_owned(),
    })
}

fn one_line(problem: &anyhow::Error) -> String {
    format!("{problem:#}").replace("\n  ", "; ")
}
