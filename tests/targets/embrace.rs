//! Two threads take two of Rust's own mutexes in opposite orders.
use std::sync::{Arc, Barrier, Mutex};

fn main() {
    let shared = Arc::new((Mutex::new(()), Mutex::new(()), Barrier::new(2)));
    let theirs = Arc::clone(&shared);
    std::thread::spawn(move || {
        let _held = theirs.0.lock();
        theirs.2.wait();
        let _wanted = theirs.1.lock();
    });
    let _held = shared.1.lock();
    shared.2.wait();
    println!("ready");
    let _wanted = shared.0.lock();
}
