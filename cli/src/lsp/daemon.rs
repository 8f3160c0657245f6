//! The language server's questions.

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use thindb_daemon::Client;
use thindb_daemon::insight::{Glance, Marks};
use thindb_daemon::protocol::{Context, Request, Revision};

use super::document::Document;
use super::hover::Target;
use crate::session::Session;

pub struct Daemon {
    session: Session,
    /// The ODR conflicts to leave out.
    accepted: Vec<String>,
    client: Option<Client>,
}

impl Daemon {
    pub fn new(session: Session, accepted: Vec<String>) -> Self {
        Self { session, accepted, client: None }
    }

    /// The next question looks for the database again.
    pub fn disconnect(&mut self) {
        self.client = None;
    }

    /// Brings a document's marks up to date with the link's files. An error says what to do.
    pub fn update(&mut self, document: &mut Document) -> Result<()> {
        let known = document.marks.take();
        let revision: Revision =
            self.call(&Request::Revision { context: self.context(known.as_ref().map(|it| &it.0)) })?;
        let marks = match known.filter(|(_, valid_at)| *valid_at == revision) {
            Some((marks, _)) => marks,
            None => {
                document.read_file();
                let (context, file, accepted) =
                    (self.context(None), document.path().into(), self.accepted.clone());
                self.call(&Request::Marks { context, file, accepted, hurry: true })?
            }
        };
        match &document.marks.insert((marks, revision)).0.advice {
            Some(advice) => bail!("{advice}"),
            None => Ok(()),
        }
    }

    pub fn glance(&mut self, document: &Document, target: Target<'_>) -> Result<Option<Glance>> {
        let context = self.context(document.marks.as_ref().map(|(marks, _)| marks));
        target.question().map(|question| self.call(&Request::Ask { context, question })).transpose()
    }

    /// For the link that `marks` came from.
    fn context(&self, marks: Option<&Marks>) -> Context {
        let context = Context { short_names: true, ..self.session.context() };
        Context { link: marks.map(|marks| marks.link.clone()).or(context.link), ..context }
    }

    fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let client = match self.client.take().filter(|client| !client.folder().is_removed()) {
            Some(client) => client,
            None => Client::of_any_build(self.session.folder()?),
        };
        Ok(serde_json::from_value(self.client.insert(client).call(request, &mut drop)?)?)
    }
}
