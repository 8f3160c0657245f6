//! The random draws that the generators share.

use fastrand::Rng;

pub trait Draw {
    fn chance(&mut self, percent: u32) -> bool;
    fn pick<T: Clone>(&mut self, items: &[T]) -> T;
    fn weighted<T: Clone>(&mut self, items: &[(u32, T)]) -> T;
}

impl Draw for Rng {
    fn chance(&mut self, percent: u32) -> bool {
        self.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())].clone()
    }

    fn weighted<T: Clone>(&mut self, items: &[(u32, T)]) -> T {
        let mut remaining = self.u32(..items.iter().map(|(weight, _)| weight).sum::<u32>());
        for (weight, item) in items {
            if remaining < *weight {
                return item.clone();
            }
            remaining -= weight;
        }
        unreachable!("the draw is below the sum of the weights")
    }
}
