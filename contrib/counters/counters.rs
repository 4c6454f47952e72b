// SPDX-License-Identifier: MIT
//! Publishing attach-prof's counters from a Rust global allocator.
//!
//! Stable Rust cannot give a thread-local variable a symbol of its choosing, so a few lines of
//! assembly define and reach it. They suit an executable for x86-64 or aarch64.
//!
//!     rustc -O counters.rs -C link-arg=-Wl,--export-dynamic-symbol=attach_prof_counters
//!     yes | head -1000 | attach-prof -- ./counters >/dev/null

use std::alloc::{GlobalAlloc, Layout, System};
use std::arch::{asm, global_asm};
use std::io::BufRead;

#[repr(C)]
struct Counters {
    allocated_bytes: u64,
    freed_bytes: u64,
    allocations: u64,
}

global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".globl attach_prof_counters",
    ".type attach_prof_counters, @tls_object",
    ".size attach_prof_counters, 24",
    ".balign 8",
    "attach_prof_counters: .zero 24",
    ".popsection",
);

/// Add to the calling thread's counters.
fn count(allocated_bytes: usize, freed_bytes: usize, allocations: u64) {
    let counters: *mut Counters;
    // SAFETY: the address is that of this thread's instance, which no other thread writes.
    unsafe {
        #[cfg(target_arch = "aarch64")]
        asm!(
            "mrs {0}, tpidr_el0",
            "add {0}, {0}, #:tprel_hi12:attach_prof_counters, lsl #12",
            "add {0}, {0}, #:tprel_lo12_nc:attach_prof_counters",
            out(reg) counters,
            options(nostack, nomem),
        );
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + attach_prof_counters@GOTTPOFF]",
            out(reg) counters,
            options(nostack, readonly),
        );
        (*counters).allocated_bytes += allocated_bytes as u64;
        (*counters).freed_bytes += freed_bytes as u64;
        (*counters).allocations += allocations;
    }
}

/// Counts what another allocator does.
struct Counted<A>(A);

fn counted(block: *mut u8, size: usize, replaced_size: usize) -> *mut u8 {
    if !block.is_null() {
        count(size, replaced_size, 1);
    }
    block
}

// SAFETY: every call goes on to the inner allocator unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counted<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(self.0.alloc(layout), layout.size(), 0)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(self.0.alloc_zeroed(layout), layout.size(), 0)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(self.0.realloc(block, layout, size), size, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size(), 0);
        self.0.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counted<System> = Counted(System);

fn main() {
    let mut input = std::io::stdin().lock();
    let mut line = String::with_capacity(80);
    println!("ready: each line of input allocates 1,000 blocks of 1,000 bytes");
    while input.read_line(&mut line).unwrap_or(0) > 0 {
        for _ in 0..1000 {
            let block = vec![1u8; 1000];
            // Keeps the compiler from leaving out an allocation that nothing uses.
            unsafe { asm!("/* {0} */", in(reg) block.as_ptr(), options(nostack)) };
        }
        line.clear();
        println!("done");
    }
}
