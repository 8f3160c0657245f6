//! Random changes to a random link.

use fastrand::Rng;

use super::{RandomLink, contents};
use crate::draw::Draw;
use crate::ir::{Body, Module};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Constant,
    Size,
    AddEdge,
    RemoveEdge,
    AddSymbol,
    RemoveSymbol,
    Linkage,
    Attributes,
    ReorderModules,
    AddModule,
    RemoveModule,
}

const EDITS: [(u32, Edit); 11] = [
    (2, Edit::Constant),
    (3, Edit::Size),
    (4, Edit::AddEdge),
    (4, Edit::RemoveEdge),
    (3, Edit::AddSymbol),
    (3, Edit::RemoveSymbol),
    (3, Edit::Linkage),
    (3, Edit::Attributes),
    (1, Edit::ReorderModules),
    (1, Edit::AddModule),
    (1, Edit::RemoveModule),
];

impl RandomLink {
    /// Changes the model. The next [`RandomLink::build`] rewrites only the files that this touched.
    pub fn edit(&mut self) -> Edit {
        loop {
            let edit = self.rng.weighted(&EDITS);
            if self.try_edit(edit).is_some() {
                self.make_acceptable();
                return edit;
            }
        }
    }

    /// Returns nothing if the module drawn offers no place for the edit.
    fn try_edit(&mut self, edit: Edit) -> Option<()> {
        let rng = &mut self.rng;
        let input_count = self.inputs.len();
        let index = rng.usize(..input_count);
        let module = &mut self.inputs[index].module;
        match edit {
            Edit::Constant => any_of(rng, module.functions_mut())?.constant = rng.u32(..1000),
            Edit::Size => any_of(rng, module.functions_mut())?.instructions = contents::size(rng),
            Edit::AddEdge => match &mut any_of(rng, &mut module.definitions)?.body {
                Body::Function(function) => function.steps.push(contents::step(rng, &self.names)),
                Body::Variable(variable) => variable.references.push(self.names.any(rng)),
                Body::Alias(_) => return None,
            },
            Edit::RemoveEdge => remove_edge(rng, module)?,
            Edit::AddSymbol => {
                let definition = contents::definition(rng, &self.names, module);
                module
                    .definition(&definition.symbol)
                    .is_none()
                    .then(|| module.definitions.push(definition))?;
            }
            Edit::RemoveSymbol => remove_any(rng, &mut module.definitions)?,
            Edit::Linkage => {
                let definition = any_of(rng, &mut module.definitions)?;
                definition.linkage = self.names.linkage(rng, &definition.symbol);
            }
            Edit::Attributes => {
                let definition = any_of(rng, &mut module.definitions)?;
                contents::draw_attributes(rng, definition);
            }
            Edit::ReorderModules => rng.shuffle(&mut self.inputs),
            Edit::AddModule => {
                let input = self.new_input();
                self.inputs.insert(index, input);
            }
            Edit::RemoveModule => (input_count > 3).then(|| drop(self.inputs.remove(index)))?,
        }
        Some(())
    }
}

fn remove_edge(rng: &mut Rng, module: &mut Module) -> Option<()> {
    match &mut any_of(rng, &mut module.definitions)?.body {
        Body::Function(function) => remove_any(rng, &mut function.steps),
        Body::Variable(variable) => remove_any(rng, &mut variable.references),
        Body::Alias(_) => None,
    }
}

fn any_of<T>(rng: &mut Rng, items: impl IntoIterator<Item = T>) -> Option<T> {
    rng.choice(items.into_iter().collect::<Vec<_>>())
}

fn remove_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<()> {
    items.remove(rng.choice(0..items.len())?);
    Some(())
}
