//! Chains as Graphviz graphs.

use itertools::Itertools;
use thindb_daemon::protocol::{ChainEdge, ImportAnswer, ImportKind, LivenessAnswer};

use super::imports::{numbers, reason};
use super::{Text, short_module, verb};

const GOAL: &str = ", style=\"rounded,filled\", fillcolor=lightyellow";

pub fn imports(text: &mut Text, answer: &ImportAnswer) {
    let mut graph = Graph::default();
    for import in &answer.imports {
        let verdict = (import.kind == ImportKind::Declaration).then(|| "as a declaration".to_owned());
        graph.chain(&import.into, &import.chain, verdict, "");
    }
    for refusal in &answer.refusals {
        let verdict = Some(format!("not imported: {}", reason(refusal).replace("; ", ";\n")));
        graph.chain(&refusal.into, &refusal.chain, verdict, ", style=dashed, color=red3, fontcolor=red3");
    }
    if graph.nodes.is_empty() {
        graph.node(&answer.symbol.name, "not imported", GOAL);
    }
    graph.print(text, &answer.notes);
}

pub fn liveness(text: &mut Text, answer: &LivenessAnswer) {
    let mut graph = Graph::default();
    let mut user = answer.root.as_ref().map(|why| graph.node("root", why, ", shape=plaintext"));
    for (position, step) in answer.chain.iter().enumerate() {
        let node = graph.symbol(
            &step.name,
            &step.module,
            if position + 1 == answer.chain.len() { GOAL } else { "" },
        );
        graph.edge(user.replace(node).unwrap_or(node), node, step.edge.map_or("", verb), "");
    }
    if answer.chain.is_empty() {
        graph.node(&answer.symbol.name, if answer.live { "live" } else { "dead" }, GOAL);
    }
    graph.print(text, &answer.notes);
}

/// Holds each statement's attributes. Nodes are numbered, so names appear only inside quoted labels.
#[derive(Default)]
struct Graph {
    nodes: Vec<String>,
    edges: Vec<String>,
}

impl Graph {
    /// `verdict` and `style` are for the last edge.
    fn chain(&mut self, importer: &str, chain: &[ChainEdge], verdict: Option<String>, style: &str) {
        let Some(first) = chain.first() else { return };
        let mut user = self.symbol(&first.caller, importer, "");
        for (position, edge) in chain.iter().enumerate() {
            let is_last = position + 1 == chain.len();
            let node = self.symbol(
                &edge.callee,
                edge.from.as_deref().unwrap_or_default(),
                if is_last { GOAL } else { "" },
            );
            let label = [verb(edge.edge).to_owned()].into_iter().chain(numbers(edge));
            let label = label.chain(verdict.clone().filter(|_| is_last)).join("\n");
            self.edge(std::mem::replace(&mut user, node), node, &label, if is_last { style } else { "" });
        }
    }

    /// The tooltip also keeps namesakes in different modules apart.
    fn symbol(&mut self, name: &str, module: &str, style: &str) -> usize {
        self.node(name, short_module(module), &format!(", tooltip={}{style}", quoted(module)))
    }

    fn node(&mut self, name: &str, detail: &str, style: &str) -> usize {
        let node = format!("label={}{style}", quoted(&format!("{name}\n{detail}")));
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn edge(&mut self, from: usize, to: usize, label: &str, style: &str) {
        self.edges.push(format!("n{from} -> n{to} [label={}{style}]", quoted(label)));
    }

    fn print(&self, text: &mut Text, notes: &[String]) {
        text.line("digraph {");
        text.line(format_args!(
            "  graph [rankdir=LR, fontname=Helvetica, label={}]",
            quoted(&notes.join("\n"))
        ));
        text.line("  node [shape=box, style=rounded, fontname=Helvetica]");
        text.line("  edge [fontname=Helvetica, fontsize=11, tailport=e]");
        self.nodes
            .iter()
            .enumerate()
            .for_each(|(number, node)| text.line(format_args!("  n{number} [{node}]")));
        self.edges.iter().unique().for_each(|edge| text.line(format_args!("  {edge}")));
        text.line("}");
    }
}

/// Graphviz expands both backslash escapes and HTML entities in a label.
fn quoted(label: &str) -> String {
    let escaped = label.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', r"\n");
    format!("\"{escaped}\"")
}
