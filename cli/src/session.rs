//! One run of a command: finding the database, asking, and printing the answer.

use std::env;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use thindb_daemon::protocol::{Context, Notification, Question, Request};
use thindb_daemon::{Client, Folder};

use crate::arguments::Options;
use crate::render::Text;
use crate::terminal::{self, Messages};

pub struct Session {
    pub directory: PathBuf,
    pub options: Options,
}

impl Session {
    pub fn new(options: Options) -> Result<Self> {
        Ok(Self { directory: env::current_dir().context("cannot find the working directory")?, options })
    }

    pub fn context(&self) -> Context {
        Context {
            directory: self.directory.clone().into(),
            link: self.options.link.clone(),
            short_names: false,
        }
    }

    /// For an answer that goes to [`Self::print`].
    pub fn context_for_printing(&self) -> Context {
        Context { short_names: !self.options.json, ..self.context() }
    }

    pub fn folder(&self) -> Result<Folder> {
        Folder::require(&self.directory)
    }

    pub fn client(&self) -> Result<Client> {
        self.folder().map(Client::new)
    }

    /// Prints the answer, and returns it.
    pub fn ask<T: DeserializeOwned>(
        &self,
        question: Question,
        render: impl FnOnce(&mut Text, &T),
    ) -> Result<T> {
        let answer =
            call(&mut self.client()?, &Request::Ask { context: self.context_for_printing(), question })?;
        self.print(answer, render)
    }

    /// `render` sees every string with its control characters escaped.
    pub fn print<T: DeserializeOwned>(
        &self,
        mut answer: Value,
        render: impl FnOnce(&mut Text, &T),
    ) -> Result<T> {
        if self.options.json {
            terminal::print(&format!("{answer}\n"))?;
            return Ok(serde_json::from_value(answer)?);
        }
        terminal::escape_strings(&mut answer);
        let (answer, mut text) = (serde_json::from_value(answer)?, Text::default());
        render(&mut text, &answer);
        terminal::print(text.as_str())?;
        Ok(answer)
    }
}

pub fn call(client: &mut Client, request: &Request) -> Result<Value> {
    with_messages(|show| client.call(request, show))
}

pub fn call_without_starting(mut client: Client, request: &Request) -> Result<Value> {
    with_messages(|show| client.call_without_starting(request, show))
}

/// Shows what the daemon says during `work`.
pub fn with_messages<T>(work: impl FnOnce(&mut dyn FnMut(Notification)) -> T) -> T {
    let mut messages = Messages::default();
    work(&mut |notification| messages.show(notification))
}
