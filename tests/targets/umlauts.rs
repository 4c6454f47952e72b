// Spins in a method whose names go beyond ASCII.
#![allow(uncommon_codepoints)]

trait Maß {
    fn größe(&self);
}

struct 箱;

impl Maß for 箱 {
    #[inline(never)]
    fn größe(&self) {
        println!("ready");
        loop {
            std::hint::black_box(self);
        }
    }
}

fn main() {
    箱.größe();
}
