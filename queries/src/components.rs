//! Strongly connected components.

const UNVISITED: u32 = 0;
const FINISHED: u32 = u32::MAX;

/// Tarjan's algorithm, with an explicit stack, on nodes below `count`. Each component that the roots reach is
/// passed to `found` after all those that it reaches.
pub fn components<Children: Iterator<Item = usize>>(
    count: usize,
    roots: impl IntoIterator<Item = usize>,
    children: impl Fn(usize) -> Children,
    mut found: impl FnMut(Vec<usize>),
) {
    let mut numbers = vec![UNVISITED; count];
    let mut visited = 0;
    let mut open = Vec::new();
    let mut path = Vec::new();
    for root in roots {
        let mut next = Some(root).filter(|&root| numbers[root] == UNVISITED);
        loop {
            if let Some(node) = next.take() {
                visited += 1;
                numbers[node] = visited;
                path.push((node, children(node), visited, open.len()));
                open.push(node);
            }
            let Some((node, rest, lowest, start)) = path.last_mut() else { break };
            match rest.next() {
                Some(child) if numbers[child] == UNVISITED => next = Some(child),
                Some(child) => *lowest = numbers[child].min(*lowest),
                None => {
                    let lowest = *lowest;
                    if lowest == numbers[*node] {
                        let component = open.split_off(*start);
                        component.iter().for_each(|&member| numbers[member] = FINISHED);
                        found(component);
                    }
                    path.pop();
                    if let Some((_, _, parent_lowest, _)) = path.last_mut() {
                        *parent_lowest = lowest.min(*parent_lowest);
                    }
                }
            }
        }
    }
}
