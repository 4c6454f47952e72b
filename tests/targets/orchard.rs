//! Keeps the standard library busy under Rust names: modules, generics, traits and closures.
use std::collections::BTreeMap;

mod trees {
    pub trait Harvest {
        fn harvest(&mut self) -> usize;
    }

    pub struct Row<T>(pub T);

    impl Harvest for Row<super::BTreeMap<String, usize>> {
        #[inline(never)]
        fn harvest(&mut self) -> usize {
            let mut names: Vec<String> = (0..500).map(|i| format!("{}", i * 7919 % 1000)).collect();
            names.sort_by(|a, b| b.cmp(a));
            for name in names {
                *self.0.entry(name).or_insert(0) += 1;
            }
            self.0.len()
        }
    }

    #[inline(never)]
    pub fn tend<H: Harvest>(row: &mut H) -> usize {
        row.harvest() + 1
    }
}

fn main() {
    let mut row = trees::Row(BTreeMap::new());
    println!("ready");
    while trees::tend(&mut row) > 0 {}
}
