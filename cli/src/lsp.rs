//! `thindb lsp`: a language server that shows the daemon's answers in an editor, beside clangd or rust-analyzer.

mod annotations;
mod daemon;
mod diagnostics;
mod document;
mod drift;
mod hover;
mod markup;
mod server;
mod source;
mod subscription;
mod uri;

use std::sync::mpsc;
use std::thread;

use anyhow::{Result, ensure};
use lsp_server::{Connection, Message};
use lsp_types::{
    CodeLensOptions, InitializeParams, InitializeResult, OneOf, ServerCapabilities, ServerInfo,
    TextDocumentSyncKind, TextDocumentSyncOptions,
};
use serde_json::{from_value, to_value};

use self::server::Server;
use crate::session::Session;

enum Event {
    Editor(Message),
    EditorLeft,
    /// A daemon has appeared, perhaps for another folder than before.
    Subscribed,
    Updated,
}

/// `accepted` names the ODR conflicts to leave out.
pub fn run(mut session: Session, accepted: Vec<String>) -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start()?;
    let parameters: InitializeParams = from_value(parameters)?;
    let server_info = ServerInfo { name: "thindb".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    let result = InitializeResult { capabilities: capabilities(), server_info: Some(server_info) };
    connection.initialize_finish(id, to_value(result)?)?;

    #[expect(deprecated, reason = "some editors send nothing else")]
    let root =
        parameters.workspace_folders.iter().flatten().map(|it| &it.uri).chain(&parameters.root_uri).next();
    session.directory = root.and_then(uri::to_path).unwrap_or(session.directory);

    let (sender, events) = mpsc::channel();
    subscription::follow(session.directory.clone(), sender.clone());
    let incoming = connection.receiver.clone();
    thread::spawn(move || {
        let events = incoming.into_iter().map(Event::Editor).chain([Event::EditorLeft]);
        events.map(|event| sender.send(event)).all(|sent| sent.is_ok())
    });
    let was_shut_down = Server::new(connection, session, parameters.capabilities, accepted).serve(&events);
    threads.join()?;
    ensure!(was_shut_down, "the editor left without a shutdown request");
    Ok(())
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
        ..ServerCapabilities::default()
    }
}
