//! What lld does to symbols before and after it reads the files, in its order.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use object::elf;

use super::mention::{Action, Traits};
use super::replay::Replay;
use super::state::{Kind, Marks, State};
use crate::OutputKind;
use crate::error::{Result, unmodelled};
use crate::glob::Glob;
use crate::script::Command;
use crate::target::{Family, Libcall};

const NONE: Traits = Traits::empty();

impl Replay<'_> {
    pub fn drive(&mut self, undefined_globs: &[Glob]) -> Result<()> {
        let command = self.command;
        let script = self.discovery.script.clone();
        let externs = script.iter().filter_map(|command| match command {
            Command::Extern(name) => Some(name.as_bytes()),
            _ => None,
        });
        let required: Vec<_> = command.values("undefined").chain(externs).collect();

        self.act_on_each(command.values("trace-symbol"), Action::Insert, NONE)?;
        self.act_on_each(required.iter().copied(), Action::Require, NONE)?;
        self.read_files()?;
        self.enter(&script)?;
        undefined_globs.iter().try_for_each(|glob| self.match_glob(glob))?;
        let unused_provides = self.refer_from_script(&script)?;
        let hooks = [command.value("init").unwrap_or(b"_init"), command.value("fini").unwrap_or(b"_fini")];
        self.act_on_each(required.into_iter().chain(hooks), Action::KeepIfDefined, NONE)?;
        self.extract_libcalls()?;
        let mut wrapped = HashSet::new();
        command.values("wrap").filter(|name| wrapped.insert(*name)).try_for_each(|name| self.wrap(name))?;
        self.assign(&script, &unused_provides)?;
        self.reserve(&script)?;

        if self.discovery.script.len() > script.len() {
            return Err(unmodelled!("a dependent library is a script that names symbols"));
        }
        Ok(())
    }

    fn act_on_each<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n [u8]>,
        action: Action,
        traits: Traits,
    ) -> Result<()> {
        for name in names {
            // Where lld only looks a name up, it does not take `name@@VERSION` for `name`.
            let only_looks_up = matches!(action, Action::Enter | Action::KeepIfDefined);
            if !(only_looks_up && name.contains_str("@@")) {
                self.act(name, action, traits)?;
            }
        }
        Ok(())
    }

    /// Looks at a name in order to decide about others.
    fn consult(&mut self, name: &[u8]) -> State {
        let name = self.names.intern(name);
        self.names.entangle(name);
        self.state(name)
    }

    fn enter(&mut self, script: &[Command]) -> Result<()> {
        let from_script = script.iter().filter_map(|command| match command {
            Command::Entry(name) => Some(name.as_bytes()),
            _ => None,
        });
        let default: &[u8] = if self.machine == Some(elf::EM_MIPS) { b"__start" } else { b"_start" };
        let default = (self.command.output_kind() != OutputKind::Relocatable).then_some(default);
        let mut choices = self.command.value("entry").into_iter().chain(from_script).chain(default);
        self.act_on_each(choices.find(|name| !name.is_empty()), Action::Enter, NONE)
    }

    fn match_glob(&mut self, glob: &Glob) -> Result<()> {
        let mut seen = HashSet::new();
        let mut matches = Vec::new();
        for &name in self.table_order.iter().flatten() {
            let (text, state) = (self.text(name), self.state(name));
            if state.has(Marks::DEFAULT_VERSION)
                && glob.matches_any_extension(&[text, b"@@"].concat()).is_none()
            {
                return Err(unmodelled!("--undefined-glob may match the version of {}", text.as_bstr()));
            }
            let spelling = if state.has(Marks::DEFAULT_VERSION) { &[text, b"@@"].concat() } else { text };
            if state.kind != Kind::Placeholder && glob.matches(spelling) && seen.insert(name) {
                matches.push(BString::from(text));
            }
        }
        self.act_on_each(matches.iter().map(|name| name.as_bytes()), Action::MatchGlob, NONE)
    }

    /// Returns the names whose `PROVIDE` turns out to be needless.
    fn refer_from_script<'s>(&mut self, script: &'s [Command]) -> Result<HashSet<&'s BString>> {
        let mut conditional = BTreeMap::<&BString, Vec<&BString>>::new();
        let mut provided = Vec::new();
        for command in script {
            match command {
                Command::Refer { name, if_provided: None } => {
                    self.act(name, Action::ReferFromScript, NONE)?
                }
                Command::Refer { name, if_provided: Some(target) } => {
                    conditional.entry(target).or_default().push(name);
                    provided.push(target);
                }
                _ => {}
            }
        }
        let mut unused = HashSet::new();
        let mut take_if_needed = |replay: &mut Self, target: &'s BString| {
            let state = conditional.contains_key(target).then(|| replay.consult(target))?;
            unused.extend(state.is_defined_or_common().then_some(target));
            state.wants_definition().then(|| conditional.remove(target))?
        };
        let mut pending: Vec<_> = provided.into_iter().filter_map(|it| take_if_needed(self, it)).collect();
        while let Some(references) = pending.pop() {
            for name in references {
                self.act(name, Action::ReferFromScript, NONE)?;
                pending.extend(take_if_needed(self, name));
            }
        }
        Ok(unused)
    }

    /// Code generation may call these, and by then it is too late to add bitcode.
    fn extract_libcalls(&mut self) -> Result<()> {
        let first = self.timeline.linked.iter().find_map(|file| self.discovery.files[file.index()].module());
        let Some(triple) = first.map(|module| module.triple.clone()) else { return Ok(()) };
        let family = Family::of(&triple);
        for libcall in Libcall::all().iter().filter(|libcall| libcall.exists_in(family) != Some(false)) {
            let linked = self.timeline.linked.len();
            self.act(libcall.name.as_bytes(), Action::Libcall, NONE)?;
            if family.is_none() && self.timeline.linked.len() > linked {
                return Err(unmodelled!("{} may be a runtime library call on {triple}", libcall.name));
            }
        }
        Ok(())
    }

    fn wrap(&mut self, name: &[u8]) -> Result<()> {
        let (wrapper, real) = ([b"__wrap_", name].concat(), [b"__real_", name].concat());
        if !self.consult(name).has(Marks::EXISTS) {
            return Ok(());
        }
        let binding = |replay: &mut Self, name| Traits::of_binding(replay.consult(name).binding);
        let like_name = binding(self, name);
        self.act(&wrapper, Action::Seek, like_name)?;
        if self.consult(&real).has(Marks::EXISTS) {
            let like_name = binding(self, name);
            self.act(name, Action::Seek, like_name)?;
            let like_real = binding(self, &real);
            self.act(name, Action::Rebind, like_real)?;
        }
        self.act(&real, Action::Seek, NONE)?;
        self.act_on_each([name, &real], Action::Redirect, NONE)?;
        for (from, to) in [(&real[..], name), (name, &wrapper)] {
            let state = self.consult(from);
            if state.has(Marks::REFERENCED) || state.kind == Kind::Defined {
                self.act(to, Action::KeepAfterWrap, NONE)?;
            }
        }
        Ok(())
    }

    fn assign(&mut self, script: &[Command], unused_provides: &HashSet<&BString>) -> Result<()> {
        for command in script {
            if let Command::Assign(assignment) = command
                && !(assignment.provide && unused_provides.contains(&assignment.name))
            {
                let action = if assignment.provide { Action::Provide } else { Action::Assign };
                self.act(&assignment.name, action, Traits::HIDDEN.when(assignment.hidden))?;
            }
        }
        Ok(())
    }

    fn reserve(&mut self, script: &[Command]) -> Result<()> {
        if self.command.output_kind() == OutputKind::Relocatable {
            return Ok(());
        }
        let words = |names: &'static str| names.split(' ').map(str::as_bytes);
        match self.machine {
            Some(elf::EM_MIPS) => {
                self.act_on_each(words("_gp _gp_disp __gnu_local_gp"), Action::ReserveForTarget, NONE)?
            }
            Some(elf::EM_PPC) => self.act_on_each(words("_SDA_BASE_"), Action::ReserveForTarget, NONE)?,
            Some(elf::EM_PPC64) => {
                for routine in ["_savegpr0", "_savegpr1", "_restgpr0", "_restgpr1"] {
                    for register in 14..32 {
                        self.act(format!("{routine}_{register}").as_bytes(), Action::ReserveForTarget, NONE)?;
                    }
                }
            }
            _ => {}
        }
        let table = if self.machine == Some(elf::EM_PPC64) { ".TOC." } else { "_GLOBAL_OFFSET_TABLE_" };
        self.act(table.as_bytes(), Action::ReserveOffsetTable, Traits::HIDDEN)?;
        self.act_on_each(
            words("__ehdr_start __executable_start __dso_handle"),
            Action::Reserve,
            Traits::HIDDEN,
        )?;
        if !script.iter().any(|command| matches!(command, Command::ReplaceLayout)) {
            self.act_on_each(words("__bss_start end _end etext _etext edata _edata"), Action::Reserve, NONE)?;
        }
        Ok(())
    }
}
