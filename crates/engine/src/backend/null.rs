//! Completes every operation at once, which leaves only the cost of iogauge itself.

use std::io;

use super::{Backend, Buffers, Completion, Op, Spec, Wait, time_until};

#[derive(Debug)]
pub struct Null {
    buffers: Buffers,
    queued: Vec<Completion>,
}

impl Null {
    pub fn new(spec: &Spec) -> io::Result<Self> {
        let queued = Vec::with_capacity(spec.depth as usize);
        Ok(Null { buffers: Buffers::new(spec.depth, spec.block_bytes)?, queued })
    }
}

impl Backend for Null {
    #[inline]
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    #[inline]
    fn queue(&mut self, slot: u32, op: &Op) {
        // The optimiser must not skip making an operation that nothing reads.
        let op = std::hint::black_box(op);
        self.queued.push(Completion { slot, result: op.bytes as i32 });
    }

    fn submit(&mut self) -> io::Result<()> {
        Ok(())
    }

    #[inline]
    fn reap(&mut self, wait: Wait, done: &mut Vec<Completion>) -> io::Result<()> {
        if let (true, Wait::Until(until_ns)) = (self.queued.is_empty(), wait) {
            std::thread::sleep(time_until(until_ns));
        }
        done.append(&mut self.queued);
        Ok(())
    }
}
