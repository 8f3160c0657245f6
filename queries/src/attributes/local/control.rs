//! The shape of a function's control flow.

use thindb_bitcode::ir::Body;

pub struct ControlFlow {
    /// The reachable blocks, each after its successors, back edges apart.
    pub post_order: Vec<usize>,
    /// A branch that closes a loop.
    pub back_edge: Option<usize>,
}

#[derive(Clone, Copy)]
enum Progress {
    Unseen,
    OnPath,
    Done,
}

impl ControlFlow {
    pub fn of(body: &Body<'_>) -> Self {
        let mut flow = Self { post_order: Vec::new(), back_edge: None };
        let mut progress = vec![Progress::Unseen; body.block_count()];
        let mut path = vec![(0, successors(body, 0).iter())];
        progress[0] = Progress::OnPath;
        while let Some((block, rest)) = path.last_mut() {
            let block = *block;
            match rest.next().map(|&next| (next as usize, progress[next as usize])) {
                Some((next, Progress::Unseen)) => {
                    progress[next] = Progress::OnPath;
                    path.push((next, successors(body, next).iter()));
                }
                Some((_, Progress::OnPath)) => {
                    flow.back_edge = flow.back_edge.or(Some(body.block(block).end - 1))
                }
                Some((_, Progress::Done)) => {}
                None => {
                    progress[block] = Progress::Done;
                    flow.post_order.push(block);
                    path.pop();
                }
            }
        }
        flow
    }
}

pub fn successors<'a>(body: &'a Body<'_>, block: usize) -> &'a [u32] {
    body.instruction(body.block(block).end - 1).operation.blocks
}
